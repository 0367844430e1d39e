//! Each kind of wait holds `start` back until its condition is met.

use super::prelude::*;

/// Does nothing for a second, so that a wait that passes too soon is seen to.
fn late(script: &str) -> ContainerBuilder {
    shell(&format!("mkdir -p /srv; printf up >/srv/index.html; sleep 1; {script}; {IDLE}"))
}

pub(super) async fn a_port_wait_passes_only_once_the_server_listens() -> Outcome {
    let builder = late("httpd -p 81 -h /srv; sleep 1; httpd -h /srv");
    let container = builder.with_exposed_port(81).with_exposed_port(80).start().await?;
    assert_eq!(get(&container, 80).await?, "up");
    Ok(())
}

pub(super) async fn a_port_wait_can_name_one_port() -> Outcome {
    let builder = late("httpd -h /srv").with_exposed_port(81).with_exposed_port(80);
    let container = builder.waiting_for(Wait::for_listening_port().for_port(80)).start().await?;
    assert_eq!(get(&container, 80).await?, "up");
    Ok(())
}

pub(super) async fn an_http_wait_needs_its_status() -> Outcome {
    let container = late("httpd -h /srv; sleep 1; touch /srv/health")
        .with_exposed_port(80)
        .waiting_for(Wait::for_http("/health"))
        .waiting_for(Wait::for_http("/absent").for_port(80).for_status(404))
        .start()
        .await?;
    assert!(container.succeeds("test -e /srv/health").await?);
    Ok(())
}

pub(super) async fn a_log_wait_counts_matching_lines_of_both_streams() -> Outcome {
    let builder = late("echo ready 1 ready 1; sleep 1; touch /done; echo ready 2 >&2");
    let wait = Wait::for_log_message(r"ready \d").times(2);
    assert!(builder.waiting_for(wait).start().await?.succeeds("test -e /done").await?);
    Ok(())
}

pub(super) async fn awaited_text_may_arrive_in_pieces() -> Outcome {
    // Engines cut lines at 16 KiB, and pipes at 64 KiB.
    let long = "printf %016380d 0; printf straddles; printf %049143d 0; echo twice";
    late(&format!("printf 'in two '; sleep 0.3; echo pieces; {long}"))
        .waiting_for(Wait::for_log_message("^in two pieces$"))
        .waiting_for(Wait::for_log_message("straddles0+twice$"))
        .start()
        .await?;
    Ok(())
}

pub(super) async fn several_waits_must_all_pass() -> Outcome {
    let container = late("echo early; sleep 1; touch /done")
        .waiting_for(Wait::for_log_message("early"))
        .waiting_for(Wait::for_command(["test", "-e", "/done"]))
        .waiting_for(Wait::for_log_message("never").times(0))
        .start()
        .await?;
    assert!(container.succeeds("test -e /done").await?);
    Ok(())
}

pub(super) async fn a_custom_wait_is_asked_until_it_agrees() -> Outcome {
    let wait = Wait::for_condition("the page", |container: Container| async move {
        Ok(get(&container, 80).await? == "up")
    });
    let container = late("httpd -h /srv").with_exposed_port(80).waiting_for(wait).start().await?;
    assert_eq!(get(&container, 80).await?, "up");
    Ok(())
}

pub(super) async fn a_healthcheck_wait_runs_the_images_check() -> Outcome {
    let dir = tempdir()?;
    let archive = dir.path().join("image.tar");
    let check = json!({ "Healthcheck": { "Test": ["CMD-SHELL", "test -e /done"] } });
    busybox_archive(&archive, check).await?;
    let unchecked = late("touch /done").waiting_for(Wait::for_healthcheck());
    let container = unchecked.clone().with_image(Image::from_archive(&archive)).start().await?;
    assert!(container.succeeds("test -e /done").await?);
    assert_mentions(failure(unchecked.start().await).to_lowercase(), ["health"]);
    Ok(())
}

pub(super) async fn an_exit_wait_accepts_any_code() -> Outcome {
    let container = late("exit 9").waiting_for(Wait::for_exit()).start().await?;
    assert!(!container.is_running().await?);
    assert_eq!(container.wait_for_exit().await?, 9);
    Ok(())
}

pub(super) async fn a_running_container_can_be_waited_on() -> Outcome {
    let script = "until [ -e /go ]; do sleep 0.05; done; sleep 0.5; httpd -h /srv";
    let builder = late(script).with_exposed_port(80).waiting_for(Wait::for_command(["true"]));
    let container = builder.start().await?;
    container.copy_content_to("", "/go").await?;
    container.wait_for(Wait::for_http("/")).await?;
    assert_eq!(get(&container, 80).await?, "up");
    Ok(())
}

pub(super) async fn completion_counts_as_ready_only_with_code_0() -> Outcome {
    let job = |script| shell(script).waiting_for(Wait::for_log_message("never")).allow_completion();
    assert_eq!(job("echo done").start().await?.logs().await?, "done\n");
    assert_mentions(assert_fails!(job("echo broken; exit 3").start().await, Exited), ["broken"]);
    Ok(())
}

pub(super) async fn a_workload_that_exits_early_is_restarted_as_often_as_allowed() -> Outcome {
    require!(restart);
    let third_time = |limit| {
        shell(&format!("echo >>/runs; [ $(wc -l </runs) = 3 ] || exit 1; echo up; {IDLE}"))
            .waiting_for(Wait::for_log_message("up"))
            .with_restart_if(move |restarts| restarts < limit)
    };
    assert!(third_time(2).start().await?.is_running().await?);
    assert_fails!(third_time(1).start().await, Exited);
    Ok(())
}

pub(super) async fn an_unexposed_port_can_be_seen_to_listen() -> Outcome {
    let script = format!("httpd -p 80; httpd -p 127.0.0.1:81; echo up; {IDLE}");
    let container = shell(&script).waiting_for(Wait::for_log_message("up")).start().await?;
    for (port, listens) in [(80, true), (81, false), (82, false)] {
        assert_eq!(container.listens_on(port).await, listens, "port {port}");
    }
    Ok(())
}
