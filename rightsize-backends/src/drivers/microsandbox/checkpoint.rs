//! A checkpoint is a tar file: a snapshot of the disk that holds a container's changes, with its
//! start-time copies and a record of the image beneath.
//!
//! `msb restore` can give a machine neither a name server nor a proxy, so it could join no network.
//! A restored container is therefore created like any other, on a copy of that disk.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

use tar::{Archive, Builder, Entry, EntryType, Header};

use super::image::Image;
use crate::host::supervised::context::Context;
use crate::{Failure, Reference, Result};

const RECORD: &str = "image.json";
const COPIES: &str = "copies.tar";
const DISK: &str = "disk.ext4";
const LARGEST_RECORD: u64 = 16 << 20;

/// The repository in which checkpoints keep their images, whose own names may move or go.
pub(super) const BASES: &str = "rightsize/checkpoint-base";

pub(super) fn base_of(image: &Image) -> Result<Reference> {
    format!("{BASES}:{}", image.id).parse()
}

/// Where a restored container has its disk.
pub(super) fn disk(container: &Path) -> PathBuf {
    container.join(DISK)
}

/// Where a restored container has the files that were read-only copies in its source.
pub(super) fn copies(container: &Path) -> PathBuf {
    container.join(COPIES)
}

/// The disk's holes stay holes.
pub(super) fn write(to: File, image: &Image, mut copies: File, disk: &Path) -> io::Result<()> {
    let mut archive = Builder::new(BufWriter::with_capacity(1 << 18, to));
    let record = serde_json::to_vec(image)?;
    let mut header = Header::new_gnu();
    header.set_size(record.len() as u64);
    archive.append_data(&mut header, RECORD, &record[..])?;
    archive.append_file(COPIES, &mut copies)?;
    archive.append_path_with_name(disk, DISK)?;
    archive.into_inner()?.flush()
}

/// The image of a checkpoint, under the name that it is kept by, with its container's settings.
pub(super) fn image(checkpoint: &File) -> Result<Image> {
    let mut record = Vec::new();
    member(checkpoint, RECORD, |entry| entry.take(LARGEST_RECORD).read_to_end(&mut record))?;
    let image: Image = serde_json::from_slice(&record).cannot("read the checkpoint's record")?;
    Ok(Image { name: base_of(&image)?.to_string(), ..image })
}

pub(super) fn unpack(checkpoint: &File, container: &Path) -> Result<()> {
    [COPIES, DISK].into_iter().try_for_each(|name| {
        member(checkpoint, name, |mut entry| entry.unpack(container.join(name)).map(drop))
    })
}

/// Hands the member of this name to `take`. It must be a file, since a link could lead anywhere.
pub(super) fn member<T>(
    mut archive: &File,
    name: &str,
    take: impl FnOnce(Entry<'_, BufReader<&File>>) -> io::Result<T>,
) -> Result<T> {
    archive.rewind()?;
    let mut archive = Archive::new(BufReader::with_capacity(1 << 18, archive));
    let entry = archive.entries_with_seek()?.map_while(Result::ok).find(|entry| {
        matches!(entry.header().entry_type(), EntryType::Regular | EntryType::GNUSparse)
            && *entry.path_bytes() == *name.as_bytes()
    });
    let absent =
        || Failure::other(format!("this is no microsandbox checkpoint: it has no `{name}`"));
    take(entry.ok_or_else(absent)?).cannot(format_args!("read the checkpoint's `{name}`"))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{FileExt, MetadataExt};

    use super::*;

    fn image_with_id(id: &str) -> Image {
        Image { name: "theirs:1".to_owned(), id: id.to_owned(), config: Default::default() }
    }

    fn checkpoint(id: &str, disk: &Path) -> File {
        let (file, copies) = (tempfile::tempfile().unwrap(), tempfile::tempfile().unwrap());
        write(file.try_clone().unwrap(), &image_with_id(id), copies, disk).unwrap();
        file
    }

    #[test]
    fn a_disk_comes_back_with_its_holes() {
        let (source, container) =
            (tempfile::NamedTempFile::new().unwrap(), tempfile::tempdir().unwrap());
        source.as_file().set_len(1 << 30).unwrap();
        source.as_file().write_all_at(b"data", 1 << 29).unwrap();
        let checkpoint = checkpoint("abc", source.path());
        assert_eq!(image(&checkpoint).unwrap().name, "docker.io/rightsize/checkpoint-base:abc");

        unpack(&checkpoint, container.path()).unwrap();
        let (restored, mut data) = (File::open(disk(container.path())).unwrap(), [0; 4]);
        restored.read_exact_at(&mut data, 1 << 29).unwrap();
        let metadata = restored.metadata().unwrap();
        assert_eq!((&data, metadata.len()), (b"data", 1 << 30));
        assert!(metadata.blocks() < 1 << 13 && checkpoint.metadata().unwrap().len() < 1 << 22);
    }

    #[test]
    fn a_forged_one_leads_to_no_other_image_or_file() {
        let source = tempfile::NamedTempFile::new().unwrap();
        assert!(image(&checkpoint("a/../../redis:7", source.path())).is_err());

        let mut forged = Builder::new(tempfile::tempfile().unwrap());
        let mut link = Header::new_gnu();
        link.set_entry_type(EntryType::Symlink);
        link.set_size(0);
        forged.append_path_with_name(source.path(), COPIES).unwrap();
        forged.append_link(&mut link, DISK, source.path()).unwrap();
        let container = tempfile::tempdir().unwrap();
        assert!(unpack(&forged.into_inner().unwrap(), container.path()).is_err());
        assert!(!disk(container.path()).is_symlink());
    }
}
