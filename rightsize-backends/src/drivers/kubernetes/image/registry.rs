//! Nodes pull named images themselves. One that rightsize makes from a file reaches them through a
//! registry.

use std::fs::File;
use std::io::{BufReader, Read};
use std::sync::Arc;

use serde_json::Value;

use crate::drivers::kubernetes::Kubernetes;
use crate::drivers::kubernetes::cluster::settings::PREFIX;
use crate::drivers::kubernetes::pod::watch::Outage;
use crate::oci::image_archive;
use crate::oci::registry::{Access, Session};
use crate::{Failure, FailureKind, ImageInfo, Reference, Result, host};

const LARGEST_DOCUMENT: u64 = 4 << 20;

impl Kubernetes {
    /// The name by which a node pulls the image.
    pub(crate) fn address_of(&self, image: &Reference) -> Result<Reference> {
        Ok(self.home_of(image)?.unwrap_or_else(|| image.clone()))
    }

    pub(crate) async fn image_info(&self, image: &Reference) -> Result<Option<ImageInfo>> {
        let Some(home) = self.home_of(image)? else {
            return Ok(Some(ImageInfo { id: image.to_string(), ..ImageInfo::default() }));
        };
        match ask_registry(move || describe(&home)).await {
            Err(failure) if failure.kind == FailureKind::NotFound => Ok(None),
            info => info.map(Some),
        }
    }

    pub(crate) async fn push(&self, archive: File) -> Result<()> {
        let archive = Arc::new(archive);
        let source = Arc::clone(&archive);
        for (image, _) in host::blocking(move || image_archive::images(&source)).await? {
            for tag in image.repo_tags.iter().flatten() {
                let home = self.home_of(&tag.parse()?)?.ok_or_else(|| {
                    Failure::unsupported(format!("loading `{tag}` into the nodes"))
                        .with_hint("push it to its registry, or use `Image::from_archive`")
                })?;
                let (archive, image) = (Arc::clone(&archive), image.clone());
                let push = move || Session::open(&home, Access::Push)?.push(&archive, &image);
                ask_registry(push).await?;
            }
        }
        Ok(())
    }

    /// Where an image that rightsize has made is kept. `None` for any other.
    fn home_of(&self, image: &Reference) -> Result<Option<Reference>> {
        let kind = match (image.registry(), image.repository().split_once('/')) {
            ("docker.io", Some(("rightsize", kind))) => kind,
            _ => return Ok(None),
        };
        let registry = self.settings.registry.as_ref().ok_or_else(|| {
            Failure::other("the cluster's nodes can get this image only from a registry").with_hint(
                format!(
                    "set `{PREFIX}REGISTRY` to one that this machine can push to and the nodes can \
                     pull from, like `registry.example.com/team`"
                ),
            )
        })?;
        format!("{registry}/rightsize-{kind}:{}", image.version()).parse().map(Some)
    }
}

fn describe(image: &Reference) -> Result<ImageInfo> {
    // Some registries call a repository that does not exist yet forbidden, to those who only pull.
    let session = Session::open(image, Access::Push)?;
    let fetch = |path: String| {
        let body = session.get(&path, LARGEST_DOCUMENT)?.take(LARGEST_DOCUMENT);
        serde_json::from_reader::<_, Value>(BufReader::new(body)).map_err(Failure::other)
    };
    let manifest = fetch(format!("manifests/{}", image.version()))?;
    let id = manifest["config"]["digest"].as_str().unwrap_or_default().to_owned();
    let config = fetch(format!("blobs/{id}"))?["config"].take();
    let list = |value: &Value| serde_json::from_value(value.clone()).unwrap_or_default();
    Ok(ImageInfo {
        id,
        healthcheck: list(&config["Healthcheck"]["Test"]),
        platform: None,
        env: list(&config["Env"]),
        ports: config["ExposedPorts"]
            .as_object()
            .into_iter()
            .flat_map(|it| it.keys().cloned())
            .collect(),
        command: list(&config["Cmd"]),
    })
}

/// A registry may fail for a moment while another machine pushes the same image.
async fn ask_registry<T: Send + 'static>(
    call: impl FnOnce() -> Result<T> + Clone + Send + 'static,
) -> Result<T> {
    let hint = format!("check `{PREFIX}REGISTRY`, and log in there with `docker login`");
    let mut outage = Outage::default();
    loop {
        match host::blocking(call.clone()).await {
            Ok(answer) => return Ok(answer),
            Err(failure) => outage.endure(failure.with_hint(&hint)).await?,
        }
    }
}
