//! Observations side by side.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Observation {
    Value(Value),
    Error(String),
}

/// By dimension.
pub(crate) type Observations = BTreeMap<&'static str, Observation>;

/// One dimension of one fixture, on our Docker side and on another.
#[derive(Serialize)]
pub(crate) struct Comparison {
    pub(crate) fixture: &'static str,
    pub(crate) against: String,
    pub(crate) dimension: &'static str,
    pub(crate) matched: bool,
    pub(crate) ours: Observation,
    pub(crate) theirs: Observation,
}

/// One library's use of what the other has left.
#[derive(Serialize)]
pub(crate) struct Handover {
    pub(crate) check: String,
    pub(crate) error: Option<String>,
}

/// What a run has found so far.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Findings {
    /// Why no fixture was run.
    pub(crate) skipped: Option<String>,
    pub(crate) comparisons: Vec<Comparison>,
    pub(crate) backend_comparisons: Vec<Comparison>,
    /// Each as `name: reason`.
    pub(crate) unusable_backends: Vec<String>,
    pub(crate) interoperation: Vec<Handover>,
}

impl Findings {
    pub(crate) fn skip(&mut self, reason: impl ToString) -> Result<()> {
        self.skipped = Some(reason.to_string());
        Ok(())
    }
}

pub(crate) fn compare(
    fixture: &'static str,
    against: &str,
    ours: &Observations,
    theirs: Observations,
) -> Vec<Comparison> {
    let compare = |(dimension, theirs)| {
        let ours = ours[dimension].clone();
        let matched = matches!(ours, Observation::Value(_)) && ours == theirs;
        Comparison { fixture, against: against.to_owned(), dimension, matched, ours, theirs }
    };
    theirs.into_iter().map(compare).collect()
}

/// Matched over all, and 0 if there are none.
pub(crate) fn score(comparisons: &[Comparison]) -> f64 {
    let matched = comparisons.iter().filter(|it| it.matched).count();
    matched as f64 / comparisons.len().max(1) as f64
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Observation::{Error, Value};
    use super::*;

    #[test]
    fn only_two_successful_and_equal_observations_match() {
        let failure = || Error("no".to_owned());
        let ours = [
            ("command", Value(json!(["a", "b"]))),
            ("failures", failure()),
            ("half", Value(json!("no"))),
            ("map", Value(json!({ "a": 1, "b": 2 }))),
        ];
        let theirs = [
            ("command", Value(json!(["b", "a"]))),
            ("failures", failure()),
            ("half", failure()),
            ("map", Value(json!({ "b": 2, "a": 1 }))),
        ];
        let comparisons = compare("fixture", "side", &ours.into(), theirs.into());
        let matched: Vec<bool> = comparisons.iter().map(|it| it.matched).collect();
        assert_eq!(matched, [false, false, false, true]);
        assert_eq!((score(&comparisons), score(&[])), (0.25, 0.0));
    }
}
