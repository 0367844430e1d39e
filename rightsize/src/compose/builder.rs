//! What a user says of a stack.

use std::collections::BTreeMap;
use std::fmt::{self, Debug};
use std::path::Path;

use super::reader::{Project, Selection, Sources};
use super::translate::Plan;
use super::{Compose, startup};
use crate::{ContainerBuilder, Result};

/// A stack that has yet to start. [`Compose::builder`] gives one.
///
/// It needs the feature `compose`.
#[derive(Clone)]
#[must_use = "nothing runs until `start` is awaited, or a fixture starts it"]
pub struct ComposeBuilder {
    sources: Sources,
    only: Option<Vec<String>>,
    /// By service, the settings that go on top of the file's.
    pub(super) changes: BTreeMap<String, ContainerBuilder>,
    pub(super) keeps_host_ports: bool,
}

impl Compose {
    /// Describes the stack of a Compose file, or of the folder that holds one.
    ///
    /// A file is read alone, as with `docker compose -f`. In a folder, `compose.yaml` or another default
    /// name is read together with its override file.
    ///
    /// Under cargo, a relative path starts at the package.
    ///
    /// Files are read as Docker Compose 5.5 reads them: override files, anchors, `extends`,
    /// `include`, `!reset` and `!override`, profiles, variables and `.env`, and `COMPOSE_FILE`,
    /// `COMPOSE_PROFILES` and `COMPOSE_PROJECT_NAME`. A variable that is not set counts as empty,
    /// with a note on stderr. A mistake is reported with its file, line and key, and without the
    /// values of variables. Only a failure of the start itself names the image, user or program
    /// that it is about.
    #[doc(alias = "DockerCompose")]
    pub fn builder(path: impl AsRef<Path>) -> ComposeBuilder {
        let sources = Sources { paths: vec![path.as_ref().to_owned()], ..Sources::default() };
        ComposeBuilder { sources, only: None, changes: BTreeMap::new(), keeps_host_ports: false }
    }
}

impl ComposeBuilder {
    /// Merges a further file over those so far, as a further `-f` does.
    pub fn with_file(mut self, path: impl AsRef<Path>) -> Self {
        self.sources.paths.push(path.as_ref().to_owned());
        self
    }

    /// Turns a profile on, or all of them with `*`.
    pub fn with_profile(mut self, profile: impl AsRef<str>) -> Self {
        self.sources.profiles.push(profile.as_ref().to_owned());
        self
    }

    /// Sets a variable of the files. It wins over the environment and over `.env`.
    #[doc(alias = "with_env")]
    pub fn with_variable(mut self, name: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        self.sources.variables.insert(name.as_ref().to_owned(), value.as_ref().to_owned());
        self
    }

    /// Starts only these services, whatever their profiles, and those that they depend on.
    pub fn only_services(mut self, services: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let services = services.into_iter().map(|name| name.as_ref().to_owned());
        self.only.get_or_insert_default().extend(services);
        self
    }

    /// Changes a service. What `change` sets goes on top of what the file says, as on a module's defaults.
    ///
    /// A wait replaces the one for the service's ports, and adds to its health check.
    ///
    /// A server that tells its clients where to connect can be given its real host port here:
    ///
    /// ```
    /// let stack = rightsize::Compose::builder("compose.yaml").with_service("kafka", |kafka| {
    ///     kafka.without_env("KAFKA_ADVERTISED_LISTENERS").with_mapped_ports(|kafka, ports| {
    ///         let port = ports.tcp(9092).expect("the file publishes it");
    ///         kafka.with_env("KAFKA_ADVERTISED_LISTENERS", format!("PLAINTEXT://{}:{port}", ports.host()))
    ///     })
    /// });
    /// ```
    pub fn with_service(
        mut self,
        service: impl AsRef<str>,
        change: impl FnOnce(ContainerBuilder) -> ContainerBuilder,
    ) -> Self {
        let so_far = self.changes.remove(service.as_ref()).unwrap_or_default();
        self.changes.insert(service.as_ref().to_owned(), change(so_far));
        self
    }

    /// Publishes each port on the host port that the file names, which parallel stacks then cannot share.
    pub fn keep_host_ports(mut self) -> Self {
        self.keeps_host_ports = true;
        self
    }

    /// Starts the services as their dependencies allow, and returns once all are ready.
    ///
    /// If it fails or is cancelled, nothing is left behind.
    ///
    #[doc = include_str!("start.md")]
    #[doc(alias = "up")]
    pub async fn start(self) -> Result<Compose> {
        let project = self.read()?;
        project.warn_of_unset_variables();
        startup::start(self.plan(&project).await?).await
    }

    pub(super) fn read(&self) -> Result<Project> {
        let selection =
            self.only.as_deref().map_or(Selection::Enabled, Selection::WithDependencies);
        let project = Project::read(&self.sources, selection)?;
        match self.changes.keys().find(|name| !project.has_service(name)) {
            Some(unknown) => Err(project.no_such_service(unknown)),
            None => Ok(project),
        }
    }

    pub(super) async fn plan(&self, project: &Project) -> Result<Plan> {
        let (backend, can) = (crate::backend_name().await?, crate::capabilities().await?);
        Plan::of(project, self, (backend, can))
    }
}

/// Variables may be secrets, so only the files show.
impl Debug for ComposeBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("ComposeBuilder")
            .field("files", &self.sources.paths)
            .finish_non_exhaustive()
    }
}
