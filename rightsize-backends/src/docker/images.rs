use std::collections::HashMap;
use std::fs::File;

use bollard::query_parameters::{
    CreateImageOptionsBuilder, ImportImageOptions, ListImagesOptionsBuilder,
    RemoveImageOptionsBuilder,
};
use futures_util::TryStreamExt;

use super::errors::found;
use super::{Docker, checkpoints, files};
use crate::{ImageInfo, PullProgress, Reference, Result};

impl Docker {
    pub(crate) async fn image_info(&self, reference: &str) -> Result<Option<ImageInfo>> {
        Ok(found(self.api.inspect_image(reference).await)?.map(|image| ImageInfo {
            id: image.id.unwrap_or_default(),
            healthcheck: (image.config.and_then(|config| config.healthcheck?.test))
                .unwrap_or_default(),
        }))
    }

    pub(super) async fn pull(
        &self,
        image: &Reference,
        report: &(dyn Fn(PullProgress) + Send + Sync),
    ) -> Result<()> {
        let options = CreateImageOptionsBuilder::new()
            .from_image(&format!("{}/{}", image.registry(), image.repository()))
            .tag(image.version())
            .build();
        let mut events = self.api.create_image(Some(options), None, None);
        let mut layers: HashMap<String, PullProgress> = HashMap::new();
        while let Some(event) = events.try_next().await? {
            let layer = layers.entry(event.id.unwrap_or_default()).or_default();
            match (event.status.as_deref(), event.progress_detail) {
                (Some("Downloading"), Some(detail)) => {
                    layer.done = detail.current.unwrap_or_default().max(0) as u64;
                    layer.total = detail.total.unwrap_or_default().max(0) as u64;
                }
                (Some("Download complete"), _) => layer.done = layer.total,
                _ => {}
            }
            report(PullProgress {
                done: layers.values().map(|layer| layer.done).sum(),
                total: layers.values().map(|layer| layer.total).sum(),
            });
        }
        Ok(())
    }

    pub(super) async fn load(&self, archive: File) -> Result<()> {
        let options = ImportImageOptions { quiet: true, ..Default::default() };
        let events =
            self.api.import_image(options, bollard::body_try_stream(files::read(archive)), None);
        Ok(events.try_for_each(async |_| Ok(())).await?)
    }

    pub(crate) async fn save_image(&self, reference: &str) -> Result<File> {
        files::receive(self.api.export_image(reference)).await
    }

    /// Without `force`, the engine refuses while a container uses the image.
    pub(super) async fn untag(&self, reference: &str, force: bool) -> Result<()> {
        let options = RemoveImageOptionsBuilder::new().force(force).build();
        found(self.api.remove_image(reference, Some(options), None).await).map(drop)
    }

    /// Pulled images are the engine's, and stay.
    pub(super) async fn prune(&self) -> Result<u64> {
        let made = HashMap::from([("reference", vec!["rightsize/binary", "rightsize/archive"])]);
        let replaced =
            HashMap::from([("dangling", vec!["true"]), ("label", vec![checkpoints::LABEL])]);
        let mut freed = 0;
        for filters in [made, replaced] {
            let options = ListImagesOptionsBuilder::new().filters(&filters).build();
            for image in self.api.list_images(Some(options)).await? {
                let is_ours = |tag: &&String| tag.starts_with("rightsize/");
                let mut names: Vec<&String> = image.repo_tags.iter().filter(is_ours).collect();
                if names.is_empty() {
                    names.push(&image.id);
                }
                for name in names {
                    // One that is in use is refused, and stays.
                    let _ = self.untag(name, false).await;
                }
                if self.image_info(&image.id).await?.is_none() {
                    freed += image.size.max(0) as u64;
                }
            }
        }
        Ok(freed)
    }
}
