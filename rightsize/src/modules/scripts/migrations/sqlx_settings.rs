//! What a crate's `sqlx.toml` says about its migrations.

use std::path::{self, Path, PathBuf};

use toml_span::Value;

use crate::modules::scripts::toml;
use crate::{Error, Result};

const FILE: &str = "sqlx.toml";

pub(super) struct Settings {
    /// This and the schemas are SQL, as they are to sqlx: they may be qualified or quoted.
    pub(super) table: String,
    pub(super) schemas: Vec<String>,
    /// They do not count in a checksum.
    pub(super) ignored_characters: Vec<char>,
    /// Whether a `.sql` file that is not named as a migration is no error.
    pub(super) passes_other_files_over: bool,
}

impl Settings {
    pub(super) fn of(folder: &Path) -> Result<Self> {
        match find(&path::absolute(folder).map_err(Error::io("read", folder))?) {
            Some(file) => toml::read(&file, Self::pick),
            None => Ok(Self::default()),
        }
    }

    fn pick(file: &Value) -> Result<Self, &'static str> {
        let value = |key| file.pointer(&format!("/migrate/{key}"));
        let text = |key| value(key).map(|it| it.as_str().ok_or(key)).transpose();
        let list = |key| -> Result<Vec<String>, &'static str> {
            let Some(list) = value(key) else { return Ok(Vec::new()) };
            let items = list.as_array().ok_or(key)?.iter();
            items.map(|it| it.as_str().map(str::to_owned).ok_or(key)).collect()
        };
        Ok(Self {
            table: text("table-name")?.map_or(Self::default().table, str::to_owned),
            schemas: list("create-schemas")?,
            ignored_characters: list("ignored-chars")?.concat().chars().collect(),
            passes_other_files_over: text("unrecognized-sql-files")?
                .is_some_and(|it| it != "error"),
        })
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            table: "_sqlx_migrations".to_owned(),
            schemas: Vec::new(),
            ignored_characters: Vec::new(),
            passes_other_files_over: false,
        }
    }
}

/// That of the crate in which the folder lies or, failing that, of the crate whose tests are running.
fn find(folder: &Path) -> Option<PathBuf> {
    let is_root =
        |directory: &&Path| [FILE, "Cargo.toml"].iter().any(|it| directory.join(it).exists());
    let roots = folder.ancestors().find(is_root).into_iter().chain([Path::new("")]);
    roots.map(|root| root.join(FILE)).find(|file| file.exists())
}
