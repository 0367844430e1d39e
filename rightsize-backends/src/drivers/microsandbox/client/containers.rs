use std::fs::File;
use std::os::fd::BorrowedFd;

use serde::de::DeserializeOwned;

use super::Microsandbox;
use crate::drivers::microsandbox::checkpoint;
use crate::drivers::microsandbox::image::Image;
use crate::drivers::microsandbox::msb::Msb;
use crate::drivers::microsandbox::supervisor::{self, Plan, Request};
use crate::host::delete_tree;
use crate::host::supervised::calls::{self, Found};
use crate::host::supervised::context::Context;
use crate::{ContainerSpec, Failure, FailureKind, Result};

/// Only starts the supervisor. The machine, which binds the host's ports, boots at the first start.
pub(super) fn create(msb: &Msb, spec: ContainerSpec) -> Result<()> {
    let (home, name) = (&msb.home, &spec.name);
    let absent =
        |what| Failure::new(FailureKind::NotFound, format!("there is no {what} `{}`", spec.image));
    let (mut image, restored) = if spec.restores {
        if spec.tmpfs_root_mb.is_some() {
            return Err(Failure::unsupported("restoring a checkpoint into a tmpfs root"));
        }
        let file = File::open(home.checkpoint(&spec.image)?).map_err(|_| absent("checkpoint"))?;
        (checkpoint::image(&file)?, Some(file))
    } else {
        (Image::find(home, &spec.image.parse()?).ok_or_else(|| absent("image"))?, None)
    };
    image.config.apply(&spec);

    let directory = home.container(name)?;
    if home.sandbox(name).exists() {
        return Err(Failure::new(
            FailureKind::AlreadyExists,
            format!("msb has a sandbox `{name}`"),
        ));
    }
    calls::claim(&directory, name)?;
    let plan = Plan { msb: msb.clone(), spec, image, directory };
    let unpacked = restored.map_or(Ok(()), |file| checkpoint::unpack(&file, &plan.directory));
    unpacked.and_then(|()| supervisor::launch(&plan)).inspect_err(|_| {
        let _ = delete_tree(&plan.directory);
    })
}

impl Microsandbox {
    /// Asks a container's supervisor.
    pub(super) async fn call<T: DeserializeOwned>(
        &self,
        name: &str,
        request: Request,
        files: &[BorrowedFd<'_>],
    ) -> Result<T> {
        calls::call(&self.home.container(name)?, &request, files).await
    }

    pub(super) async fn remove_container(&self, name: &str) -> Result<bool> {
        let (directory, name) = (self.home.container(name)?, name.to_owned());
        match calls::remove(&directory, &Request::Remove).await? {
            Found::Supervised => Ok(true),
            Found::Nothing if !self.home.sandbox(&name).exists() => Ok(false),
            // A machine without a directory is that of another rightsize library.
            Found::Nothing | Found::Remains => {
                self.with_msb(move |msb| {
                    msb.remove_sandbox(&name)?;
                    delete_tree(&directory).map(|()| true).cannot("delete the container's files")
                })
                .await
            }
        }
    }
}
