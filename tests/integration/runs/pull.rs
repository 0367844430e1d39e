//! Runs whose image is only in a registry, which is `docker-registry` on the loopback.

use std::io::{self, Read};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, OnceLock};
use std::thread;

use rightsize_backends::Driver;
use tempfile::TempDir;

use super::run::{PATIENCE, Runner};
use crate::support::{Registry, assert_mentions, assert_omits, backend, eventually, unique};

/// Makes a layer that no backend has, and that is too large to pass the gate.
const ADD_NOISE: &str = "echo the registry >/tmp/origin; head -c 8000000 /dev/urandom >/tmp/noise";

/// Relays to the registry, but holds each answer after its first 4 MB until `gate` is set.
fn gated(registry: &Registry, gate: &Arc<OnceLock<()>>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let (upstream, gate) = (registry.address().to_owned(), Arc::clone(gate));
    let relay = move |client: TcpStream| {
        let server = TcpStream::connect(upstream)?;
        thread::scope(|scope| {
            scope
                .spawn(|| (io::copy(&mut &client, &mut &server), server.shutdown(Shutdown::Write)));
            if io::copy(&mut (&server).take(4_000_000), &mut &client)? == 4_000_000 {
                gate.wait();
                io::copy(&mut &server, &mut &client)?;
            }
            client.shutdown(Shutdown::Both)
        })
    };
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let relay = relay.clone();
            thread::spawn(move || relay(client));
        }
    });
    address
}

/// Takes an image out of Docker on drop. The other backends keep theirs in the run's own cache.
struct Pulled(String);

impl Drop for Pulled {
    fn drop(&mut self) {
        let docker = Driver::all().find(|driver| driver.name() == "docker");
        let Some(docker) = docker.filter(|_| backend() == "docker") else { return };
        let remove = async { docker.connect().await?.remove_image(&self.0.parse()?).await };
        tokio::runtime::Runtime::new().unwrap().block_on(remove).unwrap();
    }
}

#[test]
fn tests_share_one_pull_whose_progress_shows_while_it_lasts() {
    let Some(registry) = Registry::start() else { return };
    let (repository, gate, cache) = (unique("pulled"), Arc::default(), TempDir::new().unwrap());
    let layer = registry.push_busybox(&repository, ADD_NOISE);
    let image = Pulled(format!("{}/{repository}:1", gated(&registry, &gate)));
    let plan =
        || Runner::Cargo.plan(&["pull"], &[]).threads(4).cache(&cache).env("IMAGE", &image.0);

    let run = plan().start();
    eventually(PATIENCE, || {
        let output = run.output();
        let is_progress = |line: &str| line.contains(&image.0) && line.contains(" MB");
        output.lines().any(is_progress).then_some(()).ok_or(output)
    });
    gate.set(()).unwrap();
    run.passes();
    let download = format!("\"GET /v2/{repository}/blobs/{layer} ");
    assert_eq!(registry.log().matches(&download).count(), 1);

    drop(registry);
    assert_omits(&plan().passes().output(), [&image.0]);
}

#[test]
fn an_unknown_image_fails_without_a_retry() {
    let Some(registry) = Registry::start() else { return };
    let (image, cache) = (format!("{}/absent:1", registry.address()), TempDir::new().unwrap());
    let plan = Runner::Cargo.plan(&["pull"], &["needs_the_image_0"]).cache(&cache);
    assert_mentions(&plan.env("IMAGE", &image).fails().output(), &["`Pulled`", &image, "hint: "]);
    assert_eq!(registry.log().matches("\"GET /v2/absent/manifests/1 ").count(), 1);
}
