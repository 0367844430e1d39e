use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::fd::{AsFd, AsRawFd};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags};

use super::{Microsandbox, images};
use crate::drivers::microsandbox::checkpoint;
use crate::drivers::microsandbox::image::Image;
use crate::drivers::microsandbox::msb::{Home, Msb};
use crate::drivers::microsandbox::supervisor::Request;
use crate::host::supervised::context::Context;
use crate::oci::file_archive::Packer;
use crate::oci::image_archive;
use crate::{ContainerSpec, Failure, Result, host};

/// The members of an exported checkpoint.
const CHECKPOINT: &str = "checkpoint.tar";
const IMAGE: &str = "image.tar";

impl Microsandbox {
    pub(super) async fn capture_disk(&self, spec: &ContainerSpec, path: PathBuf) -> Result<()> {
        if spec.tmpfs_root_mb.is_some() {
            return Err(Failure::unsupported("checkpoints of a tmpfs root")
                .with_hint("leave out `with_tmpfs_root_mb`"));
        }
        let image: Image = self.call(&spec.name, Request::Settings, &[]).await?;
        self.with_msb(move |msb| keep_base(msb, &image, || save_unchanged(msb, &image))).await?;
        let file = begin(&path)?;
        self.call::<()>(&spec.name, Request::Capture, &[file.as_fd()]).await?;
        publish(&file, &path).cannot("store the checkpoint")
    }
}

pub(super) fn export(msb: &Msb, mut checkpoint: File) -> Result<File> {
    let image = images::save(msb, &checkpoint::image(&checkpoint)?.name)?;
    checkpoint.rewind()?;
    let mut artifact = Packer::new()?;
    for (name, file) in [(CHECKPOINT, checkpoint), (IMAGE, image)] {
        artifact.file(name, 0o600, file.metadata()?.len(), file)?;
    }
    Ok(artifact.finish()?)
}

pub(super) fn import(msb: &Msb, artifact: &File, path: &Path) -> Result<()> {
    let extract = |name, mut to: File| {
        checkpoint::member(artifact, name, |mut member| io::copy(&mut member, &mut to)).map(|_| to)
    };
    let file = extract(CHECKPOINT, begin(path)?)?;
    keep_base(msb, &checkpoint::image(&file)?, || extract(IMAGE, host::scratch_file()?))?;
    publish(&file, path).cannot("store the checkpoint")
}

/// The names of the images that checkpoints need.
pub(super) fn bases_in_use(home: &Home) -> Vec<String> {
    let base =
        |file: fs::DirEntry| Some(checkpoint::image(&File::open(file.path()).ok()?).ok()?.name);
    fs::read_dir(home.records("checkpoints"))
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(base)
        .collect()
}

/// Gives the image the name by which checkpoints keep it. msb names only an archive's images.
fn keep_base(msb: &Msb, image: &Image, archive: impl FnOnce() -> Result<File>) -> Result<()> {
    let base = checkpoint::base_of(image)?;
    if Image::find(&msb.home, &base).is_some() {
        return Ok(());
    }
    images::load(msb, image_archive::retag(&archive()?, &base.to_string())?)
}

fn save_unchanged(msb: &Msb, image: &Image) -> Result<File> {
    if Image::find(&msb.home, &image.name.parse()?).is_none_or(|now| now.id != image.id) {
        let message = format!("`{}` is no longer the image that it started from", image.name);
        return Err(Failure::other(message).with_hint("start the container anew"));
    }
    images::save(msb, &image.name)
}

/// A file that is to become `path`. It has no name yet, so a kill leaves nothing behind.
fn begin(path: &Path) -> Result<File> {
    let (flags, mode) = (OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC, Mode::RUSR | Mode::WUSR);
    rustix::fs::open(host::create_parent(path)?, flags, mode)
        .map(File::from)
        .cannot("store the checkpoint")
}

/// Replaces what is at `path` in one step.
fn publish(file: &File, path: &Path) -> io::Result<()> {
    let unnamed = format!("/proc/self/fd/{}", file.as_raw_fd());
    let link =
        |name: &Path| Ok(rustix::fs::linkat(CWD, &unnamed, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
    let parent = host::create_parent(path)?;
    Ok(host::unfinished::prepare(parent).make_in(parent, link)?.persist(path)?)
}
