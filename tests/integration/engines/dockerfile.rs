//! Images from a Dockerfile, on the backend under test.

use std::fs::{self, File};
use std::process::Command;
use std::time::SystemTime;

use anyhow::Result;
use rightsize::{Container, Files, Image};

use super::runs::mark;
use super::support::{Expect, Home, Pulled, can_build, context, output_in, write};
use crate::support::{
    BUSYBOX, Registry, assert_mentions, assert_omits, backend, has_program, not_applicable, unique,
};

fn from_busybox(rest: &str) -> String {
    format!("FROM {BUSYBOX}\n{rest}")
}

#[test]
fn arguments_a_target_and_a_dockerfile_outside_the_context_apply() -> Result<()> {
    if !can_build() {
        return Ok(());
    }
    let dockerfile = "\u{feff}ARG BASE\r\nFROM $BASE AS Wanted\r\nARG WORDS\r\nCOPY . /c\r\n\
                      RUN printf %s \"$WORDS\" >/words\r\nFROM wanted\r\nRUN false\r\n";
    let root = context("outside", &[("api.Dockerfile", dockerfile), ("app/file", "")]);
    let words = "a b&c=d \"é\" $HOME %20\n";
    let image = Image::from_dockerfile(root.join("app"))
        .with_dockerfile(root.join("api.Dockerfile"))
        .with_build_arg("BASE", BUSYBOX)
        .with_build_arg("WORDS", words)
        .with_target("Wanted");
    assert_eq!(output_in(image, "cat /words; ls -A /c")?, format!("{words}file\n"));
    Ok(())
}

#[test]
fn another_dockerfile_is_too_late_with_the_mapped_ports() {
    if !can_build() {
        return;
    }
    let built = |who| Image::from_dockerfile_text(from_busybox(&format!("ENV WHO={who}")));
    let builder = Container::builder(built("outer"))
        .with_mapped_ports(move |builder, _| builder.with_image(built("inner")));
    let error = rightsize::block_on(builder.start()).unwrap_err();
    assert_mentions(&error.to_string(), &["outside `with_mapped_ports`"]);
}

#[test]
fn a_dockerfile_may_be_text_and_use_what_only_buildkit_knows() -> Result<()> {
    if can_build() {
        let steps =
            "COPY --chmod=751 in/given /\nRUN --mount=type=tmpfs,target=/t touch /t/gone /ran";
        let image = Image::from_dockerfile_text(from_busybox(steps))
            .with_context_files(Files::from_bytes("bytes\n"), "./in/given");
        assert_eq!(
            output_in(image, "stat -c %a /given; cat /given /ran; ls /t 2>/dev/null")?,
            "751\nbytes\n"
        );
    }
    Ok(())
}

#[test]
fn a_dockerfile_gives_the_same_however_it_was_saved_and_gets_the_users_proxies() {
    if !can_build() {
        return;
    }
    let (home, word) = (Home::new(), unique("proxy"));
    let proxies = format!(r#"{{"default": {{"httpProxy": "http://{word}:1", "noProxy": "a,b"}}}}"#);
    home.write(".docker/config.json", format!("\u{feff}{{\"proxies\": {proxies}}}\r\n"));
    // The proxies are no part of what a build is known by.
    let dockerfile = format!(
        "\u{feff}from {BUSYBOX}\r\n\r\nrun \\\r\n  echo $http_proxy $NO_PROXY {word} >/tmp/marker\r\n"
    );
    let root = context("saved", &[("dockerfile", &dockerfile)]);
    let output = home.marker_of(root.to_str().unwrap()).succeeds();
    assert_mentions(output, [format!("marker: http://{word}:1 a,b {word}\n")]);
}

#[test]
fn a_here_document_may_have_crlf_and_a_large_context() -> Result<()> {
    if !can_build() || !has_program("docker") {
        return Ok(());
    }
    let steps = "COPY large /\r\nRUN <<EOF\r\nwc -c </large >/size\r\nEOF\r\n";
    let image = Image::from_dockerfile_text(from_busybox(steps))
        .with_context_files(Files::from_bytes(vec![1; 9_000_000]), "large");
    let version = Command::new("docker").args(["version", "-f{{.Server.Version}}"]).succeeds();
    match output_in(image, "cat /size") {
        Err(error) if version.starts_with("20.") => assert_mentions(error, ["need Docker 23"]),
        size => assert_eq!(size?, "9000000\n"),
    }
    Ok(())
}

#[test]
fn it_is_built_again_only_when_what_goes_into_it_changes() {
    if !can_build() {
        return;
    }
    let (dockerfile, first, second) = (from_busybox("COPY marker /tmp/"), unique("a"), unique("b"));
    let files = [("Dockerfile", &*dockerfile), (".dockerignore", "ignored"), ("marker", &first)];
    let (home, root) = (Home::new(), context("unchanged", &files));
    let run = || home.marker_of(root.to_str().unwrap());
    let builds = |expected: &str| {
        let output = run().succeeds();
        assert_mentions(&output, [&format!("marker: {expected}")]);
        output.matches("rightsize: built").count()
    };
    let hash = || Container::builder(Image::from_dockerfile(&root)).reuse_hash().unwrap();
    let (modified, before) = (root.join("marker").metadata().unwrap().modified().unwrap(), hash());
    let touch = |time| File::open(root.join("marker")).unwrap().set_modified(time).unwrap();
    assert_eq!(builds(&first), 1);

    write(&root, "ignored/file", "new");
    touch(SystemTime::UNIX_EPOCH);
    assert_eq!((builds(&first), hash()), (0, before.clone()));

    write(&root, "marker", &second);
    touch(modified);
    assert_eq!(builds(&second), 1);
    assert_ne!(hash(), before);

    write(&root, "marker", &first);
    assert_eq!(builds(&first), 1, "the first image should have gone when the second came");
}

#[test]
fn a_new_base_gives_a_new_image() {
    let (Some(registry), home) = (Registry::start().filter(|_| can_build()), Home::new()) else {
        return;
    };
    let base = Pulled(format!("{}/base:1", registry.address()));
    let root = context("rebased", &[("Dockerfile", &format!("FROM {}\nENV BUILT=yes", base.0))]);
    for word in ["first", "second"] {
        registry.push_busybox("base", &mark(word));
        let output =
            home.marker_of(root.to_str().unwrap()).env("RIGHTSIZE_PULL", "always").succeeds();
        assert_mentions(output, [&format!("marker: {word}")]);
    }
}

#[test]
fn without_the_cache_every_step_runs_once_in_a_run() -> Result<()> {
    if can_build() {
        let image =
            Image::from_dockerfile_text(from_busybox("RUN cat /proc/sys/kernel/random/uuid >/id"));
        let id = |image: &Image| output_in(image.clone(), "cat /id");
        let (cached, fresh) = (id(&image)?, image.with_no_cache());
        assert_ne!(id(&fresh)?, cached);
        assert_eq!(id(&fresh)?, id(&fresh)?);
    }
    Ok(())
}

#[test]
fn a_failed_build_shows_its_failing_steps_output() {
    for flag in ["", "--mount=type=tmpfs,target=/t"].into_iter().filter(|_| can_build()) {
        let steps = format!(
            "RUN echo $((1000+1))\nRUN {flag} echo $((2000+2)); echo $((3000+3)) >&2; exit 7"
        );
        let error = output_in(Image::from_dockerfile_text(from_busybox(&steps)), "").unwrap_err();
        assert_mentions(&error, ["cannot build", "exit 7", "\n  2002", "\n  3003"]);
        assert_omits(&error, ["1001", "\x1b"]);
    }
}

#[test]
fn mistakes_are_named() {
    if !can_build() {
        return;
    }
    let dockerfile = format!("FROM {BUSYBOX} AS only");
    let root = context(
        "mistakes",
        &[("Dockerfile", &dockerfile), ("empty/.keep", ""), ("bad/.dockerignore", "a[")],
    );
    fs::create_dir(root.join("huge")).unwrap();
    File::create(root.join("huge/sparse")).unwrap().set_len(5 << 30).unwrap();
    let within = |directory| {
        Image::from_dockerfile(root.join(directory)).with_dockerfile(root.join("Dockerfile"))
    };
    for (image, complaint) in [
        (Image::from_dockerfile(root.join("Dockerfile")), "is not a directory"),
        (Image::from_dockerfile(root.join("empty")), "cannot read the Dockerfile"),
        (within("empty").with_target("other"), "no stage `other`\nhint: choose one of `only`"),
        (within("bad"), "`a[` in"),
        (within("huge"), "more than 4 GiB"),
        (Image::from_dockerfile_text("# nothing"), "has no `FROM`"),
        (Image::from_dockerfile_text(from_busybox("FROB x")), "FROB"),
        (Image::from_dockerfile_text(from_busybox("COPY absent /")), "absent"),
        (
            Image::from(BUSYBOX).with_build_arg("A", "1"),
            "`with_build_arg` is for an image that is built",
        ),
    ] {
        assert_mentions(output_in(image, "").unwrap_err(), [complaint]);
    }
    fs::remove_dir_all(root).unwrap();
}

#[test]
fn a_backend_that_cannot_build_says_what_it_needs() {
    if backend() == "docker" {
        not_applicable("this backend builds");
    } else {
        let (home, root) =
            (Home::new(), context("no-builder", &[("Dockerfile", &from_busybox(""))]));
        let mut run = home.marker_of(root.to_str().unwrap());
        let output = run.env("DOCKER_HOST", home.path("absent")).fails();
        assert_mentions(output, ["does not support Dockerfiles", "hint: start Docker or Podman"]);
    }
}
