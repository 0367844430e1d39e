//! sqlx's migrations: the files at the top of a folder that are named `VERSION_description.sql`.

use std::path::Path;
use std::sync::Arc;

use sha2::{Digest, Sha384};

use super::sqlx_settings::Settings;
use super::{History, Migration, bytes_value, entries, read_text, text_value};
use crate::modules::scripts::text::quoted;
use crate::modules::scripts::{Dialect, Script};
use crate::{Error, Result};

pub(super) fn scripts(folder: &Path, dialect: Dialect) -> Result<Vec<Script>> {
    let (files, settings) = (entries(folder)?, Settings::of(folder)?);
    let (history, table) = (Arc::new(history(&settings, dialect)), &settings.table);
    let mut scripts = Vec::new();
    for (name, path) in files.iter().filter(|(_, path)| !path.is_dir()) {
        let Some((version, description)) = parse_name(name, path, &settings)? else { continue };
        let text = read_text(path)?;
        let checksum = hex::encode(Sha384::digest(text.replace(&*settings.ignored_characters, "")));
        let record = format!(
            "insert into {table} (version, description, success, checksum, execution_time)
             values ({version}, {}, true, {}, 0)",
            text_value(&description, dialect),
            bytes_value(&checksum, dialect)
        );
        let migration = Migration {
            history: Arc::clone(&history),
            version: version.to_string(),
            checksum,
            record,
        };
        let wants_transaction =
            !text.trim_start_matches('\u{feff}').starts_with("-- no-transaction");
        scripts.push((version, Script::from_migration(path, &text, wants_transaction, migration)?));
    }
    scripts.sort_by_key(|(version, _)| *version);
    Ok(scripts.into_iter().map(|(_, script)| script).collect())
}

/// The version and the description. `None` for a way down, and for a file that is no migration.
fn parse_name(name: &str, path: &Path, settings: &Settings) -> Result<Option<(i64, String)>> {
    let misnamed = || {
        Error::invalid(
            format!("{} is not named as sqlx needs, so it would not run", quoted(path)),
            "name it as in `1_users.sql`, with a number first and `.sql` in lower case; or move it \
             out, or set `unrecognized-sql-files` in `sqlx.toml`",
        )
    };
    let Some((version, rest)) = name.strip_suffix(".sql").and_then(|it| it.split_once('_')) else {
        let is_missed = name.to_lowercase().ends_with(".sql") && !settings.passes_other_files_over;
        return if is_missed { Err(misnamed()) } else { Ok(None) };
    };
    let version = version.parse().map_err(|_| misnamed())?;
    let description = rest.strip_suffix(".up").unwrap_or(rest).replace('_', " ");
    Ok((!rest.ends_with(".down")).then_some((version, description)))
}

fn history(Settings { table, schemas, .. }: &Settings, dialect: Dialect) -> History {
    let (session, time, bytes, checksum) = match dialect {
        Dialect::Postgres => (
            "set time zone 'UTC'; set datestyle = 'ISO, MDY'",
            "timestamptz not null default now()",
            "bytea",
            "encode(checksum, 'hex')",
        ),
        Dialect::MySql => (
            "set time_zone = '+00:00', sql_mode =
             concat(@@sql_mode, ',IGNORE_SPACE,PIPES_AS_CONCAT,NO_ENGINE_SUBSTITUTION')",
            "timestamp not null default current_timestamp",
            "blob",
            "lower(hex(checksum))",
        ),
    };
    let schemas: String =
        schemas.iter().map(|it| format!("create schema if not exists {it};")).collect();
    History {
        opening: format!(
            "{session}; {schemas} create table if not exists {table} (
                 version bigint primary key, description text not null, installed_on {time},
                 success boolean not null, checksum {bytes} not null, execution_time bigint not null)"
        ),
        list_applied: format!(
            "select concat(version, ' ', case when success then {checksum} else '' end) from {table}"
        ),
        forget_times: format!("update {table} set installed_on = '2000-01-01'"),
        transaction_opt_out: "its first line is `-- no-transaction`",
    }
}
