//! Gives each backend the images that the tests use. One that is there already is never replaced.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use rightsize_backends::{Backend, Reference};

use crate::backends::Usable;
use crate::shell;

/// Images, and the script in `tests/images` that builds stand-ins for them.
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
        "quay.io/minio/minio:RELEASE.2025-01-20T14-49-07Z",
        "rabbitmq:4.2-management-alpine",
        "valkey/valkey:9.0-alpine",
    ],
};

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Source {
    #[default]
    StandIn,
    Official,
}

pub(crate) async fn provide(backends: &[Usable], set: &Set, source: Source) -> Result<()> {
    for written in set.images {
        let image: Reference = written.parse()?;
        let mut is_in_docker = false;
        for Usable { name, backend } in backends {
            if backend.find_image(&image).await?.is_none() {
                // The other backends take what Docker has before they ask a registry.
                let provided = if source == Source::Official || is_in_docker {
                    eprintln!("fetching {written} for {name}");
                    backend.pull_image(&image, &|_| ()).await.map_err(Into::into)
                } else {
                    eprintln!("loading a stand-in for {written} into {name}");
                    load_stand_in(&**backend, set, written).await
                };
                provided.with_context(|| format!("cannot give {name} `{written}`"))?;
            }
            is_in_docker |= *name == "docker";
        }
    }
    Ok(())
}

async fn load_stand_in(backend: &dyn Backend, set: &Set, image: &str) -> Result<()> {
    Ok(backend.load_images(File::open(archive(&stand_ins(set)?, image))?).await?)
}

fn archive(dir: &Path, image: &str) -> PathBuf {
    dir.join(image.rsplit(['/', ':']).nth(1).expect("each image has a tag")).with_extension("tar")
}

/// The directory of the stand-ins' archives, which are built if one of this set is missing.
pub(crate) fn stand_ins(set: &Set) -> Result<PathBuf> {
    let dir = shell::target_dir().join("stand-ins");
    if set.images.iter().any(|image| !archive(&dir, image).exists()) {
        let script = shell::workspace_root().join("tests/images").join(set.script);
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
