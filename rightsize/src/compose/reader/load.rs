//! Reads a project's files into one tree, following `extends` and `include`.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::budget::{check_depth, read_text};
use super::merge::{merge, settle};
use super::node::{Map, Node, Value};
use super::shape::Context;
use super::sources::{self, add_dotenv};
use super::variables::{Interpolation, Reading, Variables};
use super::{dotenv, schema, yaml};
use crate::{Error, Result};

/// Where a project's relative paths start, and the variables that it sees. An included one has its own.
pub(super) struct Origin {
    pub(super) directory: PathBuf,
    pub(super) variables: Variables,
}

pub(super) struct Loader<'a> {
    reading: &'a Reading,
    /// The documents of each file so far, as they are written.
    parsed: HashMap<PathBuf, Vec<Node>>,
    /// The files that are being read, each included by the one before.
    including: Vec<PathBuf>,
    /// For each service, secret and config, under its section and name, the project that first has it.
    pub(super) origins: BTreeMap<(&'static str, String), Arc<Origin>>,
}

/// A service, by its file and its name.
type Link = (PathBuf, String);

impl<'a> Loader<'a> {
    pub(super) fn new(reading: &'a Reading) -> Self {
        Self { reading, parsed: HashMap::new(), including: Vec::new(), origins: BTreeMap::new() }
    }

    /// `mention` is where another file names it.
    pub(super) fn documents(&mut self, path: &Path, mention: Option<&Node>) -> Result<&[Node]> {
        if !self.parsed.contains_key(path) {
            let text = match mention {
                Some(mention) => read_named(mention)?,
                None => read_text(path).map_err(Error::io("read", &sources::absolute(path)?))??,
            };
            let documents =
                yaml::documents(&text, &sources::shown(path).into(), &self.reading.budget)?;
            if let Some(other) = documents.iter().find(|it| !matches!(it.value, Value::Map(_))) {
                return Err(other.error("this is no Compose file", "begin it with `services:`"));
            }
            self.parsed.insert(path.to_owned(), documents);
        }
        Ok(&self.parsed[path])
    }

    /// `None` if all the files are empty.
    pub(super) fn project(
        &mut self,
        files: &[(&Path, Option<&Node>)],
        origin: &Arc<Origin>,
    ) -> Result<Option<Node>> {
        let mut project = None;
        for &(path, mention) in files {
            self.enter(path, mention)?;
            let budget = &self.reading.budget;
            let documents = self.documents(path, mention)?.iter();
            let copies = documents.map(|it| budget.copy(it, &mention.unwrap_or(it).place, 0));
            for document in copies.collect::<Result<Vec<_>>>()? {
                budget.count_document(&document.place)?;
                let document = self.document(document, path, origin)?;
                match &mut project {
                    Some(earlier) => merge(earlier, document),
                    None => project = Some(document),
                }
                project.iter_mut().for_each(settle_sections);
            }
            self.including.pop();
        }
        Ok(project)
    }

    fn enter(&mut self, path: &Path, mention: Option<&Node>) -> Result<()> {
        let file = same_file(path);
        if let Some(mention) = mention {
            check_depth(self.including.len(), &mention.place)?;
            if self.including.contains(&file) {
                let problem =
                    format!("makes a cycle: `{}` includes this file in turn", mention.shown());
                return Err(mention.error(problem, "move what both need to a third file"));
            }
        }
        self.including.push(file);
        Ok(())
    }

    fn document(&mut self, mut document: Node, path: &Path, origin: &Arc<Origin>) -> Result<Node> {
        self.interpolation(&[&origin.variables]).fill_tree(&mut document)?;
        let extensions: Map = document
            .entries()
            .filter(|(key, _)| key.starts_with("x-"))
            .map(|(key, node)| (key.to_owned(), node.clone()))
            .collect();
        schema::FILE.apply(&mut document, &self.context(&origin.directory, origin))?;

        if let Some(services) = document.get_mut("services") {
            let as_written = services.clone();
            for (name, service) in services.map_mut() {
                self.extend(
                    service,
                    Some(&as_written),
                    origin,
                    &mut vec![(same_file(path), name.clone())],
                )?;
            }
        }
        for include in document.remove("include").iter().flat_map(Node::items) {
            if let Some(mut included) = self.include(include, origin)? {
                merge(&mut included, document);
                document = included;
            }
        }
        for section in ["services", "secrets", "configs"] {
            for (name, _) in document.entries_of(section) {
                self.origins
                    .entry((section, name.to_owned()))
                    .or_insert_with(|| Arc::clone(origin));
            }
        }
        document.map_mut().extend(extensions);
        Ok(document)
    }

    /// `chain` ends with `service`, and has those that extend it before that. `neighbours` are the
    /// services of its document, unless only it has been taken from there.
    fn extend(
        &mut self,
        service: &mut Node,
        neighbours: Option<&Node>,
        origin: &Origin,
        chain: &mut Vec<Link>,
    ) -> Result<()> {
        let Some(extends) = service.remove("extends") else { return Ok(()) };
        let Some(base_name) = extends.get("service") else { return Ok(()) };
        let (name, file) = (base_name.text().unwrap_or_default(), extends.get("file"));
        let path = match file.and_then(Node::text) {
            Some(path) => PathBuf::from(path),
            None => chain[chain.len() - 1].0.clone(),
        };
        let link = (same_file(&path), name.to_owned());
        if chain.contains(&link) {
            let names: Vec<_> = chain.iter().chain([&link]).map(|(_, name)| &**name).collect();
            return Err(extends.error(
                format!("makes a cycle: `{}`", names.join("` → `")),
                "remove one `extends`",
            ));
        }
        check_depth(chain.len(), &extends.place)?;
        chain.push(link);

        let neighbours = neighbours.filter(|_| file.is_none());
        let base = match neighbours {
            Some(services) => services
                .get(name)
                .map(|it| self.reading.budget.copy(it, &extends.place, 0))
                .transpose()?,
            None => self.service_of_file(&path, file, base_name, origin)?,
        };
        let mut base = base.ok_or_else(|| {
            extends.error(
                format!("names the service `{}`, which is not in that file", base_name.shown()),
                "check `service` and `file`",
            )
        })?;
        self.extend(&mut base, neighbours, origin, chain)?;
        settle(&mut base);
        let place = service.place.clone();
        merge(&mut base, service.clone());
        *service = Node { place, ..base };
        Ok(())
    }

    /// The rest of that file need not be valid by itself.
    fn service_of_file(
        &mut self,
        path: &Path,
        mention: Option<&Node>,
        name: &Node,
        origin: &Origin,
    ) -> Result<Option<Node>> {
        let (budget, key) = (&self.reading.budget, name.text().unwrap_or_default());
        let found =
            self.documents(path, mention)?.iter().rev().find_map(|it| it.get("services")?.get(key));
        let Some(found) = found else { return Ok(None) };
        let service = budget.copy(found, &name.place, 0)?;
        let mut document = found.map_part([("services", found.map_part([(key, service)]))]);
        self.interpolation(&[&origin.variables]).fill_tree(&mut document)?;
        schema::FILE.apply(&mut document, &self.context(path.parent().unwrap_or(path), origin))?;
        Ok(document.get_mut("services").and_then(|services| services.remove(key)))
    }

    fn include(&mut self, include: &Node, outer: &Origin) -> Result<Option<Node>> {
        let files = include
            .items_of("path")
            .iter()
            .filter_map(|it| Some((Path::new(it.text()?), Some(it))));
        let files: Vec<_> = files.collect();
        let Some((first, _)) = files.first() else { return Ok(None) };
        let directory =
            include.text_of("project_directory").map(Path::new).or(first.parent()).unwrap_or(first);

        let size = outer.variables.iter().map(|(name, value)| name.len() + value.len()).sum();
        self.reading.budget.spend(size, &include.place)?;
        let mut variables = Variables::new();
        for file in include.items_of("env_file") {
            let (text, outer) = (read_named(file)?, [&outer.variables]);
            dotenv::parse(&text, &named_path(file), &self.interpolation(&outer), &mut variables)?;
        }
        variables.extend(outer.variables.clone());
        if include.items_of("env_file").is_empty() {
            add_dotenv(directory, &mut variables, self.reading)?;
        }
        let mut included =
            self.project(&files, &Arc::new(Origin { directory: directory.to_owned(), variables }))?;
        included.iter_mut().for_each(|it| it.map_mut().retain(|key, _| !key.starts_with("x-")));
        Ok(included)
    }

    fn interpolation<'b>(&'b self, sources: &'b [&'b Variables]) -> Interpolation<'b> {
        Interpolation { sources, reading: self.reading }
    }

    fn context<'b>(&'b self, directory: &'b Path, origin: &'b Origin) -> Context<'b> {
        Context { directory, variables: &origin.variables, budget: &self.reading.budget }
    }
}

/// An extension's lists are the user's own, and may repeat themselves.
fn settle_sections(project: &mut Node) {
    let extensions: Vec<_> = project
        .entries()
        .map(|(key, _)| key.to_owned())
        .filter(|key| key.starts_with("x-"))
        .collect();
    let extensions: Vec<_> =
        extensions.iter().filter_map(|key| project.map_mut().remove_entry(key)).collect();
    settle(project);
    project.map_mut().extend(extensions);
}

/// The text of the file whose path is the value of `mention`.
pub(super) fn read_named(mention: &Node) -> Result<String> {
    read_text(Path::new(mention.text().unwrap_or_default())).map_err(|cause| {
        let problem = format!("names `{}`, which cannot be read: {cause}", mention.shown());
        mention.error(problem, "a relative path starts at the Compose file's folder")
    })?
}

pub(super) fn named_path(mention: &Node) -> Arc<Path> {
    sources::shown(Path::new(&mention.shown())).into()
}

/// Equal for two paths to one file.
fn same_file(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
