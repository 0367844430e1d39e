//! The Kubernetes driver: each container is a pod, in one namespace.
//!
//! The API can neither copy files nor send signals, so each pod has a [`sidecar`] that does. What
//! must be in place before the first instruction is put there while a [`gate`](pod::gate)
//! holds the pod back.
//! Everything is owned by a [`lease`](cluster::lease), and ports are forwarded by a
//! [`relay`](network::relay).

mod cluster;
mod exec;
mod image;
mod logs;
mod network;
mod pod;

use std::collections::HashMap;
use std::fs::File;
use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;

use self::cluster::api::Api;
pub(crate) use self::cluster::connection::connect;
use self::cluster::lease::Leases;
use self::cluster::settings::Settings;
use self::exec::{files, launch};
use self::network::relay::Relay;
use self::network::sockets::Sockets;
use self::pod::lifecycle::Draft;
use self::pod::sidecar;
use self::pod::status::Pod;
use crate::{
    Backend, Capabilities, Captured, Chunks, ContainerSpec, ExecSpec, Exit, ImageInfo, Labels,
    LogRange, PullProgress, Reference, Result, Signal, Socket, State,
};

pub(crate) struct Kubernetes {
    api: Api,
    settings: Settings,
    endpoint: String,
    architecture: String,
    leases: Leases,
    relay: Relay,
    sockets: Sockets,
    /// The containers that are created and not yet started, by name.
    drafts: Mutex<HashMap<String, Draft>>,
}

#[async_trait]
impl Backend for Kubernetes {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            anonymous_volumes: true,
            extra_networks: true,
            // The first process of a pod whose containers share their processes.
            init: true,
            memory_limit: true,
            ..Capabilities::default()
        }
    }

    fn endpoint(&self) -> Option<String> {
        Some(self.endpoint.clone())
    }

    fn details(&self) -> Vec<String> {
        let registry = self.settings.registry.as_deref().unwrap_or("none");
        vec![
            format!("server and namespace: {}", self.endpoint),
            format!("registry for images made from files: {registry}"),
        ]
    }

    async fn architecture(&self) -> Result<String> {
        Ok(self.architecture.clone())
    }

    async fn find_image(&self, image: &Reference) -> Result<Option<ImageInfo>> {
        self.image_info(image).await
    }

    /// A node pulls what its pods need.
    async fn pull_image(
        &self,
        _: &Reference,
        _: &(dyn Fn(PullProgress) + Send + Sync),
    ) -> Result<()> {
        Ok(())
    }

    async fn load_images(&self, archive: File) -> Result<()> {
        self.push(archive).await
    }

    /// Other machines may be using it, so it is left to the registry's own retention.
    async fn remove_image(&self, _: &Reference) -> Result<()> {
        Ok(())
    }

    async fn create_network(&self, name: &str, labels: &Labels) -> Result<()> {
        self.ensure_network(name, labels).await
    }

    async fn remove_network(&self, name: &str) -> Result<bool> {
        self.delete_network(name).await
    }

    async fn create(&self, spec: &ContainerSpec) -> Result<()> {
        self.draft(spec).await
    }

    async fn start(&self, spec: &ContainerSpec) -> Result<()> {
        self.launch(spec).await
    }

    async fn adopt(&self, spec: &ContainerSpec) -> Result<()> {
        for name in spec.networks().map(|(network, _)| network).chain([&*spec.name]) {
            self.leases.join(name).await?;
        }
        self.relay.publish(spec).await
    }

    async fn state(&self, name: &str) -> Result<Option<State>> {
        self.container_state(name).await
    }

    async fn wait(&self, name: &str) -> Result<Exit> {
        self.api.exit(name).await
    }

    async fn socket(&self, name: &str, guest_port: u16) -> Result<Socket> {
        Ok(self.sockets.look_up(&self.api, name, guest_port).await)
    }

    fn readiness_hint(&self, spec: &ContainerSpec) -> Option<String> {
        self.sockets.obstacle(&spec.name)
    }

    async fn post_mortem(&self, name: &str) -> Option<String> {
        let pod = self.api.pod(name).await.ok().filter(Pod::was_killed)?;
        self.api.events(&pod).await
    }

    async fn signal(&self, name: &str, signal: Signal) -> Result<()> {
        self.api.running_pod(name).await?;
        self.api.check(sidecar::signal(name, signal)).await.map(drop)
    }

    async fn remove(&self, name: &str) -> Result<bool> {
        self.remove_container(name).await
    }

    async fn logs(&self, name: &str, range: LogRange) -> Result<Chunks> {
        self.api.pod(name).await?;
        logs::stream(&self.api, name, range).await
    }

    async fn exec(&self, name: &str, spec: &ExecSpec, output: &mut Captured) -> Result<i32> {
        launch::run(&self.api, name, spec, output).await
    }

    async fn copy_in(&self, name: &str, archive: File) -> Result<()> {
        if let Some(draft) = lock(&self.drafts).get_mut(name) {
            draft.archives.push(archive);
            return Ok(());
        }
        files::upload(&self.api, name, archive).await
    }

    async fn copy_out(&self, name: &str, guest_path: &str) -> Result<File> {
        files::download(&self.api, name, guest_path).await
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
