//! Gives each backend the images that the tests use. One that is there already is never replaced.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::backends::DOCKER;
use crate::shell;
use crate::workspace::Workspace;

/// Images, and the script in `tests/environment/images` that builds stand-ins for them.
pub(crate) struct Set {
    script: &'static str,
    images: &'static [&'static str],
}

pub(crate) const CORE: Set =
    Set { script: "build", images: &["busybox:1.36", "redis:7-alpine", "postgres:15-alpine"] };

pub(crate) const SERVICES: Set = Set {
    script: "build-services",
    images: &[
        "mariadb:11.8",
        "memcached:1.6-alpine",
        "mongo:8.0",
        "mysql:8.4",
        "nats:2.10-alpine",
        "pgsty/silo:RELEASE.2026-10-26T00-00-00Z",
        "postgres:18-alpine",
        "rabbitmq:4.2-management-alpine",
        "redis:8-alpine",
        "valkey/valkey:9.0-alpine",
    ],
};

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Source {
    #[default]
    StandIn,
    Official,
}

pub(crate) fn provide(
    workspace: &Workspace,
    backend: &str,
    set: &Set,
    source: Source,
) -> Result<()> {
    let missing = missing_from(workspace, backend, set)?;
    if missing.is_empty() {
        return Ok(());
    }
    // The other backends take what Docker has before they ask a registry.
    let not_in_docker = missing_from(workspace, DOCKER, set).unwrap_or(set.images.to_vec());
    for image in missing {
        let mut ask = workspace.ask(backend);
        if source == Source::Official || !not_in_docker.contains(&image) {
            eprintln!("fetching {image} for {backend}");
            ask.args(["pull", image]);
        } else {
            eprintln!("loading a stand-in for {image} into {backend}");
            ask.arg("load").arg(archive(&stand_ins(set)?, image));
        }
        shell::output(&mut ask)?;
    }
    Ok(())
}

fn missing_from(workspace: &Workspace, backend: &str, set: &Set) -> Result<Vec<&'static str>> {
    let present = shell::output(workspace.ask(backend).arg("images").args(set.images))?;
    Ok(set.images.iter().copied().filter(|&image| !present.lines().any(|it| it == image)).collect())
}

fn archive(dir: &Path, image: &str) -> PathBuf {
    let name = image.rsplit('/').next().unwrap_or(image);
    dir.join(name.replace(':', "-") + ".tar")
}

/// The directory of the stand-ins' archives, which are built if one of this set is missing.
pub(crate) fn stand_ins(set: &Set) -> Result<PathBuf> {
    let dir = shell::target_dir().join("stand-ins");
    if set.images.iter().any(|image| !archive(&dir, image).exists()) {
        let script = shell::environment("images").join(set.script);
        shell::run(Command::new("bash").arg(script).arg(&dir))?;
    }
    Ok(dir)
}

/// Each image's name to pull, or the path of its stand-in.
pub(crate) fn names_or_archives(set: &Set, source: Source) -> Result<Vec<String>> {
    if source == Source::Official {
        return Ok(set.images.iter().map(ToString::to_string).collect());
    }
    let dir = stand_ins(set)?;
    Ok(set.images.iter().map(|image| archive(&dir, image).display().to_string()).collect())
}
