//! A checkpoint is its container's image with one more layer.
//!
//! Such a layer has a random id, which saves hashing it. An export is a tar file of `image.json`
//! and of `ID.tar` for each layer, so it restores on a machine that lacks the image.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::archive::Members;
use super::{Image, Lease, Origin, Store, digest_hex};
use crate::drivers::native::context::Context;
use crate::drivers::native::tree::{Dialect, Packer, Slice};
use crate::{Failure, Result, host};

const MANIFEST: &str = "image.json";
const LARGEST_MANIFEST: u64 = 16 << 20;
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    architecture: String,
    image: Image,
}

impl Store {
    pub(crate) fn add_checkpoint(
        &self,
        name: &str,
        mut image: Image,
        changes: File,
        lease: &Lease,
    ) -> Result<()> {
        image.id = self.add_unhashed(&Slice::whole(changes)?, lease)?;
        image.layers.push(image.id.clone());
        self.tag(&Image { origin: Origin::Checkpoint, ..image.named(name) }, lease)
    }

    pub(crate) fn export_checkpoint(&self, image: Image, _lease: &Lease) -> Result<File> {
        let mut artifact = host::scratch_file()?;
        let mut packer = Packer::new(artifact.try_clone()?, Dialect::Files);
        for id in &image.layers {
            packer.add_slice(Path::new(&format!("{id}.tar")), &self.pack(self.layer(id))?)?;
        }
        let manifest =
            Manifest { format: FORMAT, architecture: std::env::consts::ARCH.into(), image };
        let mut file = host::scratch_file()?;
        file.write_all(&serde_json::to_vec(&manifest).map_err(io::Error::from)?)?;
        packer.add_slice(Path::new(MANIFEST), &Slice::whole(file)?)?;
        packer.finish()?;
        artifact.rewind()?;
        Ok(artifact)
    }

    pub(crate) fn import_checkpoint(&self, artifact: File, name: &str) -> Result<()> {
        let members = Members::of(&Slice::whole(artifact)?)?;
        let mut manifest = Vec::new();
        members.get(MANIFEST)?.take(LARGEST_MANIFEST).read_to_end(&mut manifest)?;
        let Manifest { format, architecture, mut image } =
            serde_json::from_slice(&manifest).cannot("read the checkpoint's description")?;
        if format != FORMAT {
            return Err(Failure::other(format!(
                "the checkpoint has format {format}, not {FORMAT}"
            ))
            .with_hint("import it with the release of rightsize that exported it"));
        }
        if architecture != std::env::consts::ARCH {
            return Err(Failure::other(format!("the checkpoint was taken on {architecture}")));
        }
        let lease = self.lease()?;
        for id in &mut image.layers {
            // Packed again, a layer no longer has its digest, so it cannot be stored under that.
            if digest_hex(&format!("sha256:{id}")).is_err() || !self.layer(id).exists() {
                *id = self.add_unhashed(&members.get(&format!("{id}.tar"))?, &lease)?;
            }
        }
        self.tag(&Image { origin: Origin::Checkpoint, ..image.named(name) }, &lease)
    }

    fn add_unhashed(&self, tar: &Slice, lease: &Lease) -> Result<String> {
        let id = format!("local-{}", host::random_hex(16));
        self.unpack(&id, tar, lease, || Ok(())).map(|()| id)
    }
}
