//! Times as horizontal bars, in an SVG that reads on light and dark pages alike.

use std::fmt::{self, Display};

use super::report::Unit;

const WIDTH: usize = 820;
const LABELS: usize = 300;
const LONGEST_BAR: f64 = 440.0;
const TOP: usize = 52;
const LINE: usize = 30;

pub(super) struct Chart {
    pub(super) title: &'static str,
    pub(super) bars: Vec<Bar>,
}

pub(super) struct Bar {
    pub(super) label: String,
    pub(super) milliseconds: f64,
    pub(super) is_ours: bool,
}

impl Display for Chart {
    fn fmt(&self, svg: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { title, bars } = self;
        let height = TOP + LINE * bars.len() + 12;
        let slowest = bars.iter().map(|bar| bar.milliseconds).fold(0.0, f64::max);
        writeln!(
            svg,
            r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>{title}</title>
<rect width="{WIDTH}" height="{height}" rx="8" fill="#ffffff"/>
<text x="16" y="30" font-size="15" font-weight="bold">{title}</text>"##
        )?;
        for (index, Bar { label, milliseconds, is_ours }) in bars.iter().enumerate() {
            let top = TOP + LINE * index;
            let (baseline, label_end) = (top + 15, LABELS - 10);
            let length = (milliseconds / slowest * LONGEST_BAR).max(1.0);
            let note_start = LABELS as f64 + length + 8.0;
            let colour = if *is_ours { "#ce422b" } else { "#8c959f" };
            let note = Unit::Milliseconds.show(*milliseconds);
            writeln!(
                svg,
                r#"<text x="{label_end}" y="{baseline}" text-anchor="end">{label}</text>
<rect x="{LABELS}" y="{top}" width="{length:.1}" height="20" fill="{colour}"/>
<text x="{note_start:.1}" y="{baseline}">{note}</text>"#
            )?;
        }
        writeln!(svg, "</svg>")
    }
}
