//! Which failures to boot are tried again.

use super::prelude::*;

const BOOT: &[&str] = &["create", "start", "heal"];

async fn assert_attempts_gone(except: Option<&Container>) -> Outcome {
    let attempts = spy::script().created.clone();
    for attempt in attempts.iter().filter(|spec| Some(&*spec.name) != except.map(Container::name)) {
        backend::assert_gone(&attempt.name).await?;
    }
    Ok(())
}

pub(super) async fn a_transient_failure_is_healed_and_retried() -> Outcome {
    spy::rerun().await?;
    spy::script().fail("create", FailureKind::Transient, "the cache is corrupt");
    spy::script().fail("start", FailureKind::Transient, "the database is locked");
    let container = idle().start().await?;
    assert!(container.is_running().await?);
    let calls = spy::script().calls_of(BOOT);
    assert_eq!(calls, ["create", "heal", "create", "start", "heal", "create", "start"]);
    assert_attempts_gone(Some(&container)).await
}

pub(super) async fn a_transient_failure_that_stays_ends_in_its_error() -> Outcome {
    spy::rerun().await?;
    for _ in 0..100 {
        spy::script().fail("create", FailureKind::Transient, "the database is locked");
    }
    assert_mentions(failure(idle().start().await), ["the database is locked"]);
    assert!(spy::script().created.len() > 1);
    Ok(())
}

pub(super) async fn any_other_failure_is_not_retried() -> Outcome {
    spy::rerun().await?;
    spy::script().fail("start", FailureKind::Other, "the disk is full");
    assert_mentions(failure(idle().start().await), ["the disk is full"]);
    assert_eq!(spy::script().calls_of(BOOT), ["create", "start"]);
    assert_attempts_gone(None).await
}

pub(super) async fn a_missing_program_is_not_called_transient() -> Outcome {
    spy::rerun().await?;
    let builder = web("up").with_command(["no-such-program"]);
    assert_mentions(failure(builder.start().await), ["no-such-program"]);
    assert!(spy::script().calls_of(&["heal"]).is_empty());
    assert_attempts_gone(None).await
}
