//! The table of `RIGHTSIZE_TIMINGS` is printed last, by whoever cleans up after the run.

use std::fs::{self, File};
use std::io::{self, Write};
use std::time::Duration;

use super::Ledger;
use crate::context::{Connection, Run, context};
use crate::host::timings::{Entry, table};
use crate::host::{self, json};

const FILE: &str = "timings";

/// Prints the table if this process is the run, and otherwise leaves its part to the run's keeper.
pub(super) fn report_process() {
    let entries = host::timings().take_entries();
    let Some(connection) = context().existing_connection().filter(|_| !entries.is_empty()) else {
        return;
    };
    match Run::current(connection) {
        Some(run) => leave_to_keeper(&entries, connection, &run),
        None => print(&entries, &[]),
    }
}

pub(super) fn report_run(run_id: &str, removed: &[(String, Duration)]) {
    if let Ok(text) = fs::read_to_string(Run::directory_of(run_id).join(FILE)) {
        let entries: Vec<Entry> = text.lines().flat_map(serde_json::from_str).collect();
        print(&entries, removed);
    }
}

fn leave_to_keeper(entries: &[Entry], connection: &Connection, run: &Run) {
    let lines: String = entries.iter().map(|entry| json::text(entry) + "\n").collect();
    if let Ok(_lock) = Ledger::of_run(run).open(connection) {
        let file = File::options().append(true).create(true).open(run.directory().join(FILE));
        let _ = file.and_then(|mut file| file.write_all(lines.as_bytes()));
    }
}

fn print(entries: &[Entry], removed: &[(String, Duration)]) {
    let _ = io::stderr().write_all(table(entries, removed).as_bytes());
}
