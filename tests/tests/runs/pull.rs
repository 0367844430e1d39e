//! Runs whose image is only in a registry, which is `docker-registry` on the loopback.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, OnceLock};
use std::thread;

use rightsize::{Container, block_on};
use rightsize_backends::{Driver, host, image_archive};
use rightsize_tests::{BUSYBOX, Registry, eventually, unique};
use serde_json::json;
use tempfile::TempDir;

use crate::run::{PATIENCE, Runner, backend};
use crate::{assert_mentions, assert_omits};

const MANIFEST: &str = "application/vnd.docker.distribution.manifest.v2+json";

/// The head of the answer to one request, which must succeed.
fn request(registry: &Registry, line: &str, media_type: &str, body: &[u8]) -> String {
    let mut stream = TcpStream::connect(registry.address()).unwrap();
    let headers = format!("Content-Type: {media_type}\r\nContent-Length: {}", body.len());
    write!(stream, "{line} HTTP/1.0\r\nHost: {}\r\n{headers}\r\n\r\n", registry.address()).unwrap();
    stream.write_all(body).unwrap();
    let answer = io::read_to_string(stream).unwrap();
    assert!(answer.starts_with("HTTP/1.0 20"), "{line}: {answer}");
    answer
}

fn push_blob(registry: &Registry, repository: &str, kind: &str, blob: &[u8]) -> serde_json::Value {
    let digest = format!("sha256:{}", host::sha256(blob));
    let answer = request(registry, &format!("POST /v2/{repository}/blobs/uploads/"), "", b"");
    let location = answer.lines().find_map(|line| line.strip_prefix("Location: ")).unwrap();
    request(registry, &format!("PUT {location}&digest={digest}"), "application/octet-stream", blob);
    let media_type = format!("application/vnd.docker.{kind}");
    json!({ "mediaType": media_type, "digest": digest, "size": blob.len() })
}

/// Pushes BusyBox with 8 MB of noise, as a layer that no backend has, and gives the layer's digest.
fn push_image(registry: &Registry, repository: &str) -> String {
    let [tar, gzip] = block_on(async {
        let busybox = Container::builder(BUSYBOX).with_command(["sleep", "600"]).start().await?;
        let script = "echo the registry >/tmp/origin; head -c 8000000 /dev/urandom >/tmp/noise
                      cd /; tar -cf layer bin tmp $(ls -d lib* 2>/dev/null); cat layer";
        let outputs = [
            busybox.exec(["sh", "-c", script]).await?,
            busybox.exec(["gzip", "-c", "/layer"]).await?,
        ];
        rightsize::Result::<_>::Ok(outputs.map(|output| output.stdout_bytes().to_vec()))
    })
    .unwrap();
    let config = json!({
        "architecture": image_archive::oci_architecture(std::env::consts::ARCH),
        "os": "linux",
        "config": { "Env": ["PATH=/bin"] },
        "rootfs": { "type": "layers", "diff_ids": [format!("sha256:{}", host::sha256(tar))] },
    });
    let config = config.to_string().into_bytes();
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": MANIFEST,
        "config": push_blob(registry, repository, "container.image.v1+json", &config),
        "layers": [push_blob(registry, repository, "image.rootfs.diff.tar.gzip", &gzip)],
    });
    let line = format!("PUT /v2/{repository}/manifests/1");
    request(registry, &line, MANIFEST, manifest.to_string().as_bytes());
    manifest["layers"][0]["digest"].as_str().unwrap().to_owned()
}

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
    let layer = push_image(&registry, &repository);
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
    assert_omits(&plan().passes().output(), &image.0);
}

#[test]
fn an_unknown_image_fails_without_a_retry() {
    let Some(registry) = Registry::start() else { return };
    let (image, cache) = (format!("{}/absent:1", registry.address()), TempDir::new().unwrap());
    let plan = Runner::Cargo.plan(&["pull"], &["needs_the_image_0"]).cache(&cache);
    assert_mentions(&plan.env("IMAGE", &image).fails().output(), &["`Pulled`", &image, "hint: "]);
    assert_eq!(registry.log().matches("\"GET /v2/absent/manifests/1 ").count(), 1);
}
