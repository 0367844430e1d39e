//! Diesel's layout: a folder for each migration, with an `up.sql` in it.

use std::collections::BTreeSet;

use super::listing::File;
use super::{Plan, Step};
use crate::Result;
use crate::modules::scripts::migrations::diesel::{runs_in_transaction, version_of};

/// Shorter versions are counters that someone has typed, and no dates.
const DATE_DIGITS: usize = 8;

pub(super) fn is_its_folder(files: &[&File]) -> bool {
    files.iter().any(|file| is_migration(file))
}

pub(super) fn plan<'a>(files: &[&'a File]) -> Result<Plan<'a>> {
    let migrations = files.iter().filter(|file| is_migration(file));
    let their_folders: BTreeSet<_> = migrations.map(|file| &file.names[0]).collect();
    let mut plan = Plan::default();
    for &file in files {
        if is_migration(file) {
            plan.steps.push(Step::alone(file, runs_in_transaction(&file.path)?));
        } else if their_folders.contains(&file.names[0])
            || file.stem() == "up"
            || file.is_archived()
        {
            plan.strays.push(file);
        } else if file.depth() == 1 && !file.name().starts_with(char::is_numeric) {
            plan.ignored.push(file);
        } else {
            plan.steps.push(Step::alone(file, file.depth() == 1));
        }
    }
    // As text, 10 would come before 9, which is not the order in which they were written.
    let is_dated =
        |file: &File| version(file).bytes().filter(u8::is_ascii_digit).count() >= DATE_DIGITS;
    if plan.steps.iter().any(|step| is_dated(step.file) && !is_initial_setup(step.file)) {
        plan.steps.sort_by_cached_key(|step| version(step.file));
    }
    Ok(plan)
}

fn is_migration(file: &File) -> bool {
    file.depth() == 2 && file.stem() == "up"
}

/// `diesel setup` writes it, with fourteen zeroes.
fn is_initial_setup(file: &File) -> bool {
    version(file).bytes().all(|digit| digit == b'0')
}

fn version(file: &File) -> String {
    version_of(&file.names[0])
}
