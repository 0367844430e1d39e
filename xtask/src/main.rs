//! The commands behind `cargo xtask`.

mod backends;
mod bench;
mod cluster;
mod images;
mod shell;
mod test;
mod workspace;

use std::process::ExitCode;

use anyhow::{Result, bail};
use lexopt::{Arg, ValueExt};

use crate::backends::Backends;
use crate::images::Source;
use crate::workspace::Workspace;

const USAGE: &str = "\
usage: cargo xtask test [--all] [--pass NAME]... [--official] [FILTER...]
       cargo xtask bench [--official] [--backend NAME] [--rounds N] [--no-peers] [--write] [SECTION...]
       cargo xtask parity [--output DIR] [--options-only]
       cargo xtask images [--official] [--backend NAME]

  test      runs every pass that this machine can; a filter keeps the tests whose names hold it
  bench     measures rightsize beside its peers; the sections are cycle, exec, port, link, crowd,
            overlap, teardown, compose, suite, size, mysql, warm, small, statements, import, build and pods
  parity    compares rightsize with the published rightsize and testcontainers
  images    only gives the backends the images that they lack

  --all       adds the slow tests: the gigabyte cases, and all of each pass that runs only a sample
  --pass      runs this pass alone; a wrong name lists them
  --official  pulls missing images instead of building stand-ins for them
  --backend   uses this backend alone
  --rounds    takes each median over this many measurements
  --no-peers  measures rightsize alone
  --write     puts the figures and the chart in docs/reference/";

#[derive(Default)]
struct Options {
    source: Source,
    backend: Option<String>,
    test: test::Options,
    bench: bench::Options,
    words: Vec<String>,
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<()> {
    let mut options = Options::default();
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Arg::Long("all") => options.test.all = true,
            Arg::Long("pass") => options.test.passes.push(parser.value()?.string()?),
            Arg::Long("official") => options.source = Source::Official,
            Arg::Long("backend") => options.backend = Some(parser.value()?.string()?),
            Arg::Long("rounds") => options.bench.rounds = Some(parser.value()?.parse()?),
            Arg::Long("no-peers") => options.bench.no_peers = true,
            Arg::Long("write") => options.bench.write = true,
            Arg::Long("help") | Arg::Short('h') => {
                println!("{USAGE}");
                return Ok(());
            }
            Arg::Value(word) if word == "parity" && options.words.is_empty() => {
                return shell::hand_over_to("parity", parser.raw_args()?);
            }
            Arg::Value(word) => options.words.push(word.string()?),
            other => bail!("{}\n\n{USAGE}", other.unexpected()),
        }
    }
    match options.words.split_first().map(|(command, rest)| (command.as_str(), rest)) {
        Some(("test", _)) if options.backend.is_some() => {
            bail!("`test` takes `--pass`, not `--backend`")
        }
        Some(("test", filters)) => test::run(&options.test, filters, options.source),
        Some(("bench", sections)) => {
            let workspace = Workspace::build()?;
            let backends = with_images(&workspace, &options)?;
            bench::run(&workspace, &backends, options.source, sections, &options.bench)
        }
        Some(("images", [])) => with_images(&Workspace::build()?, &options).map(drop),
        _ => bail!("expected a command\n\n{USAGE}"),
    }
}

/// The usable backends, each of which has been given the images that it lacked.
fn with_images(workspace: &Workspace, options: &Options) -> Result<Backends> {
    let backends = backends::survey(workspace, options.backend.as_deref())?;
    for backend in &backends.usable {
        images::provide(workspace, backend, &images::CORE, options.source)?;
    }
    Ok(backends)
}
