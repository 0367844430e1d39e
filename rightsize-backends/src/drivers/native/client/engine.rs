//! Takes images from the local Docker engine, where there is one.

use std::sync::Arc;

use tokio::runtime::Handle;
use tokio::sync::OnceCell;

use super::Native;
use crate::drivers::docker::{self, Docker};
use crate::drivers::native::store::{Image, Origin};
use crate::{Reference, Result};

#[derive(Default)]
pub(super) struct Engine(OnceCell<Option<Arc<Docker>>>);

impl Native {
    /// Gives the engine's image of this name, unless `stored` came from elsewhere or is the same.
    pub(super) async fn follow_engine(
        &self,
        reference: &Reference,
        stored: Option<Image>,
    ) -> Result<Option<Image>> {
        // What rightsize builds for itself is quicker built again than copied.
        let is_built = reference.repository().starts_with("rightsize/");
        if is_built || stored.as_ref().is_some_and(|image| image.origin != Origin::Engine) {
            return Ok(stored);
        }
        let connect = async || docker::connect().await.ok().map(Into::into);
        let Some(engine) = self.engine.0.get_or_init(connect).await.clone() else {
            return Ok(stored);
        };
        let name = reference.to_string();
        let id = match engine.image_info(&name).await {
            Ok(Some(theirs)) if stored.as_ref().is_none_or(|ours| ours.id != theirs.id) => {
                theirs.id
            }
            _ => return Ok(stored),
        };
        let runtime = Handle::current();
        self.with_store(move |store| {
            let lease = store.lease()?;
            let alone = store.lock(&id, &lease)?;
            let image = match store.find_by_id(&id) {
                Some(image) => image,
                None => store.add_saved(runtime.block_on(engine.save_image(&id))?, &lease)?,
            };
            let image = Image { id, origin: Origin::Engine, ..image.named(name) };
            store.tag(&image, &lease)?;
            drop((alone, lease));
            store.collect().map(|()| Some(image))
        })
        .await
    }
}
