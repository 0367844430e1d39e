//! Init scripts: finding them, reading them, and telling whether their work has arrived.

pub(super) mod entrypoint;
mod file_use;
mod folder;
mod for_forks;
mod marks;
mod migrations;
pub(super) mod outcome;
mod outline;
mod script;
mod statements;
mod text;
mod toml;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sha2::{Digest, Sha256};

pub(super) use self::for_forks::ForkScripts;
pub(super) use self::migrations::{History, Tool};
use self::outline::Stance;
pub(super) use self::script::{Script, count_lines};
pub(super) use self::statements::{Dialect, commands, statement_start};
pub(super) use self::text::{pieces, without_comments, words};
use crate::Result;

/// A module's init scripts, in order.
#[derive(Clone)]
pub(super) struct Scripts {
    dialect: Dialect,
    sources: Vec<Source>,
}

#[derive(Clone)]
enum Source {
    Sql(String),
    Path(PathBuf),
    Migrations(Tool, PathBuf),
    Read(Arc<Script>),
}

impl Scripts {
    pub(super) fn new(dialect: Dialect) -> Self {
        Self { dialect, sources: Vec::new() }
    }

    pub(super) fn add_sql(&mut self, sql: &str) {
        self.sources.push(Source::Sql(sql.to_owned()));
    }

    pub(super) fn add_path(&mut self, path: &Path) {
        self.sources.push(Source::Path(path.to_owned()));
    }

    pub(super) fn add_migrations(&mut self, tool: Tool, folder: &Path) {
        self.sources.push(Source::Migrations(tool, folder.to_owned()));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.sources.is_empty()
    }

    /// A copy that no edit of a file changes.
    pub(super) fn load(&self) -> Result<Self> {
        Ok(Self { sources: self.read()?.into_iter().map(Source::Read).collect(), ..*self })
    }

    pub(super) fn digest(&self) -> Result<String> {
        let scripts = self.read()?;
        let defers = scripts.iter().any(|script| script.outline.defers);
        // A transaction counts only where it can change what a script does.
        let digest = |script: &Arc<Script>| {
            if let Some(migration) = &script.migration {
                return format!(
                    "{}{}",
                    script.digest(),
                    migration.digest(script.wants_transaction)
                );
            }
            let matters = defers || script.outline.stance == Stance::Needs;
            let mark = if matters && script.runs_in_transaction() { "+" } else { "" };
            format!("{}{mark}", script.digest())
        };
        Ok(sha256(scripts.iter().map(digest).collect::<String>().as_bytes()))
    }

    pub(super) fn read(&self) -> Result<Vec<Arc<Script>>> {
        let mut scripts = Vec::new();
        for (index, source) in self.sources.iter().enumerate() {
            match source {
                Source::Read(script) => scripts.push(Arc::clone(script)),
                Source::Sql(sql) => {
                    let origin = format!("init script {}", index + 1);
                    scripts.push(Script::from_text(origin, sql, self.dialect)?.into());
                }
                Source::Path(path) => {
                    scripts.extend(folder::scripts(path, self.dialect)?.into_iter().map(Arc::new));
                }
                Source::Migrations(tool, folder) => {
                    scripts.extend(tool.scripts(folder, self.dialect)?.into_iter().map(Arc::new));
                }
            }
        }
        Ok(scripts)
    }
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}
