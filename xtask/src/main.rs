//! The commands behind `cargo xtask`.

mod backends;
mod bench;
mod cluster;
mod emulator;
mod images;
mod passes;
mod services;
mod shell;
mod test;

use std::process::ExitCode;

use anyhow::{Result, bail};
use lexopt::{Arg, ValueExt};

use crate::images::Source;
use crate::passes::Passes;

const USAGE: &str = "\
usage: cargo xtask test [--official] [--backend NAME] [--emulator[=PART]] [-- ARGUMENTS OF CARGO TEST]
       cargo xtask services [--official] [--backend NAME] [-- ARGUMENTS OF CARGO TEST]
       cargo xtask bench [--official] [--backend NAME] [--rounds N] [--no-peers] [--write] [SECTION...]
       cargo xtask parity [--output DIR] [--options-only]
       cargo xtask images [--official] [--backend NAME]

  test      runs every test on every usable backend
  services  runs only the tests of the optional modules
  bench     measures rightsize beside testcontainers and bare bollard; the sections are
            cycle, exec, port, crowd, overlap, suite, scale, build and pods
  parity    scores rightsize against the published rightsize and testcontainers
  images    only gives the backends the images that they lack

  --official  pulls missing images instead of building stand-ins for them
  --backend   uses this backend alone
  --emulator  tests microsandbox on an emulated processor: `all`, a `sample`, or the `rest`
  --rounds    takes each median over this many measurements
  --no-peers  measures rightsize alone
  --write     puts the figures and the chart in docs/";

#[derive(Default)]
struct Options {
    source: Source,
    backend: Option<String>,
    emulator: Option<emulator::Part>,
    bench: bench::Options,
    rest: Vec<String>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match run().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run() -> Result<()> {
    let mut options = Options::default();
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Arg::Long("official") => options.source = Source::Official,
            Arg::Long("backend") => options.backend = Some(parser.value()?.string()?),
            Arg::Long("emulator") => {
                let part = parser.optional_value().unwrap_or("all".into());
                options.emulator = Some(part.string()?.parse()?);
            }
            Arg::Long("rounds") => options.bench.rounds = Some(parser.value()?.parse()?),
            Arg::Long("no-peers") => options.bench.no_peers = true,
            Arg::Long("write") => options.bench.write = true,
            Arg::Long("help") | Arg::Short('h') => {
                println!("{USAGE}");
                return Ok(());
            }
            Arg::Value(word) if word == "parity" && options.rest.is_empty() => {
                return shell::hand_over_to("parity", parser.raw_args()?);
            }
            Arg::Value(word) => options.rest.push(word.string()?),
            other => bail!("{}\n\n{USAGE}", other.unexpected()),
        }
    }
    let prepare = async || {
        let backends =
            backends::survey(options.backend.as_deref(), options.emulator.is_some()).await?;
        images::provide(&backends.usable, &images::CORE, options.source).await?;
        anyhow::Ok(backends)
    };
    match options.rest.split_first().map(|(command, rest)| (command.as_str(), rest)) {
        Some(("test", arguments)) => {
            let backends = prepare().await?;
            images::provide(backends.helper().await.as_slice(), &images::CORE, options.source)
                .await?;
            let mut passes = Passes::on(&backends);
            if arguments.is_empty() {
                passes.runnable.extend(services::prepare(&backends, options.source).await?);
            }
            if let Some(part) = options.emulator.filter(|_| backends.is_emulated) {
                // It keeps one core busy, and goes first so that CI can lint on another.
                passes.runnable.splice(..0, emulator::prepare(part, options.source)?);
            }
            test::run(passes, arguments)
        }
        Some(("services", arguments)) => {
            let runnable = services::prepare(&prepare().await?, options.source).await?;
            test::run(Passes { runnable, ..Passes::default() }, arguments)
        }
        Some(("bench", sections)) => bench::run(&prepare().await?, sections, &options.bench),
        Some(("images", [])) => prepare().await.map(drop),
        _ => bail!("expected a command\n\n{USAGE}"),
    }
}
