//! How the cluster is found.

use std::{env, fs};

use rightsize::{Container, Image, Wait};
use rightsize_backends::Driver;

use super::cluster::{self, Namespace};
use super::process::{IS_CHILD, Program, current_test};
use super::*;
use crate::support::assert_mentions;

#[test]
#[ignore = "it needs the test cluster"]
fn it_is_never_chosen_automatically() {
    assert!(Driver::all().any(|driver| driver.name() == "kubernetes"));
    assert!(Driver::automatic().all(|driver| driver.name() != "kubernetes"));
}

/// This test binary goes into a pod, and starts another pod from there.
#[test]
#[ignore = "it needs the test cluster"]
fn a_pod_uses_its_service_account() -> Outcome {
    let test = current_test();
    let in_the_pod =
        async { Ok(web("up").waiting_for(Wait::for_http("/")).start().await.map(drop)?) };
    if Program::of(in_the_pod).is_none() {
        return Ok(());
    }
    let namespace = Namespace::new();
    let account = format!("--serviceaccount {}:default", namespace.0);
    namespace.kubectl(&format!("create rolebinding job --role rightsize {account}"));
    let secret = |name| format!("/var/run/secrets/kubernetes.io/serviceaccount/{name}");
    let job = Container::builder(Image::from_binary(env::current_exe()?))
        .with_command([&test, "--exact", "--ignored"])
        .with_env(IS_CHILD, "1")
        .with_env("RIGHTSIZE_BACKEND", "kubernetes")
        .with_copy_content(namespace.kubectl("create token default"), secret("token"))
        .with_copy_content(&*namespace.0, secret("namespace"))
        .with_copy_file(cluster::file("ca.crt"), secret("ca.crt"))
        .waiting_for(Wait::for_exit());
    let output = rightsize::block_on(async { job.start().await?.logs().await })?;
    assert_mentions(output, &["the pod's service account", &namespace.0, " 1 passed;"]);
    Ok(())
}

#[test]
#[ignore = "it needs the test cluster"]
fn a_bad_kubeconfig_is_explained_and_its_secrets_are_not_shown() -> Outcome {
    let Some(_) = Program::of(async {
        let error = failure(rightsize::capabilities().await);
        assert_mentions(&error, &[&env::var("EXPECTED")?, "hint: "]);
        assert!(!error.contains("hunter2"), "{error}");
        Ok(())
    }) else {
        return Ok(());
    };
    let good = fs::read_to_string(cluster::file("tester.kubeconfig"))?;
    let users = good.lines().find(|line| line.starts_with("users:")).unwrap();
    let with_user = |user| good.replace(users, &format!("users: [{{name: tester, user: {user}}}]"));
    let plugin = "{exec: {apiVersion: v1, command: sh, args: [-c, 'echo hunter2; exit 1']}}";
    for (text, expected) in [
        (with_user("{token: hunter2"), "does not parse"),
        (with_user("{token: hunter2}"), "Unauthorized"),
        (with_user(plugin), "credentials"),
        (good.replace("current-context: tester", "current-context: absent"), "absent"),
        (good.replace("namespace: tests", "namespace: a/b"), "`a/b`"),
        (good.replace("cluster: {", "cluster: {tls-server-name: other, "), "certificate"),
    ] {
        let file = tempfile::NamedTempFile::new()?;
        fs::write(&file, text)?;
        Program::test(&current_test())
            .env("KUBECONFIG", file.path())
            .env("EXPECTED", expected)
            .passes();
    }
    Ok(())
}
