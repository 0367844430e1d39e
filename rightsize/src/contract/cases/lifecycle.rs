//! Starting, stopping and dropping.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use tokio::sync::Notify;

use super::prelude::*;

pub(super) async fn a_second_stop_does_nothing() -> Outcome {
    let container = web("up").start().await?;
    assert!(container.is_running().await?);
    container.stop().await?;
    backend::assert_gone(container.name()).await?;
    container.stop().await?;
    Ok(())
}

pub(super) async fn stop_ends_every_clone() -> Outcome {
    let container = web("up").start().await?;
    let clone = container.clone();
    container.stop().await?;
    assert!(!clone.is_running().await?);
    assert_fails!(clone.exec(["true"]).await, NotRunning);
    assert_fails!(clone.mapped_port(80), NotRunning);
    Ok(())
}

pub(super) async fn the_last_drop_removes_the_container() -> Outcome {
    let container = idle().start().await?;
    let (clone, name) = (container.clone(), container.name().to_owned());
    drop(container);
    assert!(clone.is_running().await?);
    // A thread with no runtime.
    std::thread::spawn(move || drop(clone)).join().expect("dropping does not panic");
    backend::assert_gone(&name).await
}

pub(super) async fn a_half_started_container_is_gone_before_its_error() -> Outcome {
    let (sender, names) = mpsc::channel();
    let never = Wait::for_condition("the end of time", move |container: Container| {
        let _ = sender.send(container.name().to_owned());
        async { Ok(false) }
    });
    let started = idle().waiting_for(never.within(Duration::from_millis(200))).start().await;
    assert_fails!(started, WaitTimeout);
    backend::assert_gone(&names.try_recv()?).await
}

pub(super) async fn a_cancelled_start_leaves_nothing() -> Outcome {
    let probed = Arc::new(Notify::new());
    let on_probe = probed.clone();
    let (sender, names) = mpsc::channel();
    let never = Wait::for_condition("the end of time", move |container: Container| {
        let _ = sender.send(container.name().to_owned());
        on_probe.notify_one();
        async { Ok(false) }
    });
    tokio::select! {
        started = idle().waiting_for(never).start() => panic!("start gave {:?}", started.err()),
        () = probed.notified() => backend::await_gone(&names.try_recv()?).await,
    }
}

pub(super) async fn a_seed_runs_after_the_waits_and_before_start_returns() -> Outcome {
    let seed = |container: Container| async move {
        container.copy_content_to(get(&container, 80).await?, "/seeded").await?;
        Ok(())
    };
    let container = web("up").seed(seed).start().await?;
    assert_eq!(container.sh("cat /seeded").await?, "up");
    Ok(())
}

pub(super) async fn a_failed_seed_removes_the_container() -> Outcome {
    let (sender, seeded) = mpsc::channel();
    let seed = move |container: Container| async move {
        sender.send(container.name().to_owned())?;
        Err("no such table".into())
    };
    assert_mentions(assert_fails!(idle().seed(seed).start().await, Seed), ["no such table"]);
    backend::assert_gone(&seeded.try_recv()?).await
}

pub(super) async fn an_exit_gives_its_code() -> Outcome {
    let container = shell("until [ -e /go ]; do sleep 0.05; done; exit 42").start().await?;
    container.copy_content_to("", "/go").await?;
    assert_eq!(container.wait_for_exit().await?, 42);
    assert_eq!(container.wait_for_exit().await?, 42);
    assert!(!container.is_running().await?);
    assert_fails!(container.exec(["true"]).await, NotRunning);
    Ok(())
}

pub(super) async fn an_image_runs_from_an_archive() -> Outcome {
    let dir = tempdir()?;
    let archive = dir.path().join("image.tar");
    busybox_archive(&archive, json!({ "Cmd": ["echo", "from the archive"] })).await?;
    let builder = Container::builder(Image::from_archive(&archive));
    let container = builder.waiting_for(Wait::for_exit()).start().await?;
    assert_eq!(container.logs().await?, "from the archive\n");
    Ok(())
}
