//! When images are pulled, which, and how often.

use std::env::consts::ARCH;
use std::io::{BufRead, BufReader};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use super::fake::{Fault, unreliable};
use super::runs::mark;
use super::support::{Expect, Home, Pulled, said};
use crate::support::{Registry, assert_mentions, assert_omits};

/// All that three processes say, which start at once and must all succeed or all fail.
fn thrice(mut run: Command, success: bool) -> String {
    let children = [(); 3].map(|()| run.spawn().unwrap());
    children.map(|child| said(child.wait_with_output().unwrap(), success)).concat()
}

#[test]
fn processes_share_one_pull() {
    let (Some(registry), home) = (Registry::start(), Home::new()) else { return };
    let layer = registry.push_busybox("app", &mark("shared"));
    let image = Pulled(format!("{}/app:1", registry.address()));
    let output = thrice(home.marker_of(&image.0), true);
    assert_eq!(
        ["rightsize: pulled", "marker: shared"].map(|it| output.matches(it).count()),
        [1, 6]
    );
    assert_eq!(registry.log().matches(&format!("\"GET /v2/app/blobs/{layer} ")).count(), 1);
}

#[test]
fn a_throttled_pull_is_tried_again_after_growing_pauses() {
    let (Some(registry), home) = (Registry::start(), Home::new()) else { return };
    registry.push_busybox("app", &mark("patient"));
    let throttles = Arc::new(AtomicBool::new(true));
    let front = unreliable(&registry, {
        let throttles = Arc::clone(&throttles);
        move |request| {
            (request.contains("/manifests/") && throttles.load(SeqCst)).then_some(Fault::Throttle)
        }
    });
    let image = Pulled(format!("{front}/app:1"));
    let mut child = home.marker_of(&image.0).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    for pause in ["trying again in 1s", "trying again in 2s"] {
        assert!(lines.any(|line| line.ends_with(pause)), "it never said `{pause}`");
    }
    throttles.store(false, SeqCst);
    assert_mentions(said(child.wait_with_output().unwrap(), true), ["marker: patient"]);
}

#[test]
fn those_who_wait_for_a_pull_share_its_failure() {
    let (Some(registry), home) = (Registry::start(), Home::new()) else { return };
    let front =
        unreliable(&registry, |request| request.contains("/manifests/").then_some(Fault::Throttle));
    let output = thrice(home.marker_of(&format!("{front}/app:1")), false);
    let counts = ["trying again", "or set `RIGHTSIZE_MIRROR`"].map(|it| output.matches(it).count());
    assert_eq!(counts, [4, 3], "{output}");
}

#[test]
fn a_cut_download_is_tried_again() {
    let (Some(registry), home) = (Registry::start(), Home::new()) else { return };
    let (layer, has_cut) =
        (registry.push_busybox("app", &mark("whole")), Arc::new(AtomicBool::new(false)));
    let front = unreliable(&registry, {
        let has_cut = Arc::clone(&has_cut);
        move |request| {
            (request.starts_with("GET") && request.contains(&layer) && !has_cut.swap(true, SeqCst))
                .then_some(Fault::Cut)
        }
    });
    let image = Pulled(format!("{front}/app:1"));
    assert_mentions(home.marker_of(&image.0).succeeds(), ["marker: whole"]);
    assert!(has_cut.load(SeqCst));
}

#[test]
fn an_unknown_image_fails_at_once() {
    let (Some(registry), home) = (Registry::start(), Home::new()) else { return };
    let output = home.marker_of(&format!("{}/timeout:1", registry.address())).fails();
    assert_mentions(&output, ["hint: check the name and the tag"]);
    assert_omits(&output, ["trying again"]);
}

#[test]
fn the_policy_decides_whether_a_moved_tag_is_followed() {
    let (Some(registry), home) = (Registry::start(), Home::new()) else { return };
    let first = registry.push_index("app", &[(ARCH, &mark("first"))]);
    let image = Pulled(format!("{}/app:1", registry.address()));
    let _superseded = Pulled(format!("{}@{first}", image.0));
    let run = |policy| {
        let mut run = home.marker_of(&image.0);
        run.env("RIGHTSIZE_PULL", policy);
        run
    };
    assert_mentions(run("never").fails(), ["the pull policy is `never`", "hint: "]);
    assert_mentions(run("missing").succeeds(), ["marker: first"]);
    registry.push_busybox("app", &mark("second"));
    for policy in ["", "never"] {
        assert_mentions(run(policy).succeeds(), ["marker: first"]);
    }
    let output = run("never").env("ALWAYS_PULL", "1").succeeds();
    assert_eq!(
        ["rightsize: pulled", "marker: second"].map(|it| output.matches(it).count()),
        [1, 2]
    );
}

#[test]
fn a_digest_decides_what_runs() {
    let (Some(registry), home) = (Registry::start(), Home::new()) else { return };
    let digest = registry.push_index("app", &[(ARCH, &mark("pinned"))]);
    registry.push_busybox("app", &mark("moved"));
    let tagged = Pulled(format!("{}/app:1", registry.address()));
    let pinned = Pulled(format!("{}/app@{digest}", registry.address()));
    assert_mentions(home.marker_of(&tagged.0).succeeds(), ["marker: moved"]);
    for name in [&format!("{}@{digest}", tagged.0), &pinned.0] {
        assert_mentions(home.marker_of(name).succeeds(), ["marker: pinned"]);
    }
}
