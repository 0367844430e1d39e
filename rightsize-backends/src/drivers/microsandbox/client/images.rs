use std::fs::File;
use std::io::{self, BufReader, Seek};
use std::os::unix::fs::FileExt;
use std::process::Stdio;

use flate2::bufread::MultiGzDecoder;
use serde::Deserialize;

use super::{Microsandbox, checkpoints};
use crate::drivers::microsandbox::image::Image;
use crate::drivers::microsandbox::msb::{Msb, blames_the_image};
use crate::host::supervised::context::Context;
use crate::host::{self, http};
use crate::{ContainerSpec, Failure, ImageInfo, Reference, Result};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Insistence {
    UnlessInUse,
    Always,
}

/// A line of `msb image list`.
#[derive(Deserialize)]
struct Listed {
    /// As it was written, so one image may be listed in short and in full.
    reference: String,
    size_bytes: Option<u64>,
}

impl Microsandbox {
    pub(super) async fn image_info(&self, name: &Reference) -> Result<Option<ImageInfo>> {
        #[cfg(feature = "docker")]
        self.follow_engine(name).await?;
        Ok(Image::find(&self.home, name).map(|image| ImageInfo {
            id: format!("sha256:{}", image.id),
            healthcheck: image.config.healthcheck(),
            platform: None,
            env: image.config.env,
            command: image.config.cmd,
            ports: image.config.exposed_ports.into_keys().collect(),
        }))
    }

    pub(super) async fn untag(&self, name: Reference, insistence: Insistence) -> Result<()> {
        if !self.home.metadata(&name).exists() {
            return Ok(());
        }
        self.with_msb(move |msb| {
            let mut spellings = list(msb)?.into_iter().filter(|(listed, _)| *listed == name);
            spellings.try_for_each(|(_, listed)| remove(msb, &listed, insistence))
        })
        .await
    }

    /// rightsize then fetches the image anew. That of a checkpoint has nowhere to come from.
    pub(super) async fn drop_damaged_image(
        &self,
        spec: &ContainerSpec,
        failure: &Failure,
    ) -> Result<()> {
        if spec.restores || !blames_the_image(&failure.message) {
            return Ok(());
        }
        self.untag(spec.image.parse()?, Insistence::Always).await
    }

    pub(super) async fn prune(&self) -> Result<u64> {
        if !self.msb.initialized() {
            return Ok(0);
        }
        self.with_msb(|msb| {
            let needed = checkpoints::bases_in_use(&msb.home);
            let unneeded = list(msb)?
                .into_iter()
                .filter(|(name, _)| is_ours(name) && !needed.contains(&name.to_string()));
            let removed =
                unneeded.filter(|(_, it)| remove(msb, it, Insistence::UnlessInUse).is_ok());
            Ok(removed.filter_map(|(_, listed)| listed.size_bytes).sum())
        })
        .await
    }
}

/// Whether rightsize has made this image for itself.
pub(super) fn is_ours(name: &Reference) -> bool {
    name.registry() == "docker.io" && name.repository().starts_with("rightsize/")
}

pub(super) fn pull(msb: &Msb, name: &Reference) -> Result<()> {
    let mut arguments =
        vec!["pull".to_owned(), "--quiet".to_owned(), "--force".to_owned(), name.to_string()];
    // As for Docker, only a registry on this machine may go without TLS.
    if http::is_loopback(&format!("http://{}/", name.registry())) {
        arguments.push("--insecure".to_owned());
    }
    msb.run(&arguments).map(drop)
}

pub(super) fn load(msb: &Msb, mut archive: File) -> Result<()> {
    let mut magic = [0; 2];
    if archive.read_exact_at(&mut magic, 0).is_ok() && magic == [0x1f, 0x8b] {
        let mut plain = host::scratch_file()?;
        io::copy(&mut MultiGzDecoder::new(BufReader::new(archive)), &mut plain)
            .cannot("decompress the archive")?;
        archive = plain;
    }
    msb.run_with(&["load", "--quiet"], archive.into(), Stdio::null()).map(drop)
}

pub(super) fn save(msb: &Msb, name: &str) -> Result<File> {
    let mut archive = host::scratch_file()?;
    msb.run_with(&["save", "--quiet", name], Stdio::null(), archive.try_clone()?.into())?;
    archive.rewind()?;
    Ok(archive)
}

fn list(msb: &Msb) -> Result<Vec<(Reference, Listed)>> {
    let listed: Vec<Listed> =
        serde_json::from_slice(&msb.run(&["image", "list", "--format=json"])?)
            .cannot("read msb's list of images")?;
    Ok(listed.into_iter().filter_map(|it| Some((it.reference.parse().ok()?, it))).collect())
}

fn remove(msb: &Msb, image: &Listed, insistence: Insistence) -> Result<()> {
    let force: &[_] = if insistence == Insistence::Always { &["--force"] } else { &[] };
    msb.run(&[&["image", "remove", &image.reference], force].concat()).map(drop)
}
