//! Migrations that run as their own tool would run them, so that it then finds nothing to do.

pub(super) mod diesel;
mod sqlx;
mod sqlx_settings;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::text::{self, quoted};
use super::{Dialect, Script, sha256};
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(in crate::modules) enum Tool {
    Sqlx,
    Diesel,
}

/// The SQL with which a tool keeps its table of applied migrations.
pub(in crate::modules) struct History {
    /// Sets the session up as the tool does, and makes the table.
    pub(in crate::modules) opening: String,
    /// Gives a line for each applied migration: its version, a space and any checksum.
    pub(in crate::modules) list_applied: String,
    /// Gives each row the same time, for comparing two runs.
    pub(in crate::modules) forget_times: String,
    /// Completes "a migration runs in a transaction, unless".
    pub(in crate::modules) transaction_opt_out: &'static str,
}

/// A migration's entry in that table.
pub(in crate::modules) struct Migration {
    pub(super) history: Arc<History>,
    version: String,
    /// In hexadecimal. Diesel keeps none.
    checksum: String,
    /// Follows the migration's own text, in its transaction.
    pub(in crate::modules) record: String,
}

impl Tool {
    pub(super) fn scripts(self, folder: &Path, dialect: Dialect) -> Result<Vec<Script>> {
        let scripts = match self {
            Self::Sqlx => sqlx::scripts(folder, dialect)?,
            Self::Diesel => diesel::scripts(folder, dialect)?,
        };
        let version = |script: &Script| script.migration.as_ref().map(|it| it.version.clone());
        if let Some([one, other]) = scripts.windows(2).find(|it| version(&it[0]) == version(&it[1]))
        {
            let problem = format!("{} and {} have the same version", one.origin, other.origin);
            return Err(Error::invalid(problem, "give one of them another"));
        }
        if scripts.is_empty() {
            let form = match self {
                Self::Sqlx => "sqlx's, such as `1_users.sql`",
                Self::Diesel => "Diesel's, such as `2026-01-31-120000_users/up.sql`",
            };
            return Err(Error::invalid(
                format!("{} holds no migration of {form}", quoted(folder)),
                "name the tool's own folder, or use `with_init_path` for any other",
            ));
        }
        Ok(scripts)
    }
}

impl History {
    /// Those that the table lacks. `applied` is what [`list_applied`](Self::list_applied) has given: a
    /// dump or a checkpoint may have brought some.
    pub(in crate::modules) fn pending<'a>(
        scripts: &'a [Arc<Script>],
        applied: &str,
    ) -> Result<Vec<(&'a Script, &'a Migration)>> {
        let mut pending = Vec::new();
        for script in scripts {
            let migration = script.migration.as_ref().expect("each is a migration");
            let mut rows = applied.lines().filter_map(|line| line.rsplit_once(' '));
            match rows.find(|(version, _)| *version == migration.version) {
                None => pending.push((&**script, migration)),
                Some((_, checksum)) if checksum == migration.checksum => {}
                Some(_) => {
                    return Err(Error::invalid(
                        format!(
                            "{} was applied before with another text, or failed",
                            script.origin
                        ),
                        "undo the edit, or make anew the dump or checkpoint that has it",
                    ));
                }
            }
        }
        Ok(pending)
    }
}

impl Migration {
    /// Stands for all but its text.
    pub(super) fn digest(&self, wants_transaction: bool) -> String {
        sha256(format!("{}{}{wants_transaction}", self.history.opening, self.record).as_bytes())
    }
}

/// All that is in the folder and not hidden, each with its name.
fn entries(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder).map_err(Error::io("read", folder))? {
        let entry = entry.map_err(Error::io("read", folder))?;
        entries.push((entry.file_name().to_string_lossy().into_owned(), entry.path()));
    }
    entries.retain(|(name, _)| !name.starts_with('.'));
    entries.sort();
    Ok(entries)
}

/// Neither tool takes any other encoding.
fn read_text(file: &Path) -> Result<String> {
    String::from_utf8(text::read(file)?).map_err(|_| {
        Error::invalid(format!("{} is not UTF-8 text", quoted(file)), "save it as UTF-8 SQL")
    })
}

/// An expression that gives this text, whatever a migration has set for its session.
fn text_value(text: &str, dialect: Dialect) -> String {
    let bytes = bytes_value(&hex::encode(text), dialect);
    match dialect {
        Dialect::Postgres => format!("convert_from({bytes}, 'UTF8')"),
        Dialect::MySql => format!("convert({bytes} using utf8mb4)"),
    }
}

fn bytes_value(hexadecimal: &str, dialect: Dialect) -> String {
    match dialect {
        Dialect::Postgres => format!("decode('{hexadecimal}', 'hex')"),
        Dialect::MySql => format!("x'{hexadecimal}'"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each file holds its own name, unless `=` gives its text. A `+` marks a transaction.
    fn plan(tool: Tool, files: &str) -> Result<String, String> {
        let dir = tempfile::tempdir().unwrap();
        for file in files.split(" | ") {
            let (name, text) = file.split_once('=').unwrap_or((file, file));
            fs::create_dir_all(dir.path().join(name).parent().unwrap()).unwrap();
            fs::write(dir.path().join(name), text).unwrap();
        }
        let scripts = tool.scripts(dir.path(), Dialect::Postgres).map_err(|it| it.to_string())?;
        let shown = scripts.iter().map(|script| {
            let version = &script.migration.as_ref().unwrap().version;
            format!("{}{version}", if script.runs_in_transaction() { "+" } else { "" })
        });
        Ok(shown.collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn each_tool_takes_its_own_files() {
        let sqlx = "10_c.sql | 02_b.up.sql | 02_b.down.sql | 3_n.sql=\u{feff}-- no-transaction | \
                    4_late.sql=\n-- no-transaction | old/1_a.sql | README.md | ._5_x.sql | 6_x.sql.bak";
        assert_eq!(plan(Tool::Sqlx, sqlx).unwrap(), "+2 3 +4 +10");
        let diesel = "9_b/up.sql | 9_b/down.sql | 10_a/up.sql | 2-0_c/up.sql | fix.sql | .keep | \
                      2-0_c/metadata.toml=\u{feff}# why\r\nrun_in_transaction = false\r\n";
        assert_eq!(plan(Tool::Diesel, diesel).unwrap(), "+10 20 +9");
    }

    #[test]
    fn sqlx_goes_by_value_and_diesel_by_text() {
        let mut random = fastrand::Rng::with_seed(15);
        for _ in 0..30 {
            let mut versions: Vec<u32> = (0..6).map(|it| random.u32(..20) * 6 + it).collect();
            let files = |ending| versions.iter().map(move |it| format!("{it}_x{ending}"));
            let [sqlx, diesel] = [(Tool::Sqlx, ".sql"), (Tool::Diesel, "/up.sql")]
                .map(|(tool, ending)| plan(tool, &files(ending).collect::<Vec<_>>().join(" | ")));
            versions.sort();
            let mut shown: Vec<_> = versions.iter().map(|it| format!("+{it}")).collect();
            assert_eq!(sqlx.unwrap(), shown.join(" "));
            shown.sort();
            assert_eq!(diesel.unwrap(), shown.join(" "));
        }
    }

    #[test]
    fn what_the_tool_would_refuse_or_miss_is_named() {
        for (tool, files, named) in [
            (Tool::Sqlx, "1_a.sql | 01_b.sql", "have the same version"),
            (Tool::Sqlx, "1_a.sql | schema.sql", "schema.sql` is not named"),
            (Tool::Sqlx, "1_a.sql | V2__b.sql", "V2__b.sql` is not named"),
            (Tool::Sqlx, "1_a.sql | 2_b.SQL", "2_b.SQL` is not named"),
            (Tool::Sqlx, "1_a/up.sql", "no migration of sqlx's"),
            (Tool::Sqlx, "1_a.sql | sqlx.toml=[migrate", "sqlx.toml` is not TOML: line 1"),
            (Tool::Sqlx, "1_a.sql | sqlx.toml=migrate.table-name = 1", "`table-name` in"),
            (Tool::Diesel, "1_a.sql", "no migration of Diesel's"),
            (Tool::Diesel, "1_a/up.sql | 1_b/up.sql", "have the same version"),
            (Tool::Diesel, "1_a/up.sql | 2_b/UP.SQL", "2_b` has no `up.sql`"),
            (Tool::Diesel, "1_a/up.sql=", "up.sql` is empty"),
        ] {
            let error = plan(tool, files).unwrap_err();
            assert!(error.contains(named), "{files}: {error}");
        }
    }

    #[test]
    fn sqlx_may_be_told_to_pass_other_files_over() {
        let files = "1_a.sql | schema.sql | sqlx.toml=migrate.unrecognized-sql-files = 'ignore'";
        assert_eq!(plan(Tool::Sqlx, files).unwrap(), "+1");
    }
}
