//! What the backend itself says, since a handle's word that it has removed something is no proof.

use rightsize_backends::{Backend, ContainerSpec, Failure, State};

use super::{BUSYBOX, Outcome, eventually};
use crate::cleanup;
use crate::host::runtime;

async fn ask<T, F>(call: impl FnOnce(&'static dyn Backend, String) -> F, about: &str) -> Outcome<T>
where
    T: Send + 'static,
    F: Future<Output = Result<T, Failure>> + Send + 'static,
{
    let backend = &*cleanup::connect().await?.backend;
    Ok(runtime::run_to_completion(call(backend, about.to_owned())).await?)
}

/// Connects now, so that the first sweep is not mistaken for a later call's work.
pub(in crate::contract) async fn connect() -> Outcome {
    Ok(cleanup::connect().await.map(drop)?)
}

pub(in crate::contract) async fn architecture() -> Outcome<String> {
    ask(|backend, _| backend.architecture(), "").await
}

async fn state(container: &str) -> Outcome<Option<State>> {
    ask(async |backend, name| backend.state(&name).await, container).await
}

pub(in crate::contract) async fn exists(container: &str) -> Outcome<bool> {
    Ok(state(container).await?.is_some())
}

pub(in crate::contract) async fn is_running(container: &str) -> Outcome<bool> {
    Ok(state(container).await? == Some(State::Running))
}

/// Tells whether the container existed.
pub(in crate::contract) async fn remove(container: &str) -> Outcome<bool> {
    ask(async |backend, name| backend.remove(&name).await, container).await
}

pub(in crate::contract) async fn assert_gone(container: &str) -> Outcome {
    assert!(!exists(container).await?, "container `{container}` still exists");
    Ok(())
}

pub(in crate::contract) async fn await_gone(container: &str) -> Outcome {
    eventually(&format!("`{container}` is gone"), async || Ok(!exists(container).await?)).await
}

/// Only removal tells whether a network exists.
pub(in crate::contract) async fn assert_network_gone(network: &str) -> Outcome {
    let existed = ask(async |backend, name| backend.remove_network(&name).await, network).await?;
    assert!(!existed, "network `{network}` still exists");
    Ok(())
}

/// Only removal tells whether a volume exists.
pub(in crate::contract) async fn assert_volume_gone(volume: &str) -> Outcome {
    let existed = ask(async |backend, name| backend.remove_volume(&name).await, volume).await?;
    assert!(!existed, "volume `{volume}` still exists");
    Ok(())
}

pub(in crate::contract) async fn has_checkpoint(reference: &str) -> Outcome<bool> {
    ask(async |backend, reference| backend.has_checkpoint(&reference).await, reference).await
}

pub(in crate::contract) async fn remove_checkpoint(reference: &str) -> Outcome {
    ask(async |backend, reference| backend.remove_checkpoint(&reference).await, reference).await
}

/// Creates a container as another tool would: under its own name, and on no ledger.
pub(in crate::contract) async fn create_foreign(name: &str) -> Outcome<Removal> {
    let removal = Removal(name.to_owned());
    let mut spec = ContainerSpec::default();
    (spec.image, spec.command) = (BUSYBOX.to_owned(), Some(vec!["true".to_owned()]));
    let create = async |backend: &'static dyn Backend, name| {
        let mut spec = spec;
        spec.name = name;
        backend.create(&spec).await
    };
    ask(create, name).await.map(|()| removal)
}

/// The name of a container that nothing else would remove. It goes on drop.
pub(in crate::contract) struct Removal(pub String);

impl Drop for Removal {
    fn drop(&mut self) {
        let name = self.0.clone();
        runtime::block_until_done(async move { remove(&name).await });
    }
}
