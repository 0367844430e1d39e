//! The command line, parsed.

use std::ffi::OsString;
use std::path::PathBuf;

use lexopt::prelude::*;
use lexopt::{Error, Parser};

pub(super) const HELP: &str = "\
Inspect and clean up after tests that use rightsize

Usage: rightsize <COMMAND>

Commands:
  doctor                        Show which backends are usable, and what to do about the others
  ps [--json]                   List containers, with their states and owners
  logs [OPTIONS] CONTAINER      Print a container's output
    -f, --follow                  and go on until it exits
    -n, --tail LINES              only the last lines so far
  prune [OPTIONS]               Remove what ended runs left, warm starts and unused images
    --reused                      and the containers that wait to be reused
    --keep-images                 but no images
  load FILE                     Add a `docker save` or OCI archive to the native store
  pull IMAGE                    Fetch an image from its registry into the native store
  unload IMAGE                  Remove an image from the native store
  checkpoint list [--json]      List named checkpoints
  checkpoint remove NAME        Remove one
  checkpoint export NAME FILE   Write one to an archive
  checkpoint import FILE        Add the one in an archive

Options:
  -h, --help                    Print this text
  -V, --version                 Print the version

Environment:
  RIGHTSIZE_BACKEND             Restricts ps, logs and prune, and redirects load and pull
  RIGHTSIZE_CACHE_DIR           Where the records are, if the tests set it too
";

#[derive(Debug, PartialEq)]
pub(super) enum Command {
    Help,
    Version,
    Doctor,
    Ps(Format),
    Logs { container: String, follow: bool, tail: Option<usize> },
    Prune { reused: bool, keep_images: bool },
    Load(PathBuf),
    Pull(String),
    Unload(String),
    ListCheckpoints(Format),
    RemoveCheckpoint(String),
    ExportCheckpoint { name: String, file: PathBuf },
    ImportCheckpoint(PathBuf),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    Table,
    Json,
}

pub(super) fn parse(arguments: Vec<OsString>) -> Result<Command, Error> {
    let mut options = arguments.iter().take_while(|argument| *argument != "--");
    if options.any(|option| option == "-h" || option == "--help") {
        return Ok(Command::Help);
    }
    let parser = &mut Parser::from_args(arguments);
    let command = match parser.next()? {
        None => return Ok(Command::Help),
        Some(Short('V') | Long("version")) => return Ok(Command::Version),
        Some(Value(command)) => command.string()?,
        Some(option) => return Err(unexpected(option)),
    };
    Ok(match &*command {
        "help" => Command::Help,
        "doctor" => {
            parser.next()?.map_or(Ok(Command::Doctor), |surplus| Err(unexpected(surplus)))?
        }
        "ps" => Command::Ps(format(parser)?),
        "logs" => logs(parser)?,
        "prune" => prune(parser)?,
        "load" => Command::Load(last(parser, "FILE")?.into()),
        "pull" => Command::Pull(last(parser, "IMAGE")?.string()?),
        "unload" => Command::Unload(last(parser, "IMAGE")?.string()?),
        "checkpoint" => checkpoint(parser)?,
        other => return Err(format!("`{other}` is not a command").into()),
    })
}

fn format(parser: &mut Parser) -> Result<Format, Error> {
    let mut format = Format::Table;
    while let Some(argument) = parser.next()? {
        match argument {
            Long("json") => format = Format::Json,
            other => return Err(unexpected(other)),
        }
    }
    Ok(format)
}

fn logs(parser: &mut Parser) -> Result<Command, Error> {
    let (mut container, mut follow, mut tail) = (None, false, None);
    while let Some(argument) = parser.next()? {
        match argument {
            Short('f') | Long("follow") => follow = true,
            Short('n') | Long("tail") => {
                let lines = parser.value()?.string()?;
                let refusal = |_| format!("`--tail` takes a number of lines, not `{lines}`");
                tail = Some(lines.parse().map_err(refusal)?);
            }
            Value(name) if container.is_none() => container = Some(name.string()?),
            other => return Err(unexpected(other)),
        }
    }
    Ok(Command::Logs { container: container.ok_or_else(|| missing("CONTAINER"))?, follow, tail })
}

fn prune(parser: &mut Parser) -> Result<Command, Error> {
    let (mut reused, mut keep_images) = (false, false);
    while let Some(argument) = parser.next()? {
        match argument {
            Long("reused") => reused = true,
            Long("keep-images") => keep_images = true,
            other => return Err(unexpected(other)),
        }
    }
    Ok(Command::Prune { reused, keep_images })
}

fn checkpoint(parser: &mut Parser) -> Result<Command, Error> {
    const ACTIONS: &str = "`list`, `remove`, `export` or `import`";
    let action = optional(parser)?.ok_or_else(|| format!("`checkpoint` needs {ACTIONS}"))?;
    Ok(match &*action.string()? {
        "list" => Command::ListCheckpoints(format(parser)?),
        "remove" => Command::RemoveCheckpoint(last(parser, "NAME")?.string()?),
        "export" => Command::ExportCheckpoint {
            name: required(parser, "NAME")?.string()?,
            file: last(parser, "FILE")?.into(),
        },
        "import" => Command::ImportCheckpoint(last(parser, "FILE")?.into()),
        other => return Err(format!("`checkpoint` needs {ACTIONS}, not `{other}`").into()),
    })
}

fn optional(parser: &mut Parser) -> Result<Option<OsString>, Error> {
    match parser.next()? {
        None => Ok(None),
        Some(Value(value)) => Ok(Some(value)),
        Some(option) => Err(unexpected(option)),
    }
}

fn required(parser: &mut Parser, name: &str) -> Result<OsString, Error> {
    optional(parser)?.ok_or_else(|| missing(name))
}

fn last(parser: &mut Parser, name: &str) -> Result<OsString, Error> {
    let value = required(parser, name)?;
    parser.next()?.map_or(Ok(value), |surplus| Err(unexpected(surplus)))
}

fn missing(name: &str) -> Error {
    format!("the argument `{name}` is missing").into()
}

fn unexpected(argument: lexopt::Arg<'_>) -> Error {
    match argument {
        Short(option) => format!("`-{option}` is not an option here"),
        Long(option) => format!("`--{option}` is not an option here"),
        Value(value) => format!("`{}` is one argument too many", value.display()),
    }
    .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_words<'a>(words: impl IntoIterator<Item = &'a str>) -> Result<Command, Error> {
        parse(words.into_iter().map(OsString::from).collect())
    }

    #[test]
    fn options_may_come_in_any_order_and_spelling() {
        let spellings: [&[_]; 3] = [&["-n", "5"], &["-n5"], &["--tail=5"]];
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let follow = random.choice(["-f", "--follow"]).unwrap();
            let mut groups = [random.choice(spellings).unwrap(), &[follow], &["db"]];
            random.shuffle(&mut groups);
            assert_eq!(
                parse_words(["logs"].into_iter().chain(groups.concat())).unwrap(),
                Command::Logs { container: "db".to_owned(), follow: true, tail: Some(5) }
            );
        }
    }

    #[test]
    fn a_file_may_look_like_an_option() {
        assert_eq!(parse_words(["load", "--", "-h"]).unwrap(), Command::Load("-h".into()));
    }

    #[test]
    fn no_command_ignores_an_unknown_option() {
        let words =
            "doctor ps logs prune load pull checkpoint list remove export import x --json -f";
        let words: Vec<_> = words.split(' ').collect();
        for seed in 0..2000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let length = random.usize(..5);
            let mut line: Vec<_> = (0..length).map(|_| *random.choice(&words).unwrap()).collect();
            line.insert(random.usize(..=length), "--dry-run");
            assert!(parse_words(line.iter().copied()).is_err(), "{line:?}");
        }
    }
}
