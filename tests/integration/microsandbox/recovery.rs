//! Boots that fail for a reason that passes, or that can be mended.

use std::{fs, thread};

use anyhow::Result;
use rightsize::{Checkpoint, Container, Wait};
use rightsize_backends::{Driver, Reference, host};

use super::support::{Wrapper, microsandbox, msb_home};
use crate::support::{Registry, idle, sh, unique};

async fn remove_image(image: &str) -> Result<()> {
    let driver = Driver::all().find(|driver| driver.name() == "microsandbox").unwrap();
    Ok(driver.connect().await?.remove_image(&image.parse()?).await?)
}

/// Pushes an image with a layer of its own, so that damage to it hurts no other test.
fn push(registry: &Registry) -> (String, String) {
    let marker = unique("marker");
    let script = format!("printf {marker} >/tmp/marker");
    // It blocks on a runtime of its own.
    thread::scope(|scope| drop(scope.spawn(|| registry.push_busybox("app", &script))));
    (format!("{}/app:1", registry.address()), marker)
}

fn layer_file(image: &str) -> Result<std::path::PathBuf> {
    let name = host::sha256(image.parse::<Reference>()?.to_string());
    let metadata = fs::read(msb_home().join(format!("cache/manifests/{name}.json")))?;
    let metadata: serde_json::Value = serde_json::from_slice(&metadata)?;
    let layer = metadata["layers"][0]["diff_id"].as_str().unwrap().replace(':', "_");
    Ok(msb_home().join(format!("cache/layers/{layer}.erofs")))
}

#[test]
fn a_lost_race_to_migrate_the_database_is_retried() {
    Wrapper::around(async |msb| {
        let error = "error: database error: Migration Error: table \"sandbox\" already exists";
        msb.before("create", &format!("echo '{error}' >&2; exit 1"));
        assert!(idle().start().await?.is_running().await?);
        assert_eq!(msb.calls(), ["--version", "create", "create", "rm"]);

        msb.before("create", "echo 'error: no space left on device' >&2; exit 1");
        let error = anyhow::Error::from(idle().start().await.unwrap_err());
        assert!(format!("{error:#}").contains("`msb create` failed: no space left"), "{error:#}");
        assert_eq!(msb.calls(), ["create"]);
        Ok(())
    });
}

#[test]
fn a_damaged_image_is_fetched_again() {
    Wrapper::around(async |msb| {
        let Some(registry) = Registry::start() else { return Ok(()) };
        let (image, marker) = push(&registry);
        let run = async || {
            let builder = Container::builder(&image).with_command(["cat", "/tmp/marker"]);
            msb.calls();
            assert_eq!(builder.waiting_for(Wait::for_exit()).start().await?.logs().await?, marker);
            anyhow::Ok(msb.calls().join(" "))
        };
        let error = "error: cache error at /cache/layers/a.erofs: No such file or directory";
        msb.before("create", &format!("echo '{error}' >&2; exit 1"));
        assert_eq!(run().await?, "pull create image image pull create rm");

        fs::remove_file(layer_file(&image)?)?;
        assert_eq!(run().await?, "create image image pull create rm");
        remove_image(&image).await
    });
}

#[test]
fn an_image_without_accounts_runs_as_a_user_and_its_checkpoint_outlives_its_name() {
    microsandbox(async || {
        let Some(registry) = Registry::start() else { return Ok(()) };
        let ((image, marker), name) = (push(&registry), unique("kept"));
        let source = Container::builder(&image).with_command(["sleep", "6000"]);
        let source = source.with_user("1234").start().await?;
        let checkpoint = source.checkpoint_named(&name).await?;
        source.stop().await?;
        remove_image(&image).await?;

        let restored = Container::builder_from(&checkpoint).start().await;
        assert!(Checkpoint::remove(&name).await?);
        assert_eq!(sh(&restored?, "id -u; cat /tmp/marker").await?, format!("1234\n{marker}"));
        Ok(())
    });
}
