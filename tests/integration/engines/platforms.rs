//! Names that hold images for several platforms. Whatever an image claims, its programs are this
//! machine's.

use std::env::consts::ARCH;
use std::io::{BufRead, BufReader};
use std::process::Command;
use std::sync::mpsc;

use serde_json::json;

use super::fake::Engine;
use super::runs::mark;
use super::support::{Expect, Home, Pulled, context, on_docker, said};
use crate::support::{Registry, assert_mentions, assert_omits, backend, not_applicable};

#[test]
fn a_platform_picks_its_image_or_is_refused() {
    let (Some(registry), home) = (Registry::start(), Home::new()) else { return };
    let digest = registry.push_index("app", &[(ARCH, &mark("own")), ("386", &mark("foreign"))]);
    let image = Pulled(format!("{}/app:1", registry.address()));
    let _superseded = Pulled(format!("{}@{digest}", image.0));
    let run = |platform: &str| {
        let mut run = home.marker_of(&image.0);
        run.env("PLATFORM", platform);
        run
    };
    assert_mentions(run("amd64").fails(), ["`amd64` is not a Linux platform"]);
    assert_mentions(run(&format!("linux/{ARCH}")).succeeds(), ["marker: own"]);
    match backend() {
        "docker" => assert_mentions(run("linux/386").succeeds(), ["marker: foreign"]),
        _ => assert_mentions(run("linux/386").fails(), ["does not support images for linux/386"]),
    }
    assert_mentions(home.marker_of(&image.0).succeeds(), ["marker: own"]);
    assert_mentions(run(&format!("linux/{ARCH}")).succeeds(), ["marker: own"]);
}

#[test]
fn an_image_of_another_platform_is_pulled_once_and_can_be_built_on() {
    let (Some(registry), home) = (Registry::start().filter(|_| on_docker(&[])), Home::new()) else {
        return;
    };
    let digest = registry.push_index("app", &[(ARCH, &mark("own")), ("386", &mark("foreign"))]);
    let image = Pulled(format!("{}/app:1", registry.address()));
    let _superseded = Pulled(format!("{}@{digest}", image.0));
    let foreign = |image: &str| home.marker_of(image).env("PLATFORM", "linux/386").succeeds();
    assert_mentions(home.marker_of(&image.0).succeeds(), ["marker: own"]);
    assert_eq!(foreign(&image.0).matches("rightsize: pulled").count(), 1);
    assert_omits(foreign(&image.0), ["pulling"]);

    let dockerfile = format!("FROM {}\nCOPY Dockerfile /", image.0);
    let root = context("foreign", &[("Dockerfile", &dockerfile)]);
    assert_mentions(foreign(root.to_str().unwrap()), ["marker: foreign"]);
}

#[test]
fn the_native_backend_pulls_what_the_engine_has_only_for_another_platform() {
    let (Some(registry), home) =
        (Registry::start().filter(|_| on_docker(&["docker"])), Home::new())
    else {
        return;
    };
    if !cfg!(target_os = "linux") {
        return not_applicable("the native backend needs Linux");
    }
    registry.push_index("app", &[(ARCH, &mark("own")), ("386", &mark("foreign"))]);
    let image = Pulled(format!("{}/app:1", registry.address()));
    Command::new("docker").args(["pull", "--platform=linux/386", &image.0]).succeeds();
    let mut run = home.marker_of(&image.0);
    run.env("RIGHTSIZE_BACKEND", "native").env("RIGHTSIZE_CACHE_DIR", home.path("cache"));
    assert_mentions(run.succeeds(), ["rightsize: pulled", "marker: own"]);
}

#[test]
fn the_native_backend_reports_a_slow_engine_and_pulls_what_that_cannot_save() {
    let (Some(registry), home) = (Registry::start().filter(|_| on_docker(&[])), Home::new()) else {
        return;
    };
    if !cfg!(target_os = "linux") {
        return not_applicable("the native backend needs Linux");
    }
    registry.push_busybox("app", &mark("pulled"));
    let (go_on, cue) = mpsc::channel::<()>();
    let engine = Engine::answering(["1.24", "1.41"], move |path| match path.rsplit('/').next() {
        Some("json") => (200, json!({ "Id": "sha256:01", "Os": "linux", "Architecture": ARCH })),
        Some("get") => {
            let _ = cue.recv();
            (500, json!({ "message": "content digest sha256:02: not found" }))
        }
        _ => (200, json!({})),
    });
    let mut run = home.marker_of(&format!("{}/app:1", registry.address()));
    run.env("RIGHTSIZE_BACKEND", "native").env("RIGHTSIZE_CACHE_DIR", home.path("cache"));
    let mut child = run.env("DOCKER_HOST", &engine.address).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.ends_with("app:1: taking it from the Docker engine")));
    drop(go_on);
    assert!(lines.any(|line| line.starts_with("rightsize: pulled")));
    assert_mentions(said(child.wait_with_output().unwrap(), true), ["marker: pulled"]);
}
