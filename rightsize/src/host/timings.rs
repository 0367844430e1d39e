//! Where a run's time goes: `tracing` spans, and the table of `RIGHTSIZE_TIMINGS`.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tracing::{Instrument, Span, info_span};

use super::lock;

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
pub(crate) enum Entry {
    Spent {
        fixture: String,
        phase: Phase,
        time: Duration,
    },
    /// Whether a container has started warm, and if not, why.
    Started {
        fixture: String,
        how: String,
    },
    /// The keeper will remove this container, and knows it only by name.
    Left {
        fixture: String,
        container: String,
    },
}

/// What this process has measured. It stays empty unless the table is asked for.
pub(crate) struct Timings {
    is_enabled: bool,
    entries: Mutex<Vec<Entry>>,
}

impl Timings {
    pub(crate) fn new(is_enabled: bool) -> Self {
        Self { is_enabled, entries: Mutex::default() }
    }

    pub(crate) async fn measure<F: Future>(
        &self,
        fixture: &str,
        phase: Phase,
        work: F,
    ) -> F::Output {
        let began = Instant::now();
        let output = work.instrument(phase.span(fixture)).await;
        self.add(Entry::Spent { fixture: fixture.to_owned(), phase, time: began.elapsed() });
        output
    }

    pub(crate) fn started(&self, fixture: &str, how: String) {
        self.add(Entry::Started { fixture: fixture.to_owned(), how });
    }

    pub(crate) fn left_to_keeper(&self, fixture: &str, container: &str) {
        self.add(Entry::Left { fixture: fixture.to_owned(), container: container.to_owned() });
    }

    pub(crate) fn take_entries(&self) -> Vec<Entry> {
        std::mem::take(&mut *lock(&self.entries))
    }

    fn add(&self, entry: Entry) {
        if self.is_enabled {
            lock(&self.entries).push(entry);
        }
    }
}

/// `removed` has each container that the keeper has removed, with the time that that took.
pub(crate) fn table(entries: &[Entry], removed: &[(String, Duration)]) -> String {
    let mut rows: BTreeMap<&str, (usize, [Duration; 5])> = BTreeMap::new();
    for entry in entries {
        let (fixture, phase, time) = match entry {
            Entry::Spent { fixture, phase, time } => (fixture, *phase, *time),
            Entry::Started { .. } => continue,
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
    table + &kinds_of_start(entries)
}

fn kinds_of_start(entries: &[Entry]) -> String {
    let mut counts: BTreeMap<_, usize> = BTreeMap::new();
    for entry in entries {
        if let Entry::Started { fixture, how } = entry {
            *counts.entry((fixture, how)).or_default() += 1;
        }
    }
    let line = |((fixture, how), count)| match count {
        1 => format!("`{fixture}` {how}\n"),
        _ => format!("`{fixture}`, {count} times, {how}\n"),
    };
    let lines: String = counts.into_iter().map(line).collect();
    if lines.is_empty() { lines } else { format!("\n{lines}") }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn work_is_recorded_only_if_the_table_is_asked_for() {
        for (is_enabled, entries) in [(true, 1), (false, 0)] {
            let timings = Timings::new(is_enabled);
            assert_eq!(timings.measure("Db", Phase::Seed, async { 7 }).now_or_never(), Some(7));
            assert_eq!(timings.take_entries().len(), entries);
        }
    }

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
            Entry::Started { fixture: "Pg".to_owned(), how: "started warm".to_owned() },
            Entry::Left { fixture: "Pg".to_owned(), container: "rz-1".to_owned() },
        ];
        let expected = "
rightsize timings, in ms over all starts
fixture    starts      pull     start      wait      seed  teardown
Pg              1         0       200         0        40       120
Db              2         0         5         0         0         0

`Pg` started warm
";
        assert_eq!(table(&entries, &[("rz-1".to_owned(), Duration::from_millis(120))]), expected);
    }
}
