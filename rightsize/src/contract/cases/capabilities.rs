//! What a backend says that it can do. Each area holds it to its word.

use super::prelude::*;

pub(super) async fn capabilities_are_the_same_in_every_process() -> Outcome {
    let other = Program::declare(async || {
        tell(format!("{:?}", capabilities().await?));
        Ok(())
    })
    .await?;
    let before = capabilities().await?;
    assert_eq!(other.run().await?.told, [format!("{before:?}")]);
    assert_eq!(capabilities().await?, before);
    Ok(())
}

pub(super) async fn a_call_works_exactly_when_its_capability_is_claimed() -> Outcome {
    let (can, container) = (capabilities().await?, idle().start().await?);
    for (claimed, result) in [
        (can.pause, container.pause().await),
        (can.pause, container.unpause().await),
        (can.restart, container.restart().await),
    ] {
        if claimed {
            result?;
        } else {
            assert_mentions(assert_fails!(result, Unsupported), [backend_name().await?]);
        }
    }
    assert!(container.is_running().await?);
    Ok(())
}

pub(super) async fn an_unknown_backend_is_an_error_that_lists_the_known_ones() -> Outcome {
    let lost = Program::declare(async || {
        assert_mentions(failure(capabilities().await), ["no-such-backend", &argument()]);
        Ok(())
    })
    .await?;
    lost.env("RIGHTSIZE_BACKEND", "no-such-backend").with(backend_name().await?).run().await?;
    Ok(())
}
