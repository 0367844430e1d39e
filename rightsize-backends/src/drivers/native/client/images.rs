use std::pin::pin;

use tokio::sync::watch;

use super::Native;
use crate::drivers::native::pull::pull;
use crate::drivers::native::store::{Image, Store};
use crate::{Failure, FailureKind, ImageInfo, PullProgress, Reference, Result};

pub(super) fn stored(store: &Store, name: &str) -> Result<Image> {
    let absent = || Failure::new(FailureKind::NotFound, format!("there is no image `{name}`"));
    store.find(name).ok_or_else(absent)
}

impl Native {
    pub(super) async fn image_info(&self, reference: &Reference) -> Result<Option<ImageInfo>> {
        let image = self.store.find(&reference.to_string());
        #[cfg(feature = "docker")]
        let image = self.follow_engine(reference, image).await?;
        Ok(image.map(Image::info))
    }

    pub(super) async fn pull(
        &self,
        image: &Reference,
        report: &(dyn Fn(PullProgress) + Send + Sync),
    ) -> Result<()> {
        let (image, (progress, mut updates)) =
            (image.clone(), watch::channel(PullProgress::default()));
        let mut pulling = pin!(self.with_store(move |store| {
            pull(store, &image, &progress).and_then(|()| store.collect())
        }));
        loop {
            tokio::select! {
                biased;
                Ok(()) = updates.changed() => report(*updates.borrow_and_update()),
                result = &mut pulling => return result,
            }
        }
    }

    pub(super) async fn untag(&self, name: String) -> Result<()> {
        self.with_store(move |store| store.untag(&name).and_then(|()| store.collect())).await
    }
}
