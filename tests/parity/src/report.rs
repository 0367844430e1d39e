//! `score.json` and `report.md`.

use std::fmt::{self, Display, Formatter};
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::json;

use crate::coverage::Coverage;
use crate::score::{self, Comparison, Findings};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Report {
    fixture_score: f64,
    /// How many dimensions that score is over.
    dimensions: usize,
    backend_score: f64,
    pub(crate) option_coverage: Coverage,
    /// What ended the run early.
    error: Option<String>,
    #[serde(flatten)]
    findings: Findings,
}

impl Report {
    pub(crate) fn new(
        findings: Findings,
        option_coverage: Coverage,
        error: Option<String>,
    ) -> Self {
        Self {
            fixture_score: score::score(&findings.comparisons),
            dimensions: findings.comparisons.len(),
            backend_score: score::score(&findings.backend_comparisons),
            option_coverage,
            error,
            findings,
        }
    }

    /// An earlier run's files must not pass for this one's.
    pub(crate) fn clear(directory: &Path) -> Result<()> {
        let remove = |name| match fs::remove_file(directory.join(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result,
        };
        fs::create_dir_all(directory)
            .and_then(|()| ["score.json", "report.md", "run.log"].into_iter().try_for_each(remove))
            .with_context(|| format!("cannot write to `{}`", directory.display()))
    }

    pub(crate) fn write(&self, directory: &Path) -> Result<()> {
        fs::write(directory.join("score.json"), serde_json::to_string_pretty(self)? + "\n")
            .and_then(|()| fs::write(directory.join("report.md"), self.to_string()))
            .with_context(|| format!("cannot write to `{}`", directory.display()))
    }

    pub(crate) fn summary(&self) -> String {
        let fixtures = match (&self.findings.skipped, &self.error) {
            (Some(reason), _) => format!("skipped: {reason}"),
            (_, Some(error)) => format!("incomplete: {error}"),
            _ => format!("{:.3} over {} dimensions", self.fixture_score, self.dimensions),
        };
        let Coverage { score, distinct, complete, problems, options } = &self.option_coverage;
        let options = match complete {
            true => format!("{score:.3} over {distinct} options, under {} names", options.len()),
            false => format!("incomplete: {}", problems.join("; ")),
        };
        format!("- fixture score: {fixtures}\n- option coverage: {options}")
    }
}

impl Display for Report {
    fn fmt(&self, page: &mut Formatter<'_>) -> fmt::Result {
        let Findings { comparisons, backend_comparisons, interoperation, .. } = &self.findings;
        writeln!(page, "# Parity\n\n{}", self.summary())?;
        table(page, "Against the references, on Docker", comparisons)?;
        table(page, "Our other backends against our Docker side", backend_comparisons)?;
        for backend in &self.findings.unusable_backends {
            writeln!(page, "\nNot usable here: {backend}")?;
        }
        if !interoperation.is_empty() {
            writeln!(page, "\n## With the published rightsize\n")?;
        }
        for handover in interoperation {
            writeln!(page, "- {}: {}", handover.check, handover.error.as_deref().unwrap_or("yes"))?;
        }
        writeln!(page, "\n## Options\n\n| option | of | ours |\n|---|---|---|")?;
        for (name, entry) in &self.option_coverage.options {
            let references: Vec<&str> = entry.references.iter().map(|it| it.name()).collect();
            let ours = entry.covered_by.as_ref().map_or("none".into(), |it| format!("`{it}`"));
            writeln!(page, "| `{name}` | {} | {ours} |", references.join(", "))?;
        }
        Ok(())
    }
}

fn table(page: &mut Formatter<'_>, title: &str, comparisons: &[Comparison]) -> fmt::Result {
    if comparisons.is_empty() {
        return Ok(());
    }
    writeln!(page, "\n## {title}: {:.3}\n", score::score(comparisons))?;
    writeln!(page, "| fixture | against | matched | differs in |\n|---|---|---|---|")?;
    for row in comparisons.chunk_by(|a, b| (a.fixture, &a.against) == (b.fixture, &b.against)) {
        let differing: Vec<&str> =
            row.iter().filter(|it| !it.matched).map(|it| it.dimension).collect();
        let Comparison { fixture, against, .. } = &row[0];
        let (matched, all) = (row.len() - differing.len(), row.len());
        writeln!(
            page,
            "| {fixture} | {against} | {matched} of {all} | {} |",
            differing.join(", ")
        )?;
    }
    for difference in comparisons.iter().filter(|it| !it.matched) {
        let Comparison { fixture, against, dimension, ours, theirs, .. } = difference;
        writeln!(page, "\n### {fixture}, {against}: {dimension}\n")?;
        writeln!(page, "```json\n{:#}\n```", json!({ "ours": ours, against: theirs }))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn a_skipped_run_has_no_dimensions_but_a_reason_and_its_coverage() {
        let mut findings = Findings::default();
        findings.skip("no engine").unwrap();
        let coverage = Coverage {
            score: 0.5,
            distinct: 2,
            complete: true,
            problems: vec![],
            options: [].into(),
        };
        let directory = tempfile::tempdir().unwrap();
        Report::new(findings, coverage, None).write(directory.path()).unwrap();

        let read = |name: &str| fs::read_to_string(directory.path().join(name)).unwrap();
        let json: Value = serde_json::from_str(&read("score.json")).unwrap();
        let fields = ["/fixtureScore", "/dimensions", "/skipped", "/optionCoverage/score"];
        assert_eq!(json!(fields.map(|it| json.pointer(it))), json!([0.0, 0, "no engine", 0.5]));
        assert!(read("report.md").contains("fixture score: skipped: no engine"));
    }
}
