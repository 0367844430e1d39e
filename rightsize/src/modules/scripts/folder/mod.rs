//! The scripts of a folder of migrations, in the order in which they run.

mod diesel;
mod flyway;
mod listing;
mod order;
mod ways_down;

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use self::listing::{File, Kind};
use super::{Dialect, Script, outcome, text};
use crate::{Error, Result};

/// What is to become one script.
struct Step<'a> {
    file: &'a File,
    /// All that its session runs, in order: the file, and any callbacks around it.
    session: Vec<&'a Path>,
    wants_transaction: bool,
}

/// What a tool would do with a folder.
#[derive(Default)]
struct Plan<'a> {
    steps: Vec<Step<'a>>,
    /// They look like set-up, but have no place in it unless a script includes them.
    strays: Vec<&'a File>,
    /// The tool would pass them over, and so do we.
    ignored: Vec<&'a File>,
}

impl<'a> Step<'a> {
    fn alone(file: &'a File, wants_transaction: bool) -> Self {
        Self { file, session: vec![&file.path], wants_transaction }
    }
}

pub(super) fn scripts(path: &Path, dialect: Dialect) -> Result<Vec<Script>> {
    if !path.is_dir() {
        return match listing::kind_of(path) {
            Kind::OtherSetUp => Err(cannot_run(&[path])),
            _ => Ok(vec![Script::from_files(path, &[path], dialect)?]),
        };
    }
    let files = listing::files(path)?;
    let of_kind = |kind| files.iter().filter(|file| file.kind == kind).collect::<Vec<_>>();
    let Plan { steps, mut strays, ignored } = plan(&of_kind(Kind::Sql))?;
    strays.extend([Kind::MaybeSql, Kind::OtherSetUp].into_iter().flat_map(of_kind));

    let mut scripts = Vec::new();
    for Step { file, session, wants_transaction } in steps {
        let mut script = Script::from_files(&file.path, &session, dialect)?;
        script.wants_transaction = wants_transaction && !declines_transaction(&script);
        scripts.push((file, script));
    }
    let used = parts_of(&scripts);
    let is_free = |file: &File| !file.path.canonicalize().is_ok_and(|it| used.contains(&it));
    scripts.retain(|(file, _)| is_free(file));

    let strays: Vec<_> = strays.iter().filter(|it| is_free(it)).map(|it| &*it.path).collect();
    if !strays.is_empty() {
        return Err(cannot_run(&strays));
    }
    if scripts.is_empty() {
        let problem = format!("`{}` holds no `.sql` file", path.display());
        return Err(Error::invalid(problem, "name the folder of migrations"));
    }
    for file in ignored.into_iter().filter(|file| is_free(file)) {
        // The harness would hide `eprintln!`.
        let name = text::quoted(&file.path);
        let _ = writeln!(io::stderr(), "rightsize: {name} is no Diesel migration, and is left out");
    }
    for ((file, script), (next_file, next)) in scripts.iter().zip(&scripts[1..]) {
        if file.has_version_of(next_file) {
            outcome::check_pair(script, next)?;
        }
    }
    ways_down::refuse(&scripts)?;
    Ok(scripts.into_iter().map(|(_, script)| script).collect())
}

/// The files that run as a part of another script, and so not by themselves. A migration that a
/// later one runs again is none of them.
fn parts_of(scripts: &[(&File, Script)]) -> BTreeSet<PathBuf> {
    let (mut parts, mut migrations) = (BTreeSet::new(), BTreeSet::new());
    for (file, script) in scripts {
        let is_repeat = |path: &PathBuf| file.is_numbered() && migrations.contains(path);
        parts.extend(script.files_used.iter().filter(|path| !is_repeat(path)).cloned());
        if file.is_numbered() {
            migrations.extend(file.path.canonicalize());
        }
    }
    parts
}

fn plan<'a>(files: &[&'a File]) -> Result<Plan<'a>> {
    if diesel::is_its_folder(files) {
        return diesel::plan(files);
    }
    if flyway::is_its_folder(files) {
        return flyway::plan(files);
    }
    // sqlx's migrations are the numbered files at the top, and this is their order too.
    let is_sqlx = |file: &File| {
        let rest = file.name().trim_start_matches(|it: char| it.is_ascii_digit());
        file.depth() == 1 && rest.starts_with('_') && rest != file.name()
    };
    // sqlx enters no subfolder, so people retire migrations to one.
    let has_migrations = files.iter().any(|file| is_sqlx(file));
    let mut plan = Plan::default();
    for &file in files {
        if has_migrations && file.is_archived() {
            plan.strays.push(file);
        } else {
            plan.steps.push(Step::alone(file, is_sqlx(file)));
        }
    }
    Ok(plan)
}

/// As sqlx has it said.
fn declines_transaction(script: &Script) -> bool {
    script.sql.trim_ascii_start().starts_with(b"-- no-transaction")
}

fn cannot_run(paths: &[&Path]) -> Error {
    let names: Vec<_> = paths.iter().take(10).map(|path| text::quoted(path)).collect();
    Error::invalid(
        format!("`with_init_path` cannot run {}", names.join(", ")),
        "it runs `.sql` and `.sql.gz` files where their tool expects them; run other set-up in a \
         seed, or move it out of the folder",
    )
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Each file holds its own name, unless `=` gives its text. A `+` marks a transaction.
    fn order(names: &str) -> Result<String, String> {
        let dir = tempfile::tempdir().unwrap();
        for file in names.split(" | ") {
            let (name, text) = file.split_once('=').unwrap_or((file, file));
            fs::create_dir_all(dir.path().join(name).parent().unwrap()).unwrap();
            fs::write(dir.path().join(name), text).unwrap();
        }
        let scripts = scripts(dir.path(), Dialect::Postgres).map_err(|error| error.to_string())?;
        let shown = scripts.iter().map(|script| {
            let text = String::from_utf8_lossy(&script.sql).replace("\n;\n", " ");
            format!("{}{}", if script.runs_in_transaction() { "+" } else { "" }, text.trim())
        });
        Ok(shown.collect::<Vec<_>>().join(" | "))
    }

    #[test]
    fn a_folder_gives_only_the_scripts_that_go_up() {
        let files = "10_c.SQL | 2_b.up.sql | 2_b.down.sql | 3_n.sql=-- no-transaction | seeds/1_s.sql | \
                     users__all.sql | ._x.sql | README.md | CHANGELOG | mod.rs | old.sql.bak | rows.csv";
        let expected =
            "+2_b.up.sql | -- no-transaction | +10_c.SQL | seeds/1_s.sql | users__all.sql";
        assert_eq!(order(files).unwrap(), expected);
    }

    #[test]
    fn diesels_versions_are_text_without_dashes() {
        let files = "2019-08-09-101112_b/up.sql=b | 2019-08-09-101112_b/down.sql | data_fix.sql | \
                     20160304050607_a/UP.SQL=a | 2025-01-01-000000-0000_c/up.sql=c | \
                     20250202000000_d/up.sql=d | 20250202000000_d/metadata.toml=run_in_transaction = false";
        assert_eq!(order(files).unwrap(), "+a | +b | +c | d");
        assert_eq!(order("10_b/up.sql=b | 9_a/up.sql=a | 11_c.sql=c").unwrap(), "+a | +b | +c");
    }

    #[test]
    fn flyway_goes_by_versions_and_events_and_not_by_folders() {
        let files = "afterMigrate.sql=after | afterMigrate__b.sql=later | beforeMigrate.sql=before | \
                     afterMigrateError.sql | beforeClean.sql | R__a_b.sql=r2 | R__a.sql=r1 | \
                     a/V1.10__x.sql=v3 | z/V1_9__x.sql=v2 | V01.0.sql=v1 | U1__x.sql | \
                     afterVersioned.sql=mid | V2__x.sql=v4 | V2__x.sql.conf=executeInTransaction=false";
        let expected = "+before | +v1 | +v2 | +v3 | v4 | +mid | +r1 | +r2 | +after | +later";
        assert_eq!(order(files).unwrap(), expected);
    }

    #[test]
    fn flyway_starts_from_its_last_baseline_and_wraps_each_migration_in_its_callbacks() {
        let files = "B1__a.sql | V1__a.sql | B2__b.sql=base | V2__b.sql | V3__c.sql=c | \
                     beforeEachMigrate.sql=pre | afterEachMigrate.sql=post";
        assert_eq!(order(files).unwrap(), "+pre base post | +pre c post");
    }

    #[test]
    fn what_flyway_would_pass_over_keeps_the_place_of_its_path() {
        let files =
            "init.sql=a | m/V1__a.sql=b | m/V2_typo.sql=c | m/V3__c.sql=d | test/data.sql=e";
        assert_eq!(order(files).unwrap(), "+a | +b | +c | +d | +e");
    }

    #[test]
    fn a_migration_that_a_later_one_includes_keeps_its_place() {
        assert_eq!(order("1.sql=a | 2.sql=b | 3.sql=\\ir 1.sql").unwrap(), "a | b | a");
        assert_eq!(order("1.sql=a | all.sql=\\ir 1.sql").unwrap(), "a");
    }

    #[test]
    fn a_file_that_is_named_runs_unless_it_is_a_program() {
        let dir = tempfile::tempdir().unwrap();
        for (name, runs) in [("a.ddl", true), ("a.dump", true), ("a.txt", true), ("a.sh", false)] {
            fs::write(dir.path().join(name), "select 1").unwrap();
            assert_eq!(scripts(&dir.path().join(name), Dialect::Postgres).is_ok(), runs, "{name}");
        }
    }

    #[test]
    fn a_way_down_is_refused_however_it_is_named() {
        for (up, down) in [
            ("1_t_up.sql", "1_t_down.sql=drop table if exists t"),
            ("2_drop.do.sql=drop table t", "2_drop.undo.sql=create table t ()"),
            ("2_add_email.sql", "2_Rollback.sql"),
            ("002_AddEmail.sql", "002_AddEmailRollback.sql"),
            ("2_undo_flag_up.sql=create table t ()", "2_undo_flag_down.sql"),
            ("2_add_email.sql", "2_revert_email.sql=alter table t drop column email"),
            ("deploy/drop.sql", "revert/drop.sql=create table t ()"),
            ("migrations/2_add.sql", "rollbacks/2_remove.sql"),
            ("schema.sql", "schema_rollback.sql=drop view if exists v"),
            ("2_email.sql", "rollback_2_email.sql=alter table t add email text"),
            ("20240102_b.sql", "Down-20240102-b.sql=create table b ()"),
            ("1_users.sql", "rollback.sql=drop table if exists t"),
            ("2_posts/migration.sql", "2_posts/rollback.sql=alter table t drop n"),
        ] {
            let error = order(&format!("{up} | {down}")).unwrap_err();
            let name = down.split('=').next().unwrap();
            assert!(error.contains(&format!("{name}` is named as a way down")), "{error}");
        }
    }

    #[test]
    fn a_word_such_as_down_may_say_what_a_file_is_about() {
        for files in [
            "1_scale.sql | 2_scale_down.sql=drop table t | 3_revert_scale.sql=drop table u",
            "1_users.sql | 1_undo_log.sql=create table u () | 1_markdown.sql",
            "vote_up.sql | vote_down.sql=drop function if exists f; create function f",
            "payments.sql | down_payments.sql=insert into t values (1)",
            "R__upgrade_plan.sql | R__downgrade_plan.sql=create or replace function f",
            "1_a/up.sql | 2_rollback/up.sql=drop table t",
            "schema.sql | scale_down.sql=update settings set replicas = 1",
        ] {
            assert_eq!(order(files).err(), None, "{files}");
        }
    }

    #[test]
    fn an_included_file_runs_once() {
        assert_eq!(order("main.sql=\\ir parts/a.psql | parts/a.psql=a").unwrap(), "a");
        assert_eq!(order("main.sql=\\ir a/b.sql | a/b.sql=b").unwrap(), "b");
    }

    #[test]
    fn what_cannot_be_run_as_its_tool_would_is_named() {
        for (files, named) in [
            ("1.sql | 3.sh | 4.sql.zst", "3.sh`, `"),
            ("1.sql | seed.py", "seed.py`"),
            ("1.sql | 2_setup", "2_setup`"),
            ("1.sql | 2.sql.txt", "2.sql.txt`"),
            ("1.sql | 2_seed.cjs", "2_seed.cjs`"),
            ("1.sql | seed=#!/bin/sh", "seed`"),
            ("1.sql | db.changelog-master.yaml", "changelog-master.yaml`"),
            ("V1__a.sql | R__views.java", "R__views.java`"),
            ("1_a.sql | _Archive/7_b.sql", "7_b.sql`"),
            ("1_a/up.sql | retired/2018_b/up.sql", "2018_b/up.sql`"),
            ("1_a/up.sql | 1_a/more.sql", "more.sql`"),
            ("V1__a.sql | U2__b.sql", "U2__b.sql`"),
            ("V1__a.sql | V2__b.rs", "V2__b.rs`"),
            ("V1__a.sql | afterEachMigrateStatement.sql", "afterEachMigrateStatement.sql`"),
            ("a/V1__a.sql | b/V1.0__b.sql", "have the same version"),
            ("V1__a.sql=grant all on t to ${owner}", "placeholder `${owner}`"),
            ("V1__a.sql | V1__a.sql.conf=shouldExecute=false", "`shouldExecute`"),
            (
                "1.do.sql=create table t () | 1.undo.sql=drop table t | 2.do.sql",
                "1.undo.sql` drops",
            ),
        ] {
            let error = order(files).unwrap_err();
            assert!(error.contains(named), "{files}: {error}");
        }
    }
}
