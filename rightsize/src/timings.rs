//! Where a run's time goes: `tracing` spans, and the table of `RIGHTSIZE_TIMINGS`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tracing::{Instrument, Span, info_span};

use crate::cleanup::{self, Ledger};
use crate::connection::Connection;
use crate::engine::lock;
use crate::json;
use crate::run::Run;
use crate::settings::settings;

const FILE: &str = "timings";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Phase {
    Pull,
    Start,
    Wait,
    Seed,
    Teardown,
}

impl Phase {
    fn span(self, fixture: &str) -> Span {
        match self {
            Self::Pull => info_span!("pull", fixture),
            Self::Start => info_span!("start", fixture),
            Self::Wait => info_span!("wait", fixture),
            Self::Seed => info_span!("seed", fixture),
            Self::Teardown => info_span!("teardown", fixture),
        }
    }
}

#[derive(Serialize, Deserialize)]
enum Entry {
    Spent {
        fixture: String,
        phase: Phase,
        time: Duration,
    },
    /// The keeper will remove this container, and knows it only by name.
    Left {
        fixture: String,
        container: String,
    },
}

static ENTRIES: Mutex<Vec<Entry>> = Mutex::new(Vec::new());

pub(crate) async fn measure<F: Future>(fixture: &str, phase: Phase, work: F) -> F::Output {
    let began = Instant::now();
    let output = work.instrument(phase.span(fixture)).await;
    record(fixture, phase, began.elapsed());
    output
}

pub(crate) fn record(fixture: &str, phase: Phase, time: Duration) {
    add(|| Entry::Spent { fixture: fixture.to_owned(), phase, time });
}

pub(crate) fn left_to_keeper(fixture: &str, container: &str) {
    add(|| Entry::Left { fixture: fixture.to_owned(), container: container.to_owned() });
}

fn add(entry: impl FnOnce() -> Entry) {
    if settings().timings {
        cleanup::hook_exit();
        lock(&ENTRIES).push(entry());
    }
}

/// Prints the table if this process is the run, and otherwise leaves its part to the run's keeper.
pub(crate) fn report_process() {
    let entries = std::mem::take(&mut *lock(&ENTRIES));
    if entries.is_empty() {
        return;
    }
    let run = Connection::existing().and_then(|it| Some((it, Run::current(it)?)));
    let Some((connection, run)) = run else { return print(&entries, &[]) };
    let lines: String = entries.iter().map(|entry| json::text(entry) + "\n").collect();
    if let Ok(_lock) = Ledger::of_run(&run).open(connection) {
        let file = File::options().append(true).create(true).open(run.directory().join(FILE));
        let _ = file.and_then(|mut file| file.write_all(lines.as_bytes()));
    }
}

pub(crate) fn report_run(directory: &Path, removed: &[(String, Duration)]) {
    if let Ok(text) = fs::read_to_string(directory.join(FILE)) {
        let entries: Vec<Entry> = text.lines().flat_map(serde_json::from_str).collect();
        print(&entries, removed);
    }
}

fn print(entries: &[Entry], removed: &[(String, Duration)]) {
    let _ = io::stderr().write_all(table(entries, removed).as_bytes());
}

fn table(entries: &[Entry], removed: &[(String, Duration)]) -> String {
    let mut rows: BTreeMap<&str, (usize, [Duration; 5])> = BTreeMap::new();
    for entry in entries {
        let (fixture, phase, time) = match entry {
            Entry::Spent { fixture, phase, time } => (fixture, *phase, *time),
            Entry::Left { fixture, container } => {
                let removal = removed.iter().find(|(name, _)| name == container);
                (fixture, Phase::Teardown, removal.map_or(Duration::ZERO, |(_, time)| *time))
            }
        };
        let (starts, times) = rows.entry(fixture).or_default();
        *starts += usize::from(phase == Phase::Start);
        times[phase as usize] += time;
    }
    let mut rows: Vec<_> = rows.into_iter().collect();
    rows.sort_by_key(|(_, (_, times))| std::cmp::Reverse(times.iter().sum::<Duration>()));
    let width = rows.iter().map(|(name, _)| name.chars().count()).fold("fixture".len(), usize::max);
    let line = |name: &str, cells: &[String]| {
        let cells: String = cells.iter().map(|cell| format!("{cell:>10}")).collect();
        format!("{name:width$}{cells}\n")
    };
    let heading = ["starts", "pull", "start", "wait", "seed", "teardown"].map(String::from);
    let mut table =
        format!("\nrightsize timings, in ms over all starts\n{}", line("fixture", &heading));
    for (name, (starts, times)) in rows {
        let times = times.iter().map(|time| time.as_millis().to_string());
        table += &line(name, &[starts.to_string()].into_iter().chain(times).collect::<Vec<_>>());
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_sums_each_fixture_and_puts_the_slowest_first() {
        let spent = |fixture: &str, phase, ms| Entry::Spent {
            fixture: fixture.to_owned(),
            phase,
            time: Duration::from_millis(ms),
        };
        let entries = [
            spent("Db", Phase::Start, 2),
            spent("Db", Phase::Start, 3),
            spent("Pg", Phase::Start, 200),
            spent("Pg", Phase::Seed, 40),
            Entry::Left { fixture: "Pg".to_owned(), container: "rz-1".to_owned() },
        ];
        let expected = "
rightsize timings, in ms over all starts
fixture    starts      pull     start      wait      seed  teardown
Pg              1         0       200         0        40       120
Db              2         0         5         0         0         0
";
        assert_eq!(table(&entries, &[("rz-1".to_owned(), Duration::from_millis(120))]), expected);
    }
}
