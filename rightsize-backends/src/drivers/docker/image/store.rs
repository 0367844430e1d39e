use std::fs::File;

use bollard::query_parameters::{ImportImageOptions, ListImagesOptions, RemoveImageOptionsBuilder};
use futures_util::TryStreamExt;

use super::checkpoints;
use crate::drivers::docker::Docker;
use crate::drivers::docker::container::files;
use crate::drivers::docker::errors::found;
use crate::{ImageInfo, Platform, Reference, Result};

impl Docker {
    pub(crate) async fn image_info(&self, reference: &str) -> Result<Option<ImageInfo>> {
        // Podman files a loaded `redis:7` under `localhost/`, and finds it by the short name alone.
        let name = reference.parse().map_or(reference.to_owned(), |it: Reference| it.familiar());
        let name = if reference.starts_with("sha256:") { reference } else { &name };
        let Some(image) = found(self.api.inspect_image(name).await)? else { return Ok(None) };
        let id = image.id.unwrap_or_default();
        let healthcheck = match image.config.and_then(|config| config.healthcheck?.test) {
            None if self.is_podman => self.podman_healthcheck(&id).await?,
            test => test.unwrap_or_default(),
        };
        let platform = image.architecture.map(|it| Platform::new(&it, image.variant.as_deref()));
        Ok(Some(ImageInfo { id, healthcheck, platform }))
    }

    pub(crate) async fn load(&self, archive: File) -> Result<()> {
        let options = ImportImageOptions { quiet: true, ..Default::default() };
        let events =
            self.api.import_image(options, bollard::body_try_stream(files::read(archive)), None);
        Ok(events.try_for_each(async |_| Ok(())).await?)
    }

    pub(crate) async fn save_image(&self, reference: &str) -> Result<File> {
        files::receive(self.api.export_image(reference)).await
    }

    /// Without `force`, the engine refuses while a container uses the image.
    pub(crate) async fn untag(&self, reference: &str, force: bool) -> Result<()> {
        let options = RemoveImageOptionsBuilder::new().force(force).build();
        found(self.api.remove_image(reference, Some(options), None).await).map(drop)
    }

    /// Pulled images are the engine's, and stay.
    pub(crate) async fn prune(&self) -> Result<u64> {
        let mut freed = 0;
        for image in self.api.list_images(None::<ListImagesOptions>).await? {
            let mut names: Vec<_> = image.repo_tags.iter().filter(|tag| is_made(tag)).collect();
            let is_nameless = image.repo_tags.iter().all(|tag| tag == "<none>:<none>");
            if is_nameless && image.labels.contains_key(checkpoints::LABEL) {
                names.push(&image.id);
            }
            if !names.is_empty() {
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

fn is_made(tag: &str) -> bool {
    let tag = tag.trim_start_matches("localhost/").trim_start_matches("docker.io/");
    ["rightsize/binary:", "rightsize/archive:", "rightsize/built:"]
        .iter()
        .any(|it| tag.starts_with(it))
}
