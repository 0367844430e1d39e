//! One service of a Compose file, as the settings of any builder.

use std::path::{Path, PathBuf};

use super::reader::{Project, Selection, Sources};
use super::translate;
use crate::{ContainerBuilder, Module, Result};

impl<M: Module> ContainerBuilder<M> {
    /// Takes the image, variables, command, user, files and limits of a service of a Compose file. `path`
    /// is as for [`Compose::builder`](crate::Compose::builder). It needs the feature `compose`.
    ///
    /// The service's place in its stack is left out: its ports, names, labels, networks, volumes,
    /// dependencies, health check and restart policy. What it binds is copied in. What is set on this builder wins, before this call or after it.
    ///
    /// ```
    /// let postgres = rightsize::modules::Postgres::builder().with_compose_service("compose.yaml", "db");
    /// ```
    pub fn with_compose_service(self, path: impl AsRef<Path>, service: impl AsRef<str>) -> Self {
        let (path, service) = (path.as_ref().to_owned(), service.as_ref().to_owned());
        match settings(path.clone(), &service) {
            Ok(settings) => self.with_defaults(settings),
            // Only the start can fail, and it meets the same error.
            Err(_) => self
                .with_adjustment(move |it| Ok(it.with_defaults(settings(path.clone(), &service)?))),
        }
    }
}

fn settings(path: PathBuf, name: &str) -> Result<ContainerBuilder> {
    let project = Project::read(
        &Sources { paths: vec![path], ..Sources::default() },
        Selection::Alone(name),
    )?;
    let service = project.get("services", name).ok_or_else(|| project.no_such_service(name))?;
    project.warn_of_unset_variables();
    translate::alone(&project, service)
}
