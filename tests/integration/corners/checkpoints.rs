use std::pin::pin;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use futures_util::FutureExt;
use rightsize::{Checkpoint, Container, Error};
use rightsize_backends::host;
use serde_json::json;

use crate::support::{BUSYBOX, REDIS, backend, idle, not_applicable, sh, unique};

#[rightsize::test]
async fn calls_during_a_capture_wait_for_it() -> Result<()> {
    let container = idle().start().await?;
    let mut capture = pin!(container.checkpoint());
    loop {
        container.copy_content_to("here", "/file").await?;
        let captured = (&mut capture).now_or_never();
        assert_eq!(sh(&container, "cat /file").await?, "here");
        if let Some(captured) = captured {
            return Ok(captured.map(drop)?);
        }
    }
}

#[rightsize::test]
async fn a_pause_may_meet_a_command_at_any_point_of_its_start() -> Result<()> {
    let container = idle().start().await?;
    for head_start in (0..120).step_by(10).map(Duration::from_millis) {
        let outage = async {
            tokio::time::sleep(head_start).await;
            container.pause().await?;
            container.unpause().await
        };
        let both = async { tokio::join!(container.exec(["echo", "here"]), outage) };
        let (output, outage) = tokio::time::timeout(Duration::from_secs(60), both).await?;
        outage?;
        match output {
            Ok(output) => assert_eq!(output.stdout(), "here\n"),
            Err(error) => assert!(matches!(error, Error::NotRunning { .. }), "{error}"),
        }
    }
    Ok(())
}

#[rightsize::test]
async fn a_record_that_names_no_checkpoint_is_dropped_and_harms_no_image() -> Result<()> {
    let (name, backend) = (unique("corrupt"), rightsize::backend_name().await?);
    let path = host::cache_dir().join(format!("checkpoints/{name}.json"));
    host::create_parent(&path)?;
    for reference in ["", BUSYBOX] {
        let spec = json!({ "env": {}, "command": null, "exposedPorts": [], "memoryLimitMb": null });
        let record = json!({
            "name": name, "ref": reference, "backend": backend, "createdIso": "", "spec": spec,
        });
        std::fs::write(&path, record.to_string())?;
        assert!(Checkpoint::remove(&name).await?);
        std::fs::write(&path, record.to_string())?;
        assert!(Checkpoint::find(&name).await?.is_none() && !path.exists());
    }
    idle().start().await?;
    Ok(())
}

#[rightsize::test]
async fn checkpoints_that_are_replaced_and_removed_in_use_go_with_their_containers() -> Result<()> {
    if backend() != "docker" {
        not_applicable("it is for Docker's images alone");
        return Ok(());
    }
    // Its image has a volume, which adds layers.
    let (source, name) = (idle().with_image(REDIS).start().await?, unique("in-use"));
    let mut restored = Vec::new();
    for _ in 0..2 {
        restored
            .push(Container::builder_from(&source.checkpoint_named(&name).await?).start().await?);
    }
    Checkpoint::remove(&name).await?;
    let label = format!("--filter=label=dev.rightsize.checkpoint=rightsize/checkpoint:{name}");
    let images = || Command::new("docker").args(["images", "--all", "--quiet", &label]).output();
    assert!(!images()?.stdout.is_empty());
    drop(restored);
    assert_eq!(String::from_utf8(images()?.stdout)?, "");
    Ok(())
}
