//! A container's files, captured to start others from.

mod archive;
mod record;
mod registry;

use std::sync::Arc;
use std::time::SystemTime;

use self::record::Record;
use crate::cleanup::{Kind, Ledger};
use crate::container::Instance;
use crate::context::{Connection, context};
use crate::host::{self, runtime};
use crate::spec::{CheckpointImage, Source, Spec};
use crate::{Container, Image, Result};

/// A container's files, including its image's volumes, but not its memory, mounts or tmpfs.
///
/// [`Container::builder_from`] restores it. A named one lasts until it is removed, and an unnamed
/// one goes with the test process.
///
/// ```no_run
/// use rightsize::Checkpoint;
/// use rightsize::modules::Postgres;
///
/// # async fn example() -> rightsize::Result<()> {
/// let checkpoint = match Checkpoint::find("orders").await? {
///     Some(checkpoint) => checkpoint,
///     None => {
///         let postgres = Postgres::builder().with_init_path("orders.sql").start().await?;
///         postgres.checkpoint_named("orders").await?
///     }
/// };
/// let postgres = Postgres::builder_from(&checkpoint).start().await?;
/// # Ok(()) }
/// ```
///
/// Start-time copies are in it, and shared volumes are not. The container is frozen for the
/// capture, and calls on it wait meanwhile. The files are as after a kill, so a server must have
/// written what you want to keep. Only the backend that captured it can restore it: on another it
/// is [`Error::CheckpointMismatch`](crate::Error::CheckpointMismatch).
///
/// On microsandbox, the first checkpoint of an image also copies that image to
/// `rightsize/checkpoint-base`. It fails if the image's name has gone, or moved to another image,
/// since the container started. `rightsize prune` removes the copies that none needs. The other
/// rightsize libraries keep msb snapshots instead, which this one cannot restore.
#[derive(Clone)]
pub struct Checkpoint(Record);

impl Container {
    /// Captures the container's files for as long as this process lasts. It goes on running.
    pub async fn checkpoint(&self) -> Result<Checkpoint> {
        capture(self.instance(), None).await
    }

    /// Captures the container's files under a name, which later runs can [find](Checkpoint::find).
    ///
    /// A name has up to 41 lowercase letters, digits and hyphens, and starts with no hyphen. An
    /// earlier checkpoint of that name is replaced, but only if this one succeeds.
    pub async fn checkpoint_named(&self, name: impl AsRef<str>) -> Result<Checkpoint> {
        capture(self.instance(), Some(registry::checked(name.as_ref())?)).await
    }
}

async fn capture(instance: &Arc<Instance>, name: Option<String>) -> Result<Checkpoint> {
    let (instance, connection) = (Arc::clone(instance), instance.connection);
    instance.ensure_not_shared("checkpoint")?;
    connection.require(connection.backend.capabilities().checkpoint, "checkpoints")?;
    instance.ensure_running().await?;
    let ends_with_process = name.is_none();
    runtime::run_to_completion(store(
        connection,
        Record::of(&instance, name),
        async move |reference| {
            let _operation = instance.lifecycle.begin_operation().await;
            instance.ensure_present()?;
            instance.lifecycle.was_captured.store(true, std::sync::atomic::Ordering::Relaxed);
            let mut spec = instance.spec.clone();
            if ends_with_process {
                spec.labels.extend(context().labels(connection, &reference));
            }
            let captured = instance.backend().capture(&spec, &reference).await;
            captured.map_err(|failure| instance.backend_error("checkpoint", failure))
        },
    ))
    .await
}

/// Gives the record a reference, has `fill` put the files there, and registers it.
async fn store<F: Future<Output = Result<()>>>(
    connection: &'static Connection,
    mut record: Record,
    fill: impl FnOnce(String) -> F,
) -> Result<Checkpoint> {
    let suffix = record.name.clone().unwrap_or_else(|| host::random_hex(12));
    record.reference = connection.backend.checkpoint_reference(&suffix);
    let Some(name) = &record.name else {
        Ledger::of_process().add(connection, Kind::Checkpoint, &record.reference)?;
        return fill(record.reference.clone()).await.map(|()| Checkpoint(record));
    };
    let _lock = registry::lock(name).await?;
    fill(record.reference.clone()).await?;
    registry::write(name, &record)?;
    Ok(Checkpoint(record))
}

impl Checkpoint {
    /// Its name, if it has one.
    pub fn name(&self) -> Option<&str> {
        self.0.name.as_deref()
    }

    /// What its backend calls it.
    pub fn reference(&self) -> &str {
        &self.0.reference
    }

    /// The backend that captured it, which alone can restore it.
    pub fn backend(&self) -> &str {
        &self.0.backend
    }

    /// When it was captured, if its record says so readably.
    pub fn created(&self) -> Option<SystemTime> {
        humantime::parse_rfc3339(&self.0.created_iso).ok()
    }

    /// Gives a spec those of this checkpoint's settings that it leaves open.
    pub(crate) fn fill_in(&self, spec: &mut Spec) {
        self.0.spec.apply_to(spec);
    }

    pub(crate) fn forget_variable(&mut self, name: &str) {
        self.0.spec.env.remove(name);
    }

    pub(crate) fn as_image(&self) -> Image {
        Image(Source::Checkpoint(self.image()))
    }

    fn image(&self) -> CheckpointImage {
        CheckpointImage {
            reference: self.0.reference.clone(),
            backend: self.0.backend.clone(),
            healthcheck: self.0.spec.healthcheck.clone(),
        }
    }
}

/// Its settings may hold secrets, so they do not show.
impl std::fmt::Debug for Checkpoint {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Checkpoint").field(&self.reference()).finish()
    }
}
