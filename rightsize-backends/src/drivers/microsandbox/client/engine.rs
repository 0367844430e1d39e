//! Takes images from the local Docker engine, where there is one.

use std::fs;

use tokio::sync::OnceCell;

use super::{Microsandbox, images};
use crate::drivers::docker::{self, Docker};
use crate::drivers::microsandbox::image::Image;
use crate::oci::image_archive;
use crate::{Reference, Result, host};

#[derive(Default)]
pub(super) struct Engine(OnceCell<Option<Docker>>);

impl Microsandbox {
    /// Loads the engine's image of this name, unless msb has the same or has one from elsewhere.
    pub(super) async fn follow_engine(&self, name: &Reference) -> Result<()> {
        // It holds the engine's id of the image that was taken, and then ours.
        let record = self.home.records("taken").join(host::sha256(name.to_string()));
        let taken = fs::read_to_string(&record).unwrap_or_default();
        let ours = Image::find(&self.home, name);
        let is_from_elsewhere = ours.as_ref().is_some_and(|ours| !taken.ends_with(&ours.id));
        // What rightsize builds for itself is quicker built again, and an archive has no digest.
        if is_from_elsewhere || images::is_ours(name) || name.digest().is_some() {
            return Ok(());
        }
        let connect = async || docker::connect().await.ok();
        let Some(engine) = self.engine.0.get_or_init(connect).await else { return Ok(()) };
        let theirs = match engine.image_info(&name.to_string()).await {
            Ok(Some(theirs)) if ours.is_none() || !taken.starts_with(&theirs.id) => theirs.id,
            _ => return Ok(()),
        };
        let (archive, name) = (engine.save_image(&theirs).await?, name.clone());
        self.with_msb(move |msb| {
            images::load(msb, image_archive::retag(&archive, &name.to_string())?)?;
            let ours = Image::find(&msb.home, &name).map(|image| image.id).unwrap_or_default();
            Ok(host::write_atomically(&record, format!("{theirs} {ours}").as_bytes())?)
        })
        .await
    }
}
