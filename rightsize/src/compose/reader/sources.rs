//! Which files make up a project, and which variables they see.

use std::env;
use std::path::{Path, PathBuf};

use super::budget::read_text;
use super::dotenv;
use super::shape::without_dots;
use super::variables::{Interpolation, Reading, Variables};
use crate::{Error, Result};

/// In the order in which Docker Compose looks for them.
const DEFAULT_NAMES: [&str; 4] =
    ["compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"];
const OVERRIDE_NAMES: [&str; 4] = [
    "compose.override.yml",
    "compose.override.yaml",
    "docker-compose.override.yml",
    "docker-compose.override.yaml",
];

/// What `docker compose` is told by its options and its environment.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Sources {
    /// The first may be a folder. With none, the working directory and those above it are searched.
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) profiles: Vec<String>,
    /// They win over the environment's.
    pub(crate) variables: Variables,
}

pub(super) struct Found {
    pub(super) files: Vec<PathBuf>,
    /// Absolute.
    pub(super) directory: PathBuf,
    pub(super) variables: Variables,
}

impl Sources {
    pub(super) fn find(&self, reading: &Reading) -> Result<Found> {
        let inherited = env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let mut variables: Variables = inherited.chain(self.variables.clone()).collect();
        let files = match self.paths.split_first() {
            None => {
                let here = absolute(Path::new("."))?;
                files_in(here.ancestors(), &here, &mut variables, reading)?
            }
            Some((folder, more)) if folder.is_dir() => {
                [files_in([&**folder], folder, &mut variables, reading)?, more.to_vec()].concat()
            }
            Some(_) => self.paths.clone(),
        };
        let directory = absolute(&files[0].with_file_name("."))?;
        add_dotenv(&directory, &mut variables, reading)?;
        Ok(Found { files, directory, variables })
    }
}

/// Those that `COMPOSE_FILE` names, or else the default ones of the first folder that has any.
fn files_in<'a>(
    folders: impl IntoIterator<Item = &'a Path>,
    start: &Path,
    variables: &mut Variables,
    reading: &Reading,
) -> Result<Vec<PathBuf>> {
    add_dotenv(start, variables, reading)?;
    if let Some(named) = variables.get("COMPOSE_FILE").filter(|named| !named.is_empty()) {
        return Ok(env::split_paths(named).map(|file| start.join(file)).collect());
    }
    let defaults = |folder: &Path| {
        let first_of = |names: [&str; 4]| {
            names.into_iter().map(|name| folder.join(name)).find(|it| it.is_file())
        };
        Some([first_of(DEFAULT_NAMES)?].into_iter().chain(first_of(OVERRIDE_NAMES)).collect())
    };
    folders.into_iter().find_map(defaults).ok_or_else(|| {
        let problem = format!("`{}` has no Compose file", start.display());
        Error::invalid(
            problem,
            format!("name the file, or call it one of `{}`", DEFAULT_NAMES.join("`, `")),
        )
    })
}

/// Adds those of a folder's `.env` that are not set yet.
pub(super) fn add_dotenv(
    folder: &Path,
    variables: &mut Variables,
    reading: &Reading,
) -> Result<()> {
    let (path, mut found) = (shown(&folder.join(".env")), Variables::new());
    if path.is_file() {
        let text = read_text(&path).map_err(Error::io("read", &path))??;
        dotenv::parse(
            &text,
            &path.into(),
            &Interpolation { sources: &[variables], reading },
            &mut found,
        )?;
    }
    found.append(variables);
    *variables = found;
    Ok(())
}

pub(super) fn absolute(path: &Path) -> Result<PathBuf> {
    Ok(without_dots(&std::path::absolute(path).map_err(Error::io("find", path))?))
}

/// The same path as messages have it: from the working directory, if it is within that.
pub(super) fn shown(path: &Path) -> PathBuf {
    env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path).to_owned()
}
