//! Nothing is left, even by a machine that vanishes, and nothing foreign is removed.

use std::io::stdin;
use std::net::TcpStream;

use rightsize::Network;

use super::cluster::Namespace;
use super::process::{Program, tell};
use super::*;
use crate::support::{assert_mentions, eventually, unique};

const LEASE: u32 = 15;

#[test]
#[ignore = "it needs the test cluster"]
fn the_cluster_removes_what_a_vanished_machine_left_and_no_sooner() {
    let Some(program) = Program::of(async {
        let container = web("up").with_network(&Network::new()).start().await?;
        tell(container.mapped_port(80)?);
        let _never = stdin().lines().next();
        Ok(())
    }) else {
        return;
    };
    let namespace = Namespace::new();
    let program = program.within(&namespace).env("RIGHTSIZE_REAPER", "off");
    let mut owner = program.env("RIGHTSIZE_KUBERNETES_LEASE_SECONDS", LEASE.to_string()).spawn();
    let port: u16 = owner.hear().parse().unwrap();
    eventually(PATIENCE, || {
        let terms = namespace.kubectl("get jobs -o jsonpath={..ttlSecondsAfterFinished}");
        let outlived = terms.split(' ').filter(|it| it.parse().is_ok_and(|it: u32| it > 2 * LEASE));
        if outlived.count() == 2 { Ok(()) } else { Err(format!("the leases are for {terms}")) }
    });
    assert_mentions(namespace.objects(), &["pod/", "job.batch/", "service/", "endpointslice."]);
    drop(owner);
    eventually(PATIENCE, || match (namespace.objects(), TcpStream::connect(("127.0.0.1", port))) {
        (objects, Err(_)) if objects.is_empty() => Ok(()),
        (objects, _) => Err(format!("the port or these are left: {objects}")),
    });
}

#[rightsize::test]
#[ignore = "it needs the test cluster"]
async fn objects_without_our_label_are_neither_seen_nor_deleted() -> Outcome {
    let (namespace, name) = (Namespace::usual(), unique("rz"));
    namespace.kubectl(&format!("run {name} --image {BUSYBOX} --restart Never -- true"));
    namespace.kubectl(&format!("create service clusterip {name} --tcp 80"));
    let backend = backend().await?;
    assert_eq!(backend.state(&name).await?, None);
    assert!(!backend.remove(&name).await? && !backend.remove_network(&name).await?);
    assert_mentions(namespace.objects(), &[&format!("pod/{name}"), &format!("service/{name}")]);
    Ok(())
}
