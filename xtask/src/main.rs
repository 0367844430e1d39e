//! The commands behind `cargo xtask`.

mod backends;
mod images;
mod shell;
mod test;

use std::process::ExitCode;

use anyhow::{Result, bail};
use lexopt::{Arg, ValueExt};

use crate::images::Source;

const USAGE: &str = "\
usage: cargo xtask test [--official] [--backend NAME] [-- ARGUMENTS OF CARGO TEST]
       cargo xtask images [--official] [--backend NAME]

  test    runs every test on every usable backend
  images  only gives the backends the images that they lack

  --official  pulls missing images instead of building stand-ins for them
  --backend   uses this backend alone";

#[derive(Default)]
struct Options {
    source: Source,
    backend: Option<String>,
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
            Arg::Long("help") | Arg::Short('h') => {
                println!("{USAGE}");
                return Ok(());
            }
            Arg::Value(word) => options.rest.push(word.string()?),
            other => bail!("{}\n\n{USAGE}", other.unexpected()),
        }
    }
    let prepare = async || {
        let backends = backends::survey(options.backend.as_deref()).await?;
        images::provide(&backends.usable, options.source).await?;
        anyhow::Ok(backends)
    };
    match options.rest.split_first().map(|(command, rest)| (command.as_str(), rest)) {
        Some(("test", arguments)) => test::run(&prepare().await?, arguments),
        Some(("images", [])) => prepare().await.map(drop),
        _ => bail!("expected a command\n\n{USAGE}"),
    }
}
