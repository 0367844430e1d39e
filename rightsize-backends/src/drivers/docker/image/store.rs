use std::fs::File;

use bollard::models::ContainerCreateBody;
use bollard::query_parameters::{
    CreateContainerOptionsBuilder, ImportImageOptions, RemoveImageOptionsBuilder,
};
use futures_util::TryStreamExt;

use super::checkpoints;
use crate::drivers::docker::Docker;
use crate::drivers::docker::container::files;
use crate::drivers::docker::engine::descriptions::words;
use crate::drivers::docker::errors::found;
use crate::{ImageInfo, Platform, Reference, Result};

impl Docker {
    pub(crate) async fn image_info(&self, reference: &str) -> Result<Option<ImageInfo>> {
        // Podman files a loaded `redis:7` under `localhost/`, and finds it by the short name alone.
        let name = reference.parse().map_or(reference.to_owned(), |it: Reference| it.familiar());
        let name = if reference.starts_with("sha256:") { reference } else { &name };
        let Some(image) = found(self.transport.image(name).await)? else { return Ok(None) };
        // The containerd store keeps a name even if it has none of its platforms.
        if image.os.is_empty() && image.architecture.is_empty() {
            return Ok(None);
        }
        let mut healthcheck = words(&image.config["Healthcheck"]["Test"]);
        if healthcheck.is_empty() && self.is_podman {
            healthcheck = self.podman_healthcheck(&image.id).await?;
        }
        let platform = Some(Platform::new(&image.architecture, image.variant.as_deref()));
        Ok(Some(ImageInfo {
            id: image.id,
            healthcheck,
            platform,
            env: words(&image.config["Env"]),
            command: words(&image.config["Cmd"]),
            ports: image.config["ExposedPorts"]
                .as_object()
                .into_iter()
                .flat_map(|it| it.keys().cloned())
                .collect(),
        }))
    }

    pub(crate) async fn image_info_for(
        &self,
        image: &Reference,
        platform: &Platform,
    ) -> Result<Option<ImageInfo>> {
        let Some(mut info) = self.image_info(&image.to_string()).await? else { return Ok(None) };
        let is_another = info.platform.as_ref().is_some_and(|it| !platform.accepts(it));
        if is_another && self.stores_in_containerd().await? && self.holds(image, platform).await {
            info.platform = Some(platform.clone());
        }
        Ok(Some(info))
    }

    /// Before API 1.49 no call says. But a container with no command is refused for that only once
    /// its image has been found.
    async fn holds(&self, image: &Reference, platform: &Platform) -> bool {
        let options = CreateContainerOptionsBuilder::new().platform(&platform.to_string()).build();
        let (image, entrypoint) = (Some(image.to_string()), Some(vec![String::new()]));
        let body = ContainerCreateBody { image, entrypoint, ..Default::default() };
        match self.api.create_container(Some(options), body).await {
            Ok(container) => self.remove_container(&container.id).await.is_ok(),
            Err(refusal) => refusal.to_string().to_lowercase().contains("no command specified"),
        }
    }

    /// The configuration of an image, and the directories of its layers, lowest first, if they are
    /// on this machine and hold just what its archives do.
    #[cfg(all(feature = "native", target_os = "linux"))]
    pub(crate) async fn unpacked_image(
        &self,
        id: &str,
    ) -> Option<(Vec<u8>, Vec<std::path::PathBuf>)> {
        // Otherwise they may hold redirects, which only a mount can read.
        let is_plain = self.has_storage_trait("Native Overlay Diff", "true").await.ok()?
            || self.info().await.ok()?.driver == "fuse-overlayfs";
        if !(is_plain && self.locality.shares_files) {
            return None;
        }
        let image: serde_json::Value =
            self.transport.read(&format!("/images/{id}/json")).await.ok()?;
        let directories = &image["GraphDriver"]["Data"];
        let lower = directories["LowerDir"].as_str().unwrap_or_default();
        let layers = lower.rsplit(':').chain([directories["UpperDir"].as_str()?]);
        let configuration = serde_json::json!({
            "os": image["Os"],
            "architecture": image["Architecture"],
            "config": image["Config"],
            "rootfs": { "diff_ids": image["RootFS"]["Layers"] },
        });
        let layers = layers.filter(|path| !path.is_empty()).map(std::path::PathBuf::from).collect();
        Some((configuration.to_string().into_bytes(), layers))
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
        for image in self.transport.images(&[]).await? {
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
