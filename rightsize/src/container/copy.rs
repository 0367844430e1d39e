//! Copies into and out of a running container.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use rightsize_backends::Captured;

use super::extract::{extract, link_target};
use super::{Container, Instance};
use crate::host::runtime;
use crate::spec::{guest_path, is_in_the_kernel};
use crate::{Error, Exec, Files, Result};

/// As many as Linux follows.
const LINK_LIMIT: usize = 40;

impl Container {
    /// Copies a file or directory of this machine to `guest_path`, creating its parents.
    pub async fn copy_file_to(
        &self,
        path: impl AsRef<Path>,
        guest_path: impl AsRef<str>,
    ) -> Result<()> {
        self.copy_to(Files::from_path(path), guest_path).await
    }

    /// Writes a file at `guest_path`, creating its parents.
    pub async fn copy_content_to(
        &self,
        content: impl Into<Vec<u8>>,
        guest_path: impl AsRef<str>,
    ) -> Result<()> {
        self.copy_to(Files::from_bytes(content), guest_path).await
    }

    /// Copies [`Files`] to `guest_path`, creating its parents.
    ///
    /// `/dev`, `/proc` and `/sys` are for [`exec`](Self::exec).
    pub async fn copy_to(&self, files: Files, guest_path: impl AsRef<str>) -> Result<()> {
        self.instance().ensure_running().await?;
        files.check(guest_path.as_ref())?;
        let guest_path = outside_the_kernel(guest_path.as_ref())?;
        runtime::run_to_completion(Arc::clone(self.instance()).copy_in(files, guest_path)).await
    }

    /// Copies a file or directory of the container to `path`, creating its parents.
    ///
    /// If `guest_path` is a link, what it leads to is copied. Nothing is written outside `path`,
    /// whatever the container holds.
    ///
    /// Devices and pipes are left out. A link with `..` in it below another link needs the image's
    /// `readlink`.
    pub async fn copy_file_from(
        &self,
        guest_path: impl AsRef<str>,
        path: impl AsRef<Path>,
    ) -> Result<()> {
        self.instance().ensure_running().await?;
        let (guest_path, path) =
            (outside_the_kernel(guest_path.as_ref())?, path.as_ref().to_owned());
        runtime::run_to_completion(Arc::clone(self.instance()).copy_out(guest_path, path)).await
    }
}

fn outside_the_kernel(path: &str) -> Result<String> {
    let path = guest_path(path)?;
    if is_in_the_kernel(&path) {
        let problem = format!("`{path}` is on one of the kernel's file systems");
        return Err(Error::invalid(problem, "read or write it with `exec`"));
    }
    Ok(path)
}

/// These run on the I/O runtime.
impl Instance {
    pub(crate) async fn copy_in(self: Arc<Self>, files: Files, guest_path: String) -> Result<()> {
        let verb = format!("copy to `{guest_path}` in");
        let archive = runtime::run_blocking(move || files.pack(&guest_path)).await?;
        self.backend()
            .copy_in(&self.spec.name, archive)
            .await
            .map_err(|it| self.backend_error(verb, it))
    }

    async fn copy_out(self: Arc<Self>, source: String, path: std::path::PathBuf) -> Result<()> {
        let (archive, source) = self.archive_of(source).await?;
        runtime::run_blocking(move || {
            let root = source.rsplit('/').next().unwrap_or_default();
            extract(archive, root, &path).map_err(Error::io("copy to", &path))
        })
        .await
    }

    /// Packs what `path` leads to, and gives that thing's own path.
    pub(crate) async fn archive_of(&self, mut path: String) -> Result<(File, String)> {
        for _ in 0..LINK_LIMIT {
            if path == "/" {
                return Err(Error::invalid("`/` cannot be copied", "name a directory below it"));
            }
            let failed = |failure| self.backend_error(format!("copy `{path}` from"), failure);
            let archive = self.backend().copy_out(&self.spec.name, &path).await.map_err(failed)?;
            path = match link_target(&archive).map_err(|error| failed(error.into()))? {
                None => return Ok((archive, path)),
                Some(target) if target.starts_with('/') => guest_path(&target)?,
                Some(target) if target.contains("..") => match self.real_path(&path).await {
                    Some(real) => guest_path(&real)?,
                    None => guest_path(&format!("{path}/../{target}"))?,
                },
                Some(target) => guest_path(&format!("{path}/../{target}"))?,
            };
        }
        Err(Error::invalid(format!("the links at `{path}` form a loop"), "copy another path"))
    }

    /// Where `..` leads depends on the links before it, which only the guest can follow cheaply.
    async fn real_path(&self, path: &str) -> Option<String> {
        let spec = Exec::new(["readlink", "-f", path]).with_user("0").validated().ok()?;
        let mut output = Captured::default();
        let code = self.backend().exec(&self.spec.name, &spec, &mut output).await.ok()?;
        let real = String::from_utf8(output.stdout).ok().filter(|_| code == 0)?;
        real.strip_suffix('\n').map(str::to_owned)
    }
}
