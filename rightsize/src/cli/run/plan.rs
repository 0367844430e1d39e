//! What `rightsize run` has been asked for.

use std::ffi::OsString;
use std::num::NonZeroU16;
use std::path::PathBuf;

use super::servers::{Facts, Module};

#[derive(Debug, Default, PartialEq)]
pub(in crate::cli) struct Plan {
    /// Each with the image that replaces its module's.
    pub(super) servers: Vec<(Module, Option<String>)>,
    pub(super) ports: Vec<(Module, u16)>,
    /// For the SQL server, in order.
    pub(in crate::cli) scripts: Vec<Scripts>,
    /// The Compose file or folder, and the files to merge over it.
    pub(in crate::cli) compose_paths: Vec<PathBuf>,
    pub(in crate::cli) profiles: Vec<String>,
    /// Empty if the servers are only to be held.
    pub(in crate::cli) command: Vec<OsString>,
}

#[derive(Clone, Debug, PartialEq)]
pub(in crate::cli) enum Scripts {
    Sqlx(PathBuf),
    Diesel(PathBuf),
    Init(PathBuf),
}

impl Plan {
    pub(in crate::cli) fn add_server(
        &mut self,
        module: Module,
        image: Option<String>,
    ) -> Result<(), String> {
        let Facts { flag, variable, .. } = module.facts();
        match self.servers.iter().find(|(other, _)| other.facts().variable == variable) {
            Some((other, _)) if *other == module => Err(format!("`--{flag}` is given twice")),
            Some((other, _)) => Err(format!(
                "`--{}` and `--{flag}` would both set `{variable}`",
                other.facts().flag
            )),
            None if image.as_deref() == Some("") => Err(format!("`--{flag}=` names no image")),
            None => {
                self.servers.push((module, image));
                Ok(())
            }
        }
    }

    /// Takes `MODULE=PORT`.
    pub(in crate::cli) fn fix_port(&mut self, assignment: &str) -> Result<(), String> {
        let parsed = assignment.split_once('=').and_then(|(module, port)| {
            Some((Module::named(module.trim())?, port.trim().parse::<NonZeroU16>().ok()?.get()))
        });
        let (module, port) = parsed.ok_or_else(|| {
            format!("`--port` takes a module and a port, as in `--port postgres=5432`, not `{assignment}`")
        })?;
        if self.ports.iter().any(|&(other, other_port)| other == module || other_port == port) {
            return Err(format!("`--port {assignment}` names a module or a port twice"));
        }
        self.ports.push((module, port));
        Ok(())
    }

    pub(in crate::cli) fn checked(self) -> Result<Self, String> {
        if self.compose_paths.is_empty() && !self.profiles.is_empty() {
            return Err("`--profile` needs `--compose`".to_owned());
        }
        if self.compose_paths.is_empty() && self.servers.is_empty() {
            return Err("name a server for `run`, as in `--postgres`, or a file with `--compose`"
                .to_owned());
        }
        let has = |module: Module| self.servers.iter().any(|(server, _)| *server == module);
        if let Some((module, _)) = self.ports.iter().find(|(module, _)| !has(*module)) {
            return Err(format!(
                "`--port` names `{0}`, but there is no `--{0}`",
                module.facts().flag
            ));
        }
        if !self.scripts.is_empty()
            && ![Module::Postgres, Module::MySql, Module::MariaDb].into_iter().any(has)
        {
            return Err(
                "migrations and `--init` need `--postgres`, `--mysql` or `--mariadb`".to_owned()
            );
        }
        // No program has a tag in its name.
        let program = self.command.first().map(|program| program.to_string_lossy());
        if let Some(image) =
            program.filter(|it| cfg!(unix) && it.contains(':') && !it.starts_with(['.', '/']))
            && let Some((last, _)) = self.servers.last()
        {
            return Err(format!(
                "an image follows its flag after `=`, as in `--{}={image}`",
                last.facts().flag
            ));
        }
        Ok(self)
    }
}
