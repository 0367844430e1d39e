//! Figures, their ratios and their targets, as Markdown.

use std::fmt::{self, Display};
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
            Self::Milliseconds if value >= 1e3 => format!("{} s", rounded(value / 1e3)),
            Self::Milliseconds => format!("{} ms", rounded(value)),
            Self::Megabytes => format!("{} MB", rounded(value)),
            Self::Calls => rounded(value),
            Self::Crates => value.to_string(),
        }
    }
}

/// To three significant digits, for values from 1 to 999.
pub(super) fn rounded(value: f64) -> String {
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
    fn cells(&self) -> [String; 6] {
        let show = |value: Option<f64>| value.map_or("-".to_owned(), |it| self.unit.show(it));
        let [ratio, target] =
            self.ours.zip(self.theirs).map(|it| self.judge(it)).unwrap_or_default();
        [self.work.clone(), show(self.ours), self.against.into(), show(self.theirs), ratio, target]
    }

    fn judge(&self, (ours, theirs): (f64, f64)) -> [String; 2] {
        let share = format!("{}×", rounded(ours / theirs));
        let (ratio, target, is_met) = match self.target {
            Target::Faster(times) => (
                format!("{}× faster", rounded(theirs / ours)),
                format!("{times}× faster"),
                ours * times <= theirs,
            ),
            Target::AtMost(times) => (share, format!("at most {times}×"), ours <= theirs * times),
            Target::Below => (share, "below 1×".to_owned(), ours < theirs),
            Target::Within(percent) => (
                share,
                format!("within {percent}%"),
                (ours / theirs - 1.0).abs() * 100.0 <= percent,
            ),
            Target::Unset => return [share, "none".to_owned()],
        };
        [ratio, format!("{target}: {}", if is_met { "met" } else { "**missed**" })]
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
}

impl Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let heading = ["work", "rightsize", "against", "its figure", "ratio", "target"];
        let mut lines = vec![heading.map(String::from)];
        lines.extend(self.rows.iter().filter(|row| row.ours.is_some()).map(Row::cells));
        let widths: [usize; 6] = std::array::from_fn(|column| {
            lines.iter().map(|line| line[column].chars().count()).fold(0, usize::max)
        });
        lines.insert(1, widths.map(|width| "-".repeat(width)));
        for line in lines {
            for (cell, width) in line.iter().zip(widths) {
                write!(formatter, "| {cell:width$} ")?;
            }
            writeln!(formatter, "|")?;
        }
        Ok(())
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
    format!(
        "Medians of {rounds}, on {} cores ({}) with {}, Docker {} and Rust {}.",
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
    fn a_table_says_which_targets_are_missed() {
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
            row(None, Some(1.0), Target::Below),
        ];
        let expected = "\
| work | rightsize | against | its figure | ratio        | target                   |
| ---- | --------- | ------- | ---------- | ------------ | ------------------------ |
| w    | 120 ms    | peer    | 1.50 s     | 12.5× faster | 12× faster: met          |
| w    | 11.2 ms   | peer    | 10.0 ms    | 1.12×        | at most 1.1×: **missed** |
| w    | 1.00 ms   | peer    | -          |              |                          |
";
        assert_eq!(Table::new(1, rows).to_string(), expected);
    }

    #[test]
    fn splicing_replaces_one_section_alone() {
        let page = "<!-- a -->\n1\n<!-- /a -->\n<!-- b -->\n2\n<!-- /b -->\n";
        assert_eq!(splice(page, "b", "3\n").unwrap(), page.replace('2', "3"));
        assert!(splice(page, "c", "").is_err());
    }
}
