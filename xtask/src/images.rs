//! Gives each backend the images that the tests use. One that is there already is never replaced.

use std::fs::File;
use std::process::Command;

use anyhow::{Context, Result};
use rightsize_backends::{Backend, Reference};

use crate::backends::Usable;
use crate::shell;

const IMAGES: [(&str, &str); 3] =
    [("busybox", "1.36"), ("redis", "7-alpine"), ("postgres", "15-alpine")];

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Source {
    #[default]
    StandIn,
    Official,
}

pub(crate) async fn provide(backends: &[Usable], source: Source) -> Result<()> {
    for (repository, tag) in IMAGES {
        let image: Reference = format!("{repository}:{tag}").parse()?;
        let mut is_in_docker = false;
        for Usable { name, backend } in backends {
            if backend.find_image(&image).await?.is_none() {
                // The other backends take what Docker has before they ask a registry.
                let provided = if source == Source::Official || is_in_docker {
                    eprintln!("fetching {repository}:{tag} for {name}");
                    backend.pull_image(&image, &|_| ()).await.map_err(Into::into)
                } else {
                    eprintln!("loading a stand-in for {repository}:{tag} into {name}");
                    load_stand_in(&**backend, repository).await
                };
                provided.with_context(|| format!("cannot give {name} `{repository}:{tag}`"))?;
            }
            is_in_docker |= *name == "docker";
        }
    }
    Ok(())
}

async fn load_stand_in(backend: &dyn Backend, repository: &str) -> Result<()> {
    let dir = shell::target_dir().join("stand-ins");
    let archive = dir.join(repository).with_extension("tar");
    if !archive.exists() {
        let script = shell::workspace_root().join("tests/images/build");
        shell::run(Command::new("bash").arg(script).arg(&dir))?;
    }
    Ok(backend.load_images(File::open(archive)?).await?)
}
