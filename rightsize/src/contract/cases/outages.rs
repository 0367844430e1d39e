//! Restarting, halting, pausing and signalling.

use super::prelude::*;
use crate::Signal;

/// Counts its boots, and serves the count only a while after each.
fn slow_counter() -> ContainerBuilder {
    let script = "mkdir -p /srv; printf x >>/srv/index.html; sleep 0.5; httpd -h /srv; echo ready";
    shell(&format!("{script}; {IDLE}"))
        .with_exposed_port(80)
        .waiting_for(Wait::for_log_message("ready"))
}

pub(super) async fn restart_keeps_files_and_ports_and_waits_on_new_output() -> Outcome {
    let seed = |container: Container| async move { container.sh("echo >>/seeds").await.map(drop) };
    let container = slow_counter().seed(seed).start().await?;
    if !capabilities().await?.restart {
        return refused(container.restart().await);
    }
    let port = container.mapped_port(80)?;
    container.restart().await?;
    assert_eq!(get(&container, 80).await?, "xx");
    assert_eq!(container.mapped_port(80)?, port);
    assert_eq!(container.logs().await?, "ready\nready\n");
    assert_eq!(container.sh("wc -l </seeds").await?, "1");
    Ok(())
}

pub(super) async fn a_halted_container_stays_and_resumes() -> Outcome {
    let container = slow_counter().start().await?;
    if !capabilities().await?.restart {
        return refused(container.halt().await);
    }
    container.halt().await?;
    assert!(!container.is_running().await?);
    assert!(get(&container, 80).await.is_err());
    assert_fails!(container.exec(["true"]).await, NotRunning);
    assert_eq!(container.logs().await?, "ready\n");
    container.resume().await?;
    assert_eq!(get(&container, 80).await?, "xx");
    Ok(())
}

pub(super) async fn a_paused_container_answers_only_once_unpaused() -> Outcome {
    let container = web("up").start().await?;
    if !capabilities().await?.pause {
        return refused(container.pause().await);
    }
    container.pause().await?;
    let mut request = std::pin::pin!(get(&container, 80));
    let early = tokio::time::timeout(Duration::from_millis(500), &mut request).await;
    assert!(early.is_err(), "a paused container gave {early:?}");
    container.unpause().await?;
    assert_eq!(request.await?, "up");
    Ok(())
}

pub(super) async fn a_paused_container_can_be_stopped() -> Outcome {
    let container = idle().start().await?;
    if !capabilities().await?.pause {
        return refused(container.pause().await);
    }
    container.pause().await?;
    container.stop().await?;
    backend::assert_gone(container.name()).await
}

pub(super) async fn a_paused_container_can_be_restarted() -> Outcome {
    require!(pause);
    require!(restart);
    let server = shell(&format!("echo up; {IDLE}"));
    let container = server.waiting_for(Wait::for_log_message("up")).start().await?;
    container.pause().await?;
    container.restart().await?;
    assert_eq!(container.logs().await?, "up\nup\n");
    Ok(())
}

pub(super) async fn signals_reach_the_workload() -> Outcome {
    let script = format!("trap 'echo hup' HUP; trap 'echo usr1' USR1; echo ready; {IDLE}");
    let container = shell(&script).waiting_for(Wait::for_log_message("ready")).start().await?;
    for (signal, answer) in [(Signal::Hangup, "hup"), (Signal::User1, "usr1")] {
        container.signal(signal).await?;
        container.wait_for(Wait::for_log_message(answer)).await?;
    }
    container.signal(Signal::Kill).await?;
    assert_eq!(container.wait_for_exit().await?, 137);
    assert_fails!(container.signal(Signal::Terminate).await, NotRunning);
    Ok(())
}
