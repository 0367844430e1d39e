//! A project as `docker compose config` has it: the services that are wanted, and what they use.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use super::load::{Loader, Origin};
use super::node::{Map, Node, Place, Value};
use super::references::{self, SECTIONS};
use super::service;
use super::sources::{Found, Sources};
use super::variables::{Interpolation, Reading};
use crate::{Error, Result};

const NAME_VARIABLE: &str = "COMPOSE_PROJECT_NAME";

pub(crate) struct Project {
    pub(super) root: Node,
    origins: BTreeMap<(&'static str, String), Arc<Origin>>,
    /// The services that are in the files, and are not wanted.
    left_out: BTreeSet<String>,
    /// By the image that it makes, the `build` of a service, wanted or not.
    builds: BTreeMap<String, Node>,
    /// The variables that have been taken for empty.
    unset: BTreeSet<String>,
}

/// Which services are wanted.
#[derive(Clone, Copy)]
pub(crate) enum Selection<'a> {
    /// Those without a profile, and those with one that is on.
    Enabled,
    /// These, whatever their profiles, and what they depend on.
    WithDependencies(&'a [String]),
    /// This one, whatever its profiles.
    Alone(&'a str),
}

impl Project {
    pub(crate) fn read(sources: &Sources, selection: Selection) -> Result<Self> {
        let reading = Reading::default();
        let mut loader = Loader::new(&reading);
        let mut found = sources.find(&reading)?;
        let name = project_name(&found, &mut loader, &reading)?;
        found.variables.insert(NAME_VARIABLE.to_owned(), name.clone());
        let Found { files, directory, variables } = found;
        let listed = variables.get("COMPOSE_PROFILES").into_iter().flat_map(|list| list.split(','));
        let mut profiles = sources.profiles.clone();
        if profiles.is_empty() {
            profiles.extend(listed.map(|profile| profile.trim().to_owned()));
        }

        let paths: Vec<_> = files.iter().map(|file| (&**file, None)).collect();
        let root = loader.project(&paths, &Arc::new(Origin { directory, variables }))?;
        let root = root.ok_or_else(|| {
            Place::new(&Path::new(&files[0]).into(), 1)
                .error("the file is empty", "begin it with `services:`")
        })?;
        let mut project = Self {
            root,
            origins: loader.origins,
            left_out: BTreeSet::new(),
            builds: BTreeMap::new(),
            unset: BTreeSet::new(),
        };
        project.select(selection, profiles)?;
        project.complete(&name, &reading)?;
        Ok(Self { unset: reading.unset.into_inner(), ..project })
    }

    pub(crate) fn services(&self) -> impl Iterator<Item = (&str, &Node)> {
        self.root.entries_of("services")
    }

    /// A service, network, volume, secret or config that a wanted service uses.
    pub(crate) fn get(&self, section: &str, name: &str) -> Option<&Node> {
        self.root.get(section)?.get(name)
    }

    /// Whether the files have this service, wanted or not.
    pub(crate) fn has_service(&self, name: &str) -> bool {
        self.get("services", name).is_some() || self.left_out.contains(name)
    }

    pub(crate) fn no_such_service(&self, name: &str) -> Error {
        let names: BTreeSet<_> = self
            .services()
            .map(|(name, _)| name)
            .chain(self.left_out.iter().map(|it| &**it))
            .collect();
        let problem = format!("`{}` has no service `{name}`", self.root.place.file.display());
        Error::invalid(problem, format!("name one of `{}`", Vec::from_iter(names).join("`, `")))
    }

    /// The `build` of the service that makes this image.
    pub(crate) fn build_of(&self, image: &str) -> Option<&Node> {
        self.builds.get(image)
    }

    /// A variable as the file of this secret or config sees it.
    pub(crate) fn variable_for(
        &self,
        section: &'static str,
        name: &str,
        variable: &str,
    ) -> Option<&str> {
        self.origins.get(&(section, name.to_owned()))?.variables.get(variable).map(String::as_str)
    }

    /// Says which variables have been taken for empty, as Docker Compose does.
    pub(crate) fn warn_of_unset_variables(&self) {
        for name in &self.unset {
            eprintln!(
                "rightsize: `{}` uses the variable `{name}`, which is not set, as empty",
                self.root.place.file.display()
            );
        }
    }

    fn select(&mut self, selection: Selection, mut profiles: Vec<String>) -> Result<()> {
        for (name, service) in self.root.or_insert("services", Value::Null).map_mut() {
            if name.is_empty()
                || !name.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it))
            {
                return Err(service
                    .error("is no name for a service", "use letters, digits, `.`, `_` and `-`"));
            }
            service::add_defaults(service, &self.origins[&("services", name.clone())]);
            if let (Some(image), Some(build)) = (service.text_of("image"), service.get("build")) {
                self.builds.entry(image.to_owned()).or_insert_with(|| build.clone());
            }
        }
        let named: Vec<&str> = match selection {
            Selection::Enabled => Vec::new(),
            Selection::WithDependencies(names) => names.iter().map(String::as_str).collect(),
            Selection::Alone(name) => vec![name],
        };
        for name in &named {
            let service = self.get("services", name).ok_or_else(|| self.no_such_service(name))?;
            profiles.extend(
                service.items_of("profiles").iter().filter_map(Node::text).map(str::to_owned),
            );
        }
        let wanted = match selection {
            Selection::Enabled => {
                let enabled = self.services().filter(|(_, service)| is_enabled(service, &profiles));
                self.with_dependencies(enabled.map(|(name, _)| name).collect(), &profiles)?
            }
            Selection::WithDependencies(_) => self.with_dependencies(named, &profiles)?,
            Selection::Alone(name) => [name.to_owned()].into(),
        };
        let services = self.root.or_insert("services", Value::Null);
        self.left_out =
            services.map_mut().keys().filter(|name| !wanted.contains(*name)).cloned().collect();
        services.map_mut().retain(|name, _| wanted.contains(name));
        references::check_order(services)
    }

    fn with_dependencies<'a>(
        &'a self,
        mut pending: Vec<&'a str>,
        profiles: &[String],
    ) -> Result<BTreeSet<String>> {
        let mut wanted = BTreeSet::new();
        while let Some(name) = pending.pop() {
            let Some(service) =
                self.get("services", name).filter(|_| wanted.insert(name.to_owned()))
            else {
                continue;
            };
            for (other, dependency) in service.entries_of("depends_on") {
                let shown = dependency.written.as_deref().unwrap_or(other);
                match self.get("services", other) {
                    Some(service) if is_enabled(service, profiles) => pending.push(other),
                    Some(_) if dependency.is_off("required") => {}
                    Some(_) => {
                        let problem = format!("needs `{shown}`, none of whose profiles is on");
                        return Err(dependency
                            .error(problem, "turn one on with `with_profile` or `--profile`"));
                    }
                    None => {
                        return Err(dependency.error(
                            format!("needs `{shown}`, which is no service"),
                            "check its spelling",
                        ));
                    }
                }
            }
        }
        Ok(wanted)
    }

    fn complete(&mut self, name: &str, reading: &Reading) -> Result<()> {
        self.root.or_insert("networks", Value::Null).or_insert("default", Value::Map(Map::new()));
        self.services()
            .try_for_each(|(_, service)| references::check_service(service, &self.root))?;
        for (name, service) in self.root.or_insert("services", Value::Null).map_mut() {
            service::resolve_variables(
                service,
                &self.origins[&("services", name.clone())].variables,
                reading,
            )?;
        }
        for section in SECTIONS {
            let used = self.services().flat_map(|(_, service)| references::uses(service, section));
            let used: BTreeSet<_> = used.map(|(name, _)| name.to_owned()).collect();
            let resources = self.root.or_insert(section, Value::Null).map_mut();
            resources.retain(|key, _| used.contains(key));
            for (key, resource) in resources {
                let full_name =
                    if resource.is_on("external") { key.clone() } else { format!("{name}_{key}") };
                resource.or_insert("name", Value::Text(full_name));
            }
        }
        self.root.remove("version");
        self.root.or_insert("name", Value::Null).value = Value::Text(name.to_owned());
        Ok(())
    }
}

fn is_enabled(service: &Node, profiles: &[String]) -> bool {
    let own = service.items_of("profiles");
    own.is_empty()
        || profiles.iter().any(|on| on == "*" || own.iter().any(|it| it.text() == Some(on)))
}

/// It is a variable too, so it is needed before the files are read in full.
fn project_name(found: &Found, loader: &mut Loader, reading: &Reading) -> Result<String> {
    let mut name = found.directory.file_name().unwrap_or_default().to_string_lossy().into_owned();
    for file in &found.files {
        for written in
            loader.documents(file, None)?.iter().filter_map(|document| document.get("name"))
        {
            let interpolation = Interpolation { sources: &[&found.variables], reading };
            let given = interpolation.fill(written.text().unwrap_or_default(), &written.place)?;
            name = if given.is_empty() { name } else { given };
        }
    }
    let name = found.variables.get(NAME_VARIABLE).filter(|name| !name.is_empty()).unwrap_or(&name);
    let plain = name
        .to_lowercase()
        .replace(|it: char| !it.is_ascii_alphanumeric() && !"_-".contains(it), "");
    Ok(plain.trim_start_matches(['_', '-']).to_owned())
}
