//! These use the native store, which is the cache's own, whatever backend is under test.

#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::io::{self, Write};
use std::process::Command;

use rightsize_backends::host;
use rightsize_backends::oci::image_archive;
use serde_json::json;

use super::runs::Answer;
use super::support::{Cache, Expect};
use crate::support::{Registry, assert_mentions, busybox_layer, unique};

const MARK: &str = "echo marked >/tmp/marker";

fn native(mut command: Command) -> Command {
    command.env("RIGHTSIZE_BACKEND", "native");
    command
}

fn by_default(mut command: Command) -> Command {
    command.env_remove("RIGHTSIZE_BACKEND");
    command
}

#[test]
fn a_loaded_image_runs_and_stays_until_it_is_unloaded() {
    let (cache, [tar, _]) = (Cache::new(), busybox_layer(MARK));
    let (image, mut layer) =
        (format!("127.0.0.1:1/{}:1", unique("loaded")), tempfile::tempfile().unwrap());
    layer.write_all(&tar).unwrap();
    let (config, digest) = (json!({ "Env": ["PATH=/bin"] }), host::sha256(&tar));
    let archive =
        image_archive::single_layer(&image, std::env::consts::ARCH, config, layer, &digest);
    io::copy(&mut archive.unwrap(), &mut File::create(cache.path("image.tar")).unwrap()).unwrap();

    assert_mentions(
        &by_default(cache.rightsize("load image.tar")).succeeds(),
        ["loaded", "native"],
    );
    assert_eq!(native(cache.marker_of(&image)).answer(), "marked");
    assert_eq!(native(cache.rightsize("prune")).succeeds(), "nothing to remove\n");
    assert_eq!(native(cache.marker_of(&image)).answer(), "marked");
    cache.rightsize(&format!("unload {image}")).succeeds();
    native(cache.marker_of(&image)).exits_with(101);
}

#[test]
fn a_file_that_is_no_image_is_refused_by_name() {
    let cache = Cache::new();
    fs::write(cache.path("notes.txt"), "not an image").unwrap();
    for file in ["notes.txt", "absent.tar"] {
        let error = by_default(cache.rightsize(&format!("load {file}"))).exits_with(1);
        assert_mentions(&error, [file]);
    }
}

#[test]
fn a_pulled_image_runs_without_its_registry_until_it_is_pruned() {
    let Some(registry) = Registry::start() else { return };
    let (cache, address) = (Cache::new(), registry.address().to_owned());
    registry.push_busybox("app", MARK);
    let pull = |name: &str| by_default(cache.rightsize(&format!("pull {address}/{name}")));
    assert_mentions(&pull("app:1").succeeds(), ["pulled", "app:1"]);
    assert_mentions(&pull("absent:1").exits_with(1), ["absent:1", "hint: "]);

    drop(registry);
    assert_eq!(native(cache.marker_of(&format!("{address}/app:1"))).answer(), "marked");
    assert_mentions(&native(cache.rightsize("prune")).succeeds(), ["MB of native images"]);
}
