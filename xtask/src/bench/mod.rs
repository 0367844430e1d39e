//! `cargo xtask bench`: rightsize beside its peers, taking turns, as medians and ratios.

mod build;
mod chart;
mod compose;
mod containers;
mod import;
mod link;
mod mysql;
mod overlap;
mod pods;
mod programs;
mod report;
mod runner;
mod sampling;
mod server;
mod small;
mod statements;
mod suite;
mod teardown;
mod warm;
mod worker;

use std::fs;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use self::report::Table;
use self::runner::{RUNNERS, Runner};
use crate::backends::{Backends, DOCKER, NATIVE};
use crate::images::Source;
use crate::shell;
use crate::workspace::Workspace;

type Section = fn(&Bench) -> Result<Table>;

const SECTIONS: [(&str, Section); 17] = [
    ("cycle", containers::cycle),
    ("exec", containers::exec),
    ("port", containers::port),
    ("link", link::faults),
    ("crowd", containers::crowd),
    ("overlap", overlap::four_fixtures),
    ("teardown", teardown::container_per_test),
    ("compose", compose::up_and_down),
    ("suite", suite::against_peers),
    ("size", suite::size),
    ("mysql", mysql::against_dumps),
    ("warm", warm::start),
    ("small", small::against_peers),
    ("statements", statements::execute_path),
    ("import", import::first_use),
    ("build", build::cold),
    ("pods", pods::pods),
];

#[derive(Default)]
pub(crate) struct Options {
    pub(crate) rounds: Option<NonZeroUsize>,
    pub(crate) no_peers: bool,
    pub(crate) write: bool,
}

struct Bench<'a> {
    /// Those on which rightsize is measured.
    backends: Vec<&'static str>,
    has_cluster: bool,
    source: Source,
    options: &'a Options,
    workspace: &'a Workspace,
    programs: programs::Programs,
}

impl Bench<'_> {
    fn rounds(&self, default: usize) -> usize {
        self.options.rounds.map_or(default, usize::from)
    }

    fn has_peers(&self) -> bool {
        !self.options.no_peers
    }

    /// Those of its backends that start warm.
    fn docker_and_native(&self) -> impl Iterator<Item = &'static str> {
        [DOCKER, NATIVE].into_iter().filter(|backend| self.backends.contains(backend))
    }

    fn backends_and_runners(&self) -> impl Iterator<Item = (&'static str, Runner)> {
        self.docker_and_native().flat_map(|backend| RUNNERS.map(|runner| (backend, runner)))
    }
}

/// Where the benchmark builds, and keeps a cache and results of its own.
fn directory() -> PathBuf {
    shell::target_dir().join("bench")
}

fn cache_dir() -> PathBuf {
    directory().join("cache")
}

pub(crate) fn run(
    workspace: &Workspace,
    backends: &Backends,
    source: Source,
    sections: &[String],
    options: &Options,
) -> Result<()> {
    let names = SECTIONS.map(|(name, _)| name);
    for name in sections {
        let hint = format!("hint: the sections are `{}`", names.join("`, `"));
        ensure!(names.contains(&name.as_str()), "there is no section `{name}`\n{hint}");
    }
    ensure!(!(options.write && options.no_peers), "`--write` needs the peers' figures");
    fs::create_dir_all(directory())?;
    let bench = Bench {
        backends: backends.usable.clone(),
        has_cluster: backends.has_cluster,
        source,
        options,
        workspace,
        programs: programs::Programs::default(),
    };
    for (name, measure) in SECTIONS {
        if sections.is_empty() || sections.iter().any(|wanted| wanted == name) {
            println!("\n## {name}\n");
            let table = measure(&bench).with_context(|| format!("cannot measure `{name}`"))?;
            publish(name, &table, options)?;
        }
    }
    backends.unusable.iter().for_each(|backend| println!("\nskipped {backend}"));
    Ok(())
}

fn publish(section: &str, table: &Table, options: &Options) -> Result<()> {
    let circumstances = report::circumstances(table.rounds);
    println!("{}\n{circumstances}", table.with_targets());
    let docs = shell::workspace_root().join("docs/reference");
    if let Some(chart) = &table.chart {
        let path = if options.write { docs.clone() } else { directory() }.join("benchmarks.svg");
        fs::write(&path, chart.to_string())?;
        eprintln!("the chart is in {}", path.display());
    }
    if options.write {
        let page = docs.join("benchmarks.md");
        let text = format!("{}\n{circumstances}\n", table.figures());
        fs::write(&page, report::splice(&fs::read_to_string(&page)?, section, &text)?)?;
    }
    Ok(())
}
