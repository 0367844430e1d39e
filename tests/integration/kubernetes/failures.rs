//! What the cluster will not run is an error that says why, long before a timeout would.

use std::env;

use rightsize::{Error, Image, Network};
use tokio::time::timeout;

use super::cluster::Namespace;
use super::process::Program;
use super::*;
use crate::support::{assert_mentions, eventually, shell};

/// A tenth of the driver's own limit.
const PROMPTLY: Duration = Duration::from_secs(60);

async fn prompt_failure(builder: ContainerBuilder) -> Outcome<String> {
    Ok(failure(timeout(PROMPTLY, builder.start()).await?))
}

#[rightsize::test]
#[ignore = "it needs the test cluster"]
async fn an_image_that_cannot_be_pulled_comes_with_the_pods_events() -> Outcome {
    let image = format!("{}/absent:1", env::var("RIGHTSIZE_KUBERNETES_REGISTRY")?);
    let error = prompt_failure(Container::builder(&image)).await?;
    assert_mentions(error, &["ImagePull", &image, "not found", "events:\n", "Scheduled: "]);
    Ok(())
}

#[rightsize::test]
#[ignore = "it needs the test cluster"]
async fn a_pod_that_fits_no_node_comes_with_its_events() -> Outcome {
    let error = prompt_failure(idle().with_memory_limit_mb(100_000_000)).await?;
    assert_mentions(error, &["Unschedulable", "Insufficient memory", "FailedScheduling: "]);
    Ok(())
}

#[rightsize::test]
#[ignore = "it needs the test cluster"]
async fn running_out_of_memory_comes_with_the_pods_events() -> Outcome {
    let glutton = shell("sleep 2; exec dd if=/dev/zero of=/dev/null bs=256M").with_exposed_port(80);
    let error = prompt_failure(glutton.with_memory_limit_mb(32)).await?;
    assert_mentions(error, &["137", "ran out of memory", "events:\n", "Started: "]);
    Ok(())
}

#[test]
#[ignore = "it needs the test cluster"]
fn a_quotas_refusal_is_passed_on_and_leaves_nothing() {
    let Some(program) = Program::of(async {
        assert_mentions(prompt_failure(idle()).await?, &["exceeded quota: tight", "hint: "]);
        Ok(())
    }) else {
        return;
    };
    let namespace = Namespace::new();
    namespace.kubectl("create quota tight --hard pods=0");
    eventually(PATIENCE, || {
        match &*namespace.kubectl("get quota tight -o jsonpath={.status.used}") {
            "" => Err("the quota is not in force".to_owned()),
            _ => Ok(()),
        }
    });
    program.within(&namespace).passes();
    assert_eq!(namespace.objects(), "");
}

#[test]
#[ignore = "it needs the test cluster"]
fn a_setting_that_an_image_needs_is_explained() {
    let Some(program) = Program::of(async {
        let error = prompt_failure(Container::builder(Image::from_binary("/bin/true"))).await?;
        assert_mentions(error, &["hint: set `RIGHTSIZE_KUBERNETES_REGISTRY`"]);
        let error = prompt_failure(idle()).await?;
        assert_mentions(error, &["absent:2", "hint: set `RIGHTSIZE_KUBERNETES_HELPER_IMAGE`"]);
        Ok(())
    }) else {
        return;
    };
    let absent = format!("{}/absent:2", env::var("RIGHTSIZE_KUBERNETES_REGISTRY").unwrap());
    let program = program.env("RIGHTSIZE_KUBERNETES_HELPER_IMAGE", absent);
    program.env("RIGHTSIZE_KUBERNETES_REGISTRY", "").passes();
}

#[rightsize::test]
#[ignore = "it needs the test cluster"]
async fn what_a_pod_cannot_express_is_unsupported() -> Outcome {
    let tree = tempfile::tempdir()?;
    std::os::unix::fs::symlink("passwd", tree.path().join("link"))?;
    for (builder, culprit) in [
        (idle().with_network(&Network::new()).with_network_alias("my_db"), "`my_db`"),
        (idle().with_copy_file(tree.path(), "/etc"), "`/etc/link`"),
        (Container::builder(BUSYBOX).with_entrypoint([""; 0]), "entrypoint"),
    ] {
        let error = builder.start().await.unwrap_err();
        assert!(matches!(error, Error::Unsupported { .. }), "{error}");
        assert_mentions(error, &[culprit]);
    }
    Ok(())
}
