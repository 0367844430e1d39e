//! What has happened to one thing, and when, as a failed test prints it.

use std::collections::VecDeque;
use std::fmt::{self, Display};
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use super::lock;

/// As many as are kept, so that a test which runs for hours needs no more memory.
const LIMIT: usize = 100;

pub(crate) struct Events {
    subject: String,
    began: Instant,
    /// Servers' logs have the time of day, so the report has it too.
    began_at: SystemTime,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    latest: VecDeque<Event>,
    forgotten: usize,
}

struct Event {
    after: Duration,
    text: String,
    /// How often it has happened in a row.
    times: usize,
}

impl Events {
    pub(crate) fn new(subject: String) -> Self {
        Self { subject, began: Instant::now(), began_at: SystemTime::now(), log: Mutex::default() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        lock(&self.log).latest.is_empty()
    }

    pub(crate) fn record(&self, text: String) {
        let mut log = lock(&self.log);
        if let Some(last) = log.latest.back_mut().filter(|last| last.text == text) {
            last.times += 1;
            return;
        }
        if log.latest.len() == LIMIT {
            log.forgotten += log.latest.pop_front().map_or(0, |oldest| oldest.times);
        }
        log.latest.push_back(Event { after: self.began.elapsed(), text, times: 1 });
    }
}

impl Display for Events {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let log = lock(&self.log);
        write!(formatter, "{}:", self.subject)?;
        if log.forgotten > 0 {
            write!(formatter, "\n  ({} earlier events are left out)", log.forgotten)?;
        }
        for Event { after, text, times } in &log.latest {
            let at = humantime::format_rfc3339_millis(self.began_at + *after);
            write!(formatter, "\n  {at} +{:.3}s  {text}", after.as_secs_f64())?;
            if *times > 1 {
                write!(formatter, " ({times} times)")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_are_counted_and_only_the_latest_are_kept() {
        let events = Events::new("a pump".to_owned());
        ["on", "on", "on"].into_iter().for_each(|text| events.record(text.to_owned()));
        let report = events.to_string();
        assert!(
            report.starts_with("a pump:\n  2") && report.ends_with("s  on (3 times)"),
            "{report}"
        );

        (0..=LIMIT).for_each(|number| events.record(format!("stroke {number}")));
        let report = events.to_string();
        let lines: Vec<_> = report.lines().collect();
        assert_eq!((lines.len(), lines[1]), (LIMIT + 2, "  (4 earlier events are left out)"));
        assert!(lines[2].ends_with("stroke 1") && report.ends_with("stroke 100"), "{report}");
    }
}
