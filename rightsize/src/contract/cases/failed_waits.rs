//! A wait that cannot pass ends on time, and says why.

use std::time::Instant;

use futures_util::future::join_all;

use super::prelude::*;

/// One wait of each kind that a container with nothing on port 80 never meets, and a word by which
/// the error names it.
fn unmet_waits() -> [(Wait, &'static str); 5] {
    [
        (Wait::for_listening_port(), "80"),
        (Wait::for_http("/health"), "/health"),
        (Wait::for_log_message("never said"), "never said"),
        (Wait::for_command(["test", "-e", "/absent"]), "`test`"),
        (Wait::for_condition("a miracle", |_| async { Ok(false) }), "a miracle"),
    ]
}

async fn unready(script: &str) -> Outcome<Container> {
    let builder = shell(&format!("echo last words; {script}")).with_exposed_port(80);
    Ok(builder.waiting_for(Wait::for_log_message("last words")).start().await?)
}

pub(super) async fn every_wait_respects_its_timeout() -> Outcome {
    let container = unready(IDLE).await?;
    let time_out = async |(wait, condition): (Wait, &str)| {
        let began = Instant::now();
        let result = container.wait_for(wait.within(Duration::from_secs(1))).await;
        assert_mentions(assert_fails!(result, WaitTimeout), [condition, "last words"]);
        assert!((seconds(1)..seconds(15)).contains(&began.elapsed()), "{:?}", began.elapsed());
    };
    join_all(unmet_waits().into_iter().chain([(Wait::for_exit(), "exit")]).map(time_out)).await;
    assert!(container.is_running().await?);
    Ok(())
}

pub(super) async fn the_startup_timeout_bounds_start() -> Outcome {
    let began = Instant::now();
    let builder = idle().with_exposed_port(80).with_startup_timeout(Duration::from_secs(1));
    assert_fails!(builder.start().await, WaitTimeout);
    assert!((seconds(1)..seconds(60)).contains(&began.elapsed()), "{:?}", began.elapsed());
    Ok(())
}

pub(super) async fn the_timeout_scale_stretches_timeouts() -> Outcome {
    let scale = (seconds(1000).as_secs_f64()).to_string();
    process::rerun([("RIGHTSIZE_TIMEOUT_SCALE", scale.as_ref())]).await?;
    shell(&format!("sleep 1; echo ready; {IDLE}"))
        .waiting_for(Wait::for_log_message("ready"))
        .with_startup_timeout(Duration::from_millis(100))
        .start()
        .await?;
    Ok(())
}

pub(super) async fn a_crash_fails_every_wait_promptly() -> Outcome {
    let container = unready("until [ -e /go ]; do sleep 0.05; done; exit 23").await?;
    let fail = async |(wait, condition): (Wait, &str)| {
        let error = assert_fails!(container.wait_for(wait).await, Exited);
        assert_mentions(error, [BUSYBOX, "23", condition, "last words"]);
    };
    let crash = async {
        container.copy_content_to("", "/go").await?;
        container.wait_for_exit().await?;
        Outcome::Ok(Instant::now())
    };
    let (_, crashed) = tokio::join!(join_all(unmet_waits().map(fail)), crash);
    let delay = crashed?.elapsed();
    // Two seconds are promised. The rest is room for a busy machine.
    assert!(delay < seconds(10), "the waits went on for {delay:?}");
    Ok(())
}

pub(super) async fn a_crash_during_start_explains_itself() -> Outcome {
    let builder = shell("echo said; printf complained >&2; exit 23").with_exposed_port(80);
    let error = assert_fails!(builder.start().await, Exited);
    assert_mentions(error, [BUSYBOX, "23", "80", "said", "complained"]);
    for script in ["printf complained; exit 23", "seq 60; printf complained; exit 23"] {
        let error = assert_fails!(shell(script).with_exposed_port(80).start().await, Exited);
        assert_mentions(error, ["\n  complained"]);
    }
    Ok(())
}

pub(super) async fn a_crash_fails_a_healthcheck_wait() -> Outcome {
    let dir = tempdir()?;
    let archive = dir.path().join("image.tar");
    busybox_archive(&archive, json!({ "Healthcheck": { "Test": ["CMD", "false"] } })).await?;
    let builder = shell("echo last words; exit 23").with_image(Image::from_archive(&archive));
    let error = assert_fails!(builder.waiting_for(Wait::for_healthcheck()).start().await, Exited);
    assert_mentions(error, ["23", "health", "last words"]);
    Ok(())
}

pub(super) async fn the_last_output_of_an_exit_still_counts() -> Outcome {
    shell("printf done").waiting_for(Wait::for_log_message("^done$")).start().await?;
    Ok(())
}

pub(super) async fn a_wait_that_makes_no_sense_is_refused() -> Outcome {
    for wait in [
        Wait::for_log_message("ready").for_status(200),
        Wait::for_exit().for_port(80),
        Wait::for_http("/").times(2),
        Wait::for_log_message("(unclosed"),
    ] {
        assert_fails!(web("up").waiting_for(wait).start().await, InvalidInput);
    }
    Ok(())
}
