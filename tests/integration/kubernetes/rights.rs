//! The driver works within one namespace, with the documented Role and under a security policy.

use std::collections::BTreeSet;
use std::env;

use rightsize::{Exec, Network};
use serde_json::Value;

use super::cluster::Namespace;
use super::process::Program;
use super::*;
use crate::support::{assert_mentions, eventually};

/// `verb resource` for each call.
fn used(namespace: &Namespace) -> BTreeSet<String> {
    let right = |call: &Value| {
        let path = ["resource", "subresource"].map(|part| call["objectRef"][part].as_str());
        let path: Vec<&str> = path.into_iter().flatten().collect();
        format!("{} {}", call["verb"].as_str().unwrap(), path.join("/"))
    };
    namespace.calls().iter().map(right).collect()
}

fn granted(namespace: &Namespace) -> BTreeSet<String> {
    let role: Value = namespace.kubectl("get role rightsize -o json").parse().unwrap();
    let words = |list: &Value| serde_json::from_value::<Vec<String>>(list.clone()).unwrap();
    let mut rights = BTreeSet::new();
    for rule in role["rules"].as_array().unwrap() {
        for resource in words(&rule["resources"]) {
            rights.extend(words(&rule["verbs"]).iter().map(|verb| format!("{verb} {resource}")));
        }
    }
    rights
}

#[test]
#[ignore = "it needs the test cluster"]
fn the_documented_role_is_enough_and_has_nothing_to_spare() {
    let Some(program) = Program::of(async {
        let server = web("up").with_network(&Network::new()).with_network_alias("web");
        let server = server.waiting_for(rightsize::Wait::for_http("/")).start().await?;
        assert_eq!(sh(&server, "wget -qO- http://web/").await?, "up");
        assert_eq!(server.logs().await?, "");
        assert_mentions(failure(idle().with_command(["absent"]).start().await), &["events"]);
        assert_eq!(backend().await?.state("absent").await?, None);
        let namespace = Namespace(env::var("RIGHTSIZE_KUBERNETES_NAMESPACE")?);
        let is_renewed = || used(&namespace).take("patch jobs").ok_or("no renewal".to_owned());
        eventually(PATIENCE, is_renewed);
        Ok(())
    }) else {
        return;
    };
    let namespace = Namespace::new();
    let said = program.within(&namespace).env("RIGHTSIZE_KUBERNETES_LEASE_SECONDS", "20").passes();
    assert_mentions(said, &["context `tester`", &format!("namespace `{}`", namespace.0)]);
    let (used, granted) = (used(&namespace), granted(&namespace));
    let difference: Vec<_> = granted.symmetric_difference(&used).collect();
    // Later versions of Kubernetes ask for these two.
    assert_eq!(difference, ["create pods/exec", "create pods/portforward"]);
    assert_eq!(namespace.objects(), "");
}

#[test]
#[ignore = "it needs the test cluster"]
fn a_missing_right_is_named_with_its_remedy() {
    let Some(program) = Program::of(async {
        let error = failure(idle().start().await);
        assert_mentions(error, &["cannot create", "\"default\"", "kubernetes-role.yaml"]);
        Ok(())
    }) else {
        return;
    };
    program.within(&Namespace("default".to_owned())).env("RIGHTSIZE_REAPER", "off").passes();
}

#[test]
#[ignore = "it needs the test cluster"]
fn under_the_baseline_policy_copies_are_made_as_the_containers_user() {
    let Some(program) = Program::of(async {
        let (root, other) = tokio::try_join!(idle().start(), idle().with_user("1234").start())?;
        root.copy_content_to("", "/etc/new").await?;
        let id = root.exec_with(Exec::new(["id", "-u"]).with_user("nobody")).await?;
        assert_eq!(id.stdout(), "65534\n");
        other.copy_content_to("mine", "/tmp/new").await?;
        assert_eq!(sh(&other, "cat /tmp/new").await?, "mine");
        assert_mentions(failure(other.copy_content_to("", "/etc/new").await), &["denied"]);
        Ok(())
    }) else {
        return;
    };
    let namespace = Namespace::new();
    let policy = "pod-security.kubernetes.io/enforce=baseline";
    namespace.kubectl(&format!("label namespace {} {policy}", namespace.0));
    program.within(&namespace).passes();
}

#[rightsize::test]
#[ignore = "it needs the test cluster"]
async fn a_commands_variables_stay_out_of_the_audit_log() -> Outcome {
    let container = idle().with_user("1234").start().await?;
    let secret = "hunter2 'quoted' $(id) \\ \n é";
    let show = Exec::new(["sh", "-c", r#"printf %s "$SECRET"; cat"#]).with_env("SECRET", secret);
    for exec in [show.clone(), show.with_user("root")] {
        assert_eq!(container.exec_with(exec.with_stdin("!")).await?.stdout(), format!("{secret}!"));
    }
    let log = Value::from(Namespace::usual().calls()).to_string();
    assert!(log.contains(&format!("{}/exec", container.name())) && !log.contains("hunter2"));
    Ok(())
}
