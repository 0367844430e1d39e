//! Pulls images by the OCI distribution protocol. All of it blocks.

use std::io::{Read, Write};
use std::sync::Mutex;
use std::{panic, thread};

use serde::Deserialize;
use tokio::sync::watch;

use super::context::Context;
use super::store::{Image, Origin, Store, digest_hex};
use super::tree::Slice;
use crate::api::platform::oci_architecture;
use crate::oci::registry::{Access, Session};
use crate::{Failure, FailureKind, PullProgress, Reference, Result, host};

const PARALLEL_DOWNLOADS: usize = 3;
const LARGEST_DOCUMENT: u64 = 4 << 20;

/// An image's manifest, or an index of them.
#[derive(Deserialize)]
struct Manifest {
    manifests: Option<Vec<Descriptor>>,
    config: Option<Descriptor>,
    #[serde(default)]
    layers: Vec<Descriptor>,
}

#[derive(Deserialize)]
struct Descriptor {
    digest: String,
    size: u64,
    platform: Option<Platform>,
}

#[derive(Deserialize)]
struct Platform {
    os: String,
    architecture: String,
}

pub(super) fn pull(
    store: &Store,
    name: &Reference,
    progress: &watch::Sender<PullProgress>,
) -> Result<()> {
    let session = Session::open(name, Access::Pull)?;
    let mut manifest = fetch_manifest(&session, name.version())?;
    if let Some(index) = manifest.manifests {
        manifest = fetch_manifest(&session, &for_this_platform(name, &index)?.digest)?;
    }
    let config = manifest.config.filter(|config| config.size <= LARGEST_DOCUMENT);
    let config = config.ok_or_else(|| Failure::other(format!("`{name}` is not an OCI image")))?;
    let mut configuration = Vec::new();
    download(&session, &config, |_| {})?.read_to_end(&mut configuration)?;
    let image = Image::parse(&configuration, manifest.layers.len(), Origin::Registry)?.named(name);

    let lease = store.lease()?;
    let layers = image.layers.iter().zip(&manifest.layers);
    let missing: Vec<_> = layers.filter(|(id, _)| !store.layer(id).exists()).collect();
    let total = missing.iter().fold(0, |total, (_, layer)| layer.size.saturating_add(total));
    progress.send_replace(PullProgress { done: 0, total });
    in_parallel(missing, |(id, layer)| {
        store.ensure_layer(id, Origin::Registry, &lease, || {
            let advance = |bytes| progress.send_modify(|progress| progress.done += bytes);
            download(&session, layer, advance)
        })
    })?;
    store.tag(&image, &lease)
}

/// `version` is a tag, or a digest that the manifest must have.
fn fetch_manifest(session: &Session, version: &str) -> Result<Manifest> {
    let expected = version.contains(':').then(|| digest_hex(version)).transpose()?;
    let mut content = Vec::new();
    let body = session.get(&format!("manifests/{version}"), LARGEST_DOCUMENT)?;
    body.take(LARGEST_DOCUMENT).read_to_end(&mut content).map_err(interrupted)?;
    if expected.is_some_and(|expected| host::sha256(&content) != expected) {
        return Err(mismatch(version));
    }
    serde_json::from_slice(&content).cannot("read the image's manifest")
}

fn for_this_platform<'a>(name: &Reference, index: &'a [Descriptor]) -> Result<&'a Descriptor> {
    let ours = format!("linux/{}", oci_architecture(std::env::consts::ARCH));
    let platform = |image: &Descriptor| {
        image.platform.as_ref().map(|platform| format!("{}/{}", platform.os, platform.architecture))
    };
    let found = index.iter().find(|image| platform(image).is_none_or(|platform| platform == ours));
    // A version without a colon would be taken for a tag.
    found.filter(|image| digest_hex(&image.digest).is_ok()).ok_or_else(|| {
        let others = index.iter().filter_map(platform).collect::<Vec<_>>().join(", ");
        Failure::other(format!("`{name}` has no image for {ours}, only for {others}"))
    })
}

fn download(session: &Session, blob: &Descriptor, advance: impl Fn(u64)) -> Result<Slice> {
    let expected = digest_hex(&blob.digest)?;
    let mut body = session.get(&format!("blobs/{}", blob.digest), blob.size)?.take(blob.size);
    let (mut to, mut buffer) = (host::scratch_file()?, vec![0; 1 << 18]);
    while let read @ 1.. = body.read(&mut buffer).map_err(interrupted)? {
        to.write_all(&buffer[..read]).cannot("store a download")?;
        advance(read as u64);
    }
    if body.limit() > 0 {
        return Err(interrupted("it ended early"));
    }
    let content = Slice::whole(to)?;
    if host::bulk::sha256(content.clone())? == expected {
        Ok(content)
    } else {
        Err(mismatch(&blob.digest))
    }
}

/// Starts nothing new after a failure.
fn in_parallel<T: Send>(items: Vec<T>, work: impl Fn(T) -> Result<()> + Sync) -> Result<()> {
    let queue = Mutex::new(items);
    let queue = || queue.lock().expect("nothing panics while holding it");
    let worker = || {
        let mut items = std::iter::from_fn(|| queue().pop());
        items.try_for_each(&work).inspect_err(|_| queue().clear())
    };
    thread::scope(|scope| {
        let workers: [_; PARALLEL_DOWNLOADS] = std::array::from_fn(|_| scope.spawn(worker));
        let mut outcomes = workers.into_iter().map(|worker| worker.join());
        outcomes.try_for_each(|outcome| outcome.unwrap_or_else(|panic| panic::resume_unwind(panic)))
    })
}

fn interrupted(reason: impl std::fmt::Display) -> Failure {
    Failure::new(FailureKind::Transient, format!("the download was interrupted: {reason}"))
}

fn mismatch(digest: &str) -> Failure {
    Failure::other(format!("what the registry sent for `{digest}` does not match that digest"))
}
