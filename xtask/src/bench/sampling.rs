use std::collections::BTreeMap;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};

use crate::shell;

type Measure<'a> = Box<dyn FnMut() -> Result<f64> + 'a>;

/// Measurements that take turns, so that whatever else the machine does falls on all alike.
#[derive(Default)]
pub(super) struct Turns<'a>(Vec<(String, Measure<'a>)>);

impl<'a> Turns<'a> {
    pub(super) fn add(&mut self, name: impl ToString, measure: impl FnMut() -> Result<f64> + 'a) {
        self.0.push((name.to_string(), Box::new(measure)));
    }

    /// Each round begins with the next measurement, so that none always comes first.
    pub(super) fn take(mut self, rounds: usize) -> Result<Samples> {
        let mut samples = Samples::default();
        for _ in 0..rounds {
            for (name, measure) in &mut self.0 {
                samples.add(&*name, measure().with_context(|| name.clone())?);
            }
            let next = self.0.len().min(1);
            self.0.rotate_left(next);
        }
        Ok(samples)
    }
}

#[derive(Default)]
pub(super) struct Samples(BTreeMap<String, Vec<f64>>);

impl Samples {
    pub(super) fn add(&mut self, name: impl ToString, value: f64) {
        self.0.entry(name.to_string()).or_default().push(value);
    }

    /// `None` for what was not measured.
    pub(super) fn median(&self, name: &str) -> Option<f64> {
        let mut values = self.0.get(name)?.clone();
        values.sort_by(f64::total_cmp);
        Some(values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]))
    }
}

/// The milliseconds from a command's start to its successful end.
pub(super) fn time(command: &mut Command) -> Result<f64> {
    let began = Instant::now();
    shell::output(command)?;
    Ok(began.elapsed().as_secs_f64() * 1e3)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::Turns;

    #[test]
    fn measurements_alternate_and_give_their_medians() {
        let clock = Cell::new(0.0);
        let mut turns = Turns::default();
        for name in ["a", "b"] {
            turns.add(name, || Ok(clock.replace(clock.get() + 1.0)));
        }
        // `a` sees 0, 3 and 4, and `b` sees 1, 2 and 5.
        let samples = turns.take(3).unwrap();
        assert_eq!(["a", "b", "c"].map(|name| samples.median(name)), [Some(3.0), Some(2.0), None]);
    }
}
