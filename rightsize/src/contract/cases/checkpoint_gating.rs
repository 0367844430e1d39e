//! Checkpoints that cannot be taken or restored are refused before the backend is asked.

use super::named_checkpoints::Name;
use super::prelude::*;

pub(super) async fn capture_works_exactly_when_it_is_claimed() -> Outcome {
    let (name, container) = (Name::new(), idle().start().await?);
    let captured = container.checkpoint_named(&name).await;
    if !capabilities().await?.checkpoint {
        return refused(captured);
    }
    assert_eq!(captured?.backend(), backend_name().await?);
    container.stop().await?;
    assert_fails!(container.checkpoint().await, NotRunning);
    Ok(())
}

pub(super) async fn a_missing_capability_is_refused_before_any_call() -> Outcome {
    spy::rerun().await?;
    spy::script().without_checkpoints = true;
    let container = idle().start().await?;
    spy::script().calls.clear();
    assert_mentions(assert_fails!(container.checkpoint().await, Unsupported), [spy::SPY]);
    assert_fails!(container.checkpoint_named("valid").await, Unsupported);
    assert_eq!(spy::script().calls, [""; 0]);
    Ok(())
}

pub(super) async fn another_backends_checkpoint_is_refused_before_any_call() -> Outcome {
    spy::rerun().await?;
    backend::connect().await?;
    let (name, dir) = (Name::new(), tempdir()?);
    name.fabricate("elsewhere", "rightsize/checkpoint:theirs")?;
    spy::script().calls.clear();
    let theirs = Checkpoint::find(&name).await?.expect("it is returned without a probe");
    let error = assert_fails!(Container::builder_from(&theirs).start().await, CheckpointMismatch);
    assert_mentions(error, ["elsewhere", spy::SPY]);
    assert_fails!(theirs.export(dir.path().join("archive.tar")).await, CheckpointMismatch);
    assert!(Checkpoint::remove(&name).await?);
    assert_eq!(spy::script().calls, [""; 0]);
    Ok(())
}

pub(super) async fn an_invalid_name_is_refused() -> Outcome {
    let container = idle().start().await?;
    for name in ["", "Upper", "-dash", "under_score", "../escape", "line\n", &"x".repeat(42)] {
        assert_fails!(container.checkpoint_named(name).await, InvalidInput);
        assert_fails!(Checkpoint::find(name).await, InvalidInput);
        assert_fails!(Checkpoint::remove(name).await, InvalidInput);
    }
    Ok(())
}
