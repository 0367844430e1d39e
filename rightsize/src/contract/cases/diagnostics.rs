//! The report on running containers, byte for byte.

use super::prelude::*;
use crate::diagnostics;

const NOTHING: &str = "== rightsize diagnostics: no running containers ==";

pub(super) async fn the_report_matches_the_fixture() -> Outcome {
    process::rerun_alone().await?;
    assert_eq!(diagnostics().await, NOTHING);
    let server = shell(&format!("echo Ready to accept connections; echo Started; {IDLE}"))
        .with_exposed_port(6379)
        .with_exposed_port(80)
        .waiting_for(Wait::for_log_message("Started"))
        .start()
        .await?;
    let silent = idle().start().await?;
    let expected = format!(
        "\
== rightsize diagnostics: 2 running container(s) ==
-- {} (busybox:1.36) --
state: running   host: 127.0.0.1   ports: 6379->{}, 80->{}
last 50 log lines:
  Ready to accept connections
  Started
-- {} (busybox:1.36) --
state: running   host: 127.0.0.1   ports: none
last 50 log lines:",
        server.name(),
        server.mapped_port(6379)?,
        server.mapped_port(80)?,
        silent.name(),
    );
    assert_eq!(diagnostics().await, expected);
    try_join!(server.stop(), silent.stop())?;
    assert_eq!(diagnostics().await, NOTHING);
    Ok(())
}

pub(super) async fn the_report_has_the_last_fifty_lines() -> Outcome {
    process::rerun_alone().await?;
    let builder = shell(&format!("seq 80; {IDLE}")).waiting_for(Wait::for_log_message("^80$"));
    let _container = builder.start().await?;
    let report = diagnostics().await;
    assert!(report.lines().skip(4).eq((31..=80).map(|line| format!("  {line}"))), "{report}");
    Ok(())
}

pub(super) async fn unreadable_logs_are_reported_with_the_reason() -> Outcome {
    spy::rerun().await?;
    let _container = idle().start().await?;
    spy::script().fail("logs", FailureKind::Other, "connection refused");
    let report = diagnostics().await;
    assert!(report.ends_with("ports: none\nlogs: unavailable (connection refused)"), "{report}");
    Ok(())
}
