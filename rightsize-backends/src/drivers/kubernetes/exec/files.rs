//! Copies into and out of a running container, with the sidecar's `tar`.

use std::fs::File;
use std::io::Seek;

use crate::drivers::kubernetes::cluster::api::Api;
use crate::drivers::kubernetes::pod::sidecar;
use crate::{Result, host};

pub(crate) async fn upload(api: &Api, name: &str, archive: File) -> Result<()> {
    let tar = sidecar::as_root(&api.running_pod(name).await?, &["tar", "-x", "-C", "/"]);
    api.check(tar.input_file(archive)).await.map(drop)
}

pub(crate) async fn download(api: &Api, name: &str, guest_path: &str) -> Result<File> {
    let (parent, last) = guest_path.rsplit_once('/').expect("a guest path is absolute");
    let tar = ["tar", "-c", "-C", &format!("{parent}/"), "--", last];
    let tar = sidecar::as_root(&api.running_pod(name).await?, &tar);
    let mut archive = host::scratch_file()?;
    api.check(tar.output_file(archive.try_clone()?)).await?;
    archive.rewind()?;
    Ok(archive)
}
