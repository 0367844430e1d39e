//! Diesel's migrations: a folder for each, whose name begins with its version.

use std::path::Path;
use std::sync::Arc;

use super::{History, Migration, entries, read_text, text_value};
use crate::modules::scripts::text::quoted;
use crate::modules::scripts::{Dialect, Script, toml};
use crate::{Error, Result};

const TABLE: &str = "__diesel_schema_migrations";

pub(super) fn scripts(folder: &Path, dialect: Dialect) -> Result<Vec<Script>> {
    let history = Arc::new(history(dialect));
    let mut folders = entries(folder)?;
    folders.retain(|(_, path)| path.is_dir());
    folders.sort_by_cached_key(|(name, _)| version_of(name));
    let mut scripts = Vec::new();
    for (name, path) in folders {
        let files = entries(&path)?;
        // Git leaves empty folders behind on a change of branch.
        if files.is_empty() {
            continue;
        }
        let Some((_, up)) = files.iter().find(|(name, _)| name == "up.sql") else {
            let problem = format!("{} has no `up.sql`, so Diesel would refuse it", quoted(&path));
            return Err(Error::invalid(problem, "add one, in lower case, or move the folder out"));
        };
        let text = read_text(up)?;
        if text.is_empty() {
            let problem = format!("{} is empty, so Diesel would refuse it", quoted(up));
            return Err(Error::invalid(problem, "write the migration, or remove its folder"));
        }
        let migration = migration(&history, version_of(&name), dialect);
        scripts.push(Script::from_migration(up, &text, runs_in_transaction(up)?, migration)?);
    }
    Ok(scripts)
}

pub(in crate::modules::scripts) fn version_of(folder_name: &str) -> String {
    folder_name.split('_').next().unwrap_or_default().replace('-', "")
}

/// A `metadata.toml` that lacks the key means no, as it does to Diesel.
pub(in crate::modules::scripts) fn runs_in_transaction(up: &Path) -> Result<bool> {
    const KEY: &str = "run_in_transaction";
    let path = up.with_file_name("metadata.toml");
    if !path.exists() {
        return Ok(true);
    }
    toml::read(&path, |metadata| {
        metadata.pointer(&format!("/{KEY}")).map_or(Some(false), |it| it.as_bool()).ok_or(KEY)
    })
}

fn history(dialect: Dialect) -> History {
    let time_zone = match dialect {
        Dialect::Postgres => "set time zone 'UTC'",
        Dialect::MySql => "set time_zone = '+00:00'",
    };
    let columns = "version varchar(50) primary key not null,
                   run_on timestamp not null default CURRENT_TIMESTAMP";
    History {
        opening: format!("{time_zone}; create table if not exists {TABLE} ({columns})"),
        list_applied: format!("select concat(version, ' ') from {TABLE}"),
        forget_times: format!("update {TABLE} set run_on = '2000-01-01'"),
        transaction_opt_out: "its `metadata.toml` says `run_in_transaction = false`",
    }
}

fn migration(history: &Arc<History>, version: String, dialect: Dialect) -> Migration {
    // Diesel lets no migration change the next one's search path.
    let reset = if dialect == Dialect::Postgres { "reset search_path; " } else { "" };
    let record =
        format!("{reset}insert into {TABLE} (version) values ({})", text_value(&version, dialect));
    Migration { history: Arc::clone(history), version, checksum: String::new(), record }
}
