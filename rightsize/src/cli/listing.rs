//! Lists, as a table for people or as JSON for programs.

use std::io::{self, Write};

use serde::Serialize;

use super::arguments::Format;

pub(super) trait Row<const N: usize>: Serialize {
    const HEADINGS: [&str; N];

    fn cells(&self) -> [String; N];
}

pub(super) fn print<R: Row<N>, const N: usize>(rows: &[R], format: Format) -> io::Result<()> {
    let text = match format {
        Format::Json => serde_json::to_string_pretty(rows)? + "\n",
        Format::Table => table(R::HEADINGS, rows.iter().map(R::cells)),
    };
    io::stdout().write_all(text.as_bytes())
}

fn table<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = [headings.map(str::to_owned)].into_iter().chain(rows).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default()
    });
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}   "));
        cells.collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
