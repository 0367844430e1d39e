//! Figures, their ratios and their targets, as Markdown.

use std::process::Command;
use std::{env, fs, thread};

use anyhow::{Context, Result};

use super::chart::Chart;
use crate::shell;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unit {
    Milliseconds,
    Megabytes,
    Crates,
    Calls,
}

impl Unit {
    pub(super) fn show(self, value: f64) -> String {
        match self {
            Self::Milliseconds if value.round() >= 1e3 => format!("{} s", rounded(value / 1e3)),
            Self::Milliseconds => format!("{} ms", rounded(value)),
            Self::Megabytes => format!("{} MB", rounded(value)),
            Self::Calls => rounded(value),
            Self::Crates => value.to_string(),
        }
    }
}

/// To three significant digits, for values from 1 to 999.
fn rounded(value: f64) -> String {
    let decimals = [100.0, 10.0].iter().filter(|&&bound| value < bound).count();
    format!("{value:.decimals$}")
}

#[derive(Clone, Copy)]
pub(super) enum Target {
    /// The other figure is at least this many times ours.
    Faster(f64),
    /// Ours is at most this many times the other figure.
    AtMost(f64),
    /// Ours is below the other figure.
    Below,
    /// Ours differs from the other figure by at most this many per cent.
    Within(f64),
    /// Ours is below this figure, and has no other beside it.
    Budget(f64),
    /// The ratio is only shown.
    Unset,
}

pub(super) struct Row {
    pub(super) work: String,
    pub(super) unit: Unit,
    pub(super) ours: Option<f64>,
    pub(super) against: &'static str,
    pub(super) theirs: Option<f64>,
    pub(super) target: Target,
}

impl Row {
    fn figures(&self) -> Vec<String> {
        let show = |value: Option<f64>| value.map_or("-".to_owned(), |it| self.unit.show(it));
        let ratio = match (self.ours.zip(self.theirs), self.target) {
            (Some((ours, theirs)), Target::Faster(_)) => {
                format!("{}× faster", rounded(theirs / ours))
            }
            (Some((ours, theirs)), _) => format!("{}×", rounded(ours / theirs)),
            (None, _) => "-".to_owned(),
        };
        vec![self.work.clone(), show(self.ours), self.against.into(), show(self.theirs), ratio]
    }

    /// `None` if it has no target, or lacks a figure that its target is about.
    fn verdict(&self) -> Option<String> {
        let ours = self.ours?;
        let (target, is_met) = match self.target {
            Target::Faster(times) => (format!("{times}× faster"), ours * times <= self.theirs?),
            Target::AtMost(times) => (format!("at most {times}×"), ours <= self.theirs? * times),
            Target::Below => ("below 1×".to_owned(), ours < self.theirs?),
            Target::Within(percent) => {
                (format!("within {percent}%"), (ours / self.theirs? - 1.0).abs() * 100.0 <= percent)
            }
            Target::Budget(most) => (format!("below {}", self.unit.show(most)), ours < most),
            Target::Unset => return None,
        };
        Some(format!("{target}: {}", if is_met { "met" } else { "**missed**" }))
    }
}

pub(super) struct Table {
    pub(super) rounds: usize,
    pub(super) rows: Vec<Row>,
    pub(super) chart: Option<Chart>,
}

impl Table {
    pub(super) fn new(rounds: usize, rows: impl IntoIterator<Item = Row>) -> Self {
        Self { rounds, rows: rows.into_iter().collect(), chart: None }
    }

    /// For the manual, whose readers want the figures alone.
    pub(super) fn figures(&self) -> String {
        self.markdown(&[], Row::figures)
    }

    /// For the terminal, where whoever tunes the code wants the targets too.
    pub(super) fn with_targets(&self) -> String {
        self.markdown(&["target"], |row| {
            [row.figures(), vec![row.verdict().unwrap_or_default()]].concat()
        })
    }

    fn markdown(&self, further_headings: &[&str], cells: impl Fn(&Row) -> Vec<String>) -> String {
        let headings = ["work", "rightsize", "against", "its figure", "ratio"].iter();
        let mut lines: Vec<Vec<_>> =
            vec![headings.chain(further_headings).map(ToString::to_string).collect()];
        lines.extend(self.rows.iter().filter(|row| row.ours.is_some()).map(cells));
        let widths: Vec<_> = (0..lines[0].len())
            .map(|column| lines.iter().map(|line| line[column].chars().count()).fold(0, usize::max))
            .collect();
        lines.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
        let join = |line: &Vec<String>| {
            let cells = line.iter().zip(&widths).map(|(cell, width)| format!("| {cell:width$} "));
            format!("{}|\n", cells.collect::<String>())
        };
        lines.iter().map(join).collect()
    }
}

/// What a reader needs in order to judge or repeat the figures.
pub(super) fn circumstances(rounds: usize) -> String {
    let ask = |program: &str, arguments: &[&str]| {
        let answer = shell::output(Command::new(program).args(arguments));
        answer.map_or("unknown".to_owned(), |text| text.trim().to_owned())
    };
    let processors = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = processors.lines().find_map(|line| line.strip_prefix("model name\t: "));
    let figures = if rounds == 1 { "One run".to_owned() } else { format!("Medians of {rounds}") };
    format!(
        "{figures}, on {} cores ({}) with {}, Docker {} and Rust {}.",
        thread::available_parallelism().map_or(1, usize::from),
        model.unwrap_or(env::consts::ARCH),
        ask("uname", &["-sr"]),
        ask("docker", &["version", "--format", "{{.Server.Version}}"]),
        ask("rustc", &["--version"]).split(' ').nth(1).unwrap_or("unknown"),
    )
}

/// Replaces what stands between `<!-- section -->` and `<!-- /section -->`.
pub(super) fn splice(page: &str, section: &str, text: &str) -> Result<String> {
    let (open, close) = (format!("<!-- {section} -->"), format!("<!-- /{section} -->"));
    let (before, after) = (page.split_once(&open))
        .and_then(|(before, rest)| Some((before, rest.split_once(&close)?.1)))
        .with_context(|| format!("the page lacks `{open}` or `{close}`"))?;
    Ok(format!("{before}{open}\n{text}{close}{after}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_terminal_says_which_targets_are_missed_and_the_manual_does_not() {
        let row = |ours, theirs, target| Row {
            work: "w".to_owned(),
            unit: Unit::Milliseconds,
            ours,
            against: "peer",
            theirs,
            target,
        };
        let rows = [
            row(Some(120.0), Some(1500.0), Target::Faster(12.0)),
            row(Some(11.2), Some(10.0), Target::AtMost(1.1)),
            row(Some(1.0), None, Target::Below),
            row(Some(1.0), None, Target::Budget(5.0)),
            row(None, Some(1.0), Target::Below),
        ];
        let with_targets = "\
| work | rightsize | against | its figure | ratio        | target                   |
| ---- | --------- | ------- | ---------- | ------------ | ------------------------ |
| w    | 120 ms    | peer    | 1.50 s     | 12.5× faster | 12× faster: met          |
| w    | 11.2 ms   | peer    | 10.0 ms    | 1.12×        | at most 1.1×: **missed** |
| w    | 1.00 ms   | peer    | -          | -            |                          |
| w    | 1.00 ms   | peer    | -          | -            | below 5.00 ms: met       |
";
        let figures = "\
| work | rightsize | against | its figure | ratio        |
| ---- | --------- | ------- | ---------- | ------------ |
| w    | 120 ms    | peer    | 1.50 s     | 12.5× faster |
| w    | 11.2 ms   | peer    | 10.0 ms    | 1.12×        |
| w    | 1.00 ms   | peer    | -          | -            |
| w    | 1.00 ms   | peer    | -          | -            |
";
        let table = Table::new(1, rows);
        assert_eq!(table.with_targets(), with_targets);
        assert_eq!(table.figures(), figures);
    }

    #[test]
    fn splicing_replaces_one_section_alone() {
        let page = "<!-- a -->\n1\n<!-- /a -->\n<!-- b -->\n2\n<!-- /b -->\n";
        assert_eq!(splice(page, "b", "3\n").unwrap(), page.replace('2', "3"));
        assert!(splice(page, "c", "").is_err());
    }
}
