//! The command line, parsed.

use std::ffi::OsString;
use std::path::PathBuf;

use lexopt::prelude::*;
use lexopt::{Error, Parser};

use super::{exec, run};
use crate::compose::reader::Sources;

pub(super) const HELP: &str = "\
Start servers for a command, and inspect and clean up after tests that use rightsize

Usage: rightsize <COMMAND>

Commands:
  run [OPTIONS] [-- COMMAND]    Start servers, and run a command with their URLs in its environment.
                                With no command, print the variables and wait for Ctrl-C
    --postgres, --mysql, --mariadb, --mongodb, --redis, --valkey, --memcached, --rabbitmq, --nats, --minio
                                  the servers; each takes an image, as in --postgres=postgres:18
    --sqlx-migrations DIR         apply sqlx's migrations to the SQL server
    --diesel-migrations DIR       apply Diesel's
    --init PATH                   run a SQL file or a folder of them
    --port MODULE=PORT            fix a server's port on this machine
    --compose PATH                start the stack of a Compose file or folder, on the file's own host ports;
                                  a further --compose is merged over it
    --profile NAME                turn a profile of that stack on
  compose config [OPTIONS]      Print what is read of the Compose files here, as JSON
    -f, --file FILE               of this file, with any further ones merged over it
    --profile NAME                with a profile on
  exec CONTAINER -- COMMAND     Run a command in a container, with no terminal
    -i, --stdin                   wait for input, however late it comes
  doctor                        Show which backends are usable, and what to do about the others
  ps [--json]                   List containers, with their fixtures, ports, states and owners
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

CONTAINER is a container's name, or its fixture's.

Options:
  -h, --help                    Print this text
  -V, --version                 Print the version

Environment:
  RIGHTSIZE_BACKEND             Chooses for run, restricts ps, logs, exec and prune, and redirects load and pull
  RIGHTSIZE_CACHE_DIR           Where the records are, if the tests set it too
";

#[derive(Debug, PartialEq)]
pub(super) enum Command {
    Help,
    Version,
    Run(run::Plan),
    ComposeConfig(Sources),
    Exec(exec::Request),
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
    // These two look for it themselves, since the command that they run may have such an option.
    let runs_command = arguments.first().is_some_and(|first| first == "run" || first == "exec");
    if !runs_command && options.any(|option| option == "-h" || option == "--help") {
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
        "run" => run(parser)?,
        "compose" => compose(parser)?,
        "exec" => exec(parser)?,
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

fn run(parser: &mut Parser) -> Result<Command, Error> {
    let mut plan = run::Plan::default();
    while let Some(argument) = parser.next()? {
        match argument {
            Short('h') | Long("help") => return Ok(Command::Help),
            Long("sqlx-migrations") => {
                plan.scripts.push(run::Scripts::Sqlx(parser.value()?.into()))
            }
            Long("diesel-migrations") => {
                plan.scripts.push(run::Scripts::Diesel(parser.value()?.into()))
            }
            Long("init") => plan.scripts.push(run::Scripts::Init(parser.value()?.into())),
            Long("compose") => plan.compose_paths.push(parser.value()?.into()),
            Long("profile") => plan.profiles.push(parser.value()?.string()?),
            Long("port") => plan.fix_port(&parser.value()?.string()?)?,
            Long(flag) => {
                let module = run::Module::named(flag).ok_or_else(|| unexpected(Long(flag)))?;
                plan.add_server(
                    module,
                    parser.optional_value().map(|it| it.string()).transpose()?,
                )?;
            }
            Value(program) => {
                plan.command = [program].into_iter().chain(parser.raw_args()?).collect()
            }
            other => return Err(unexpected(other)),
        }
    }
    Ok(Command::Run(plan.checked()?))
}

/// Takes its options before `config` too, and `--format json`, as `docker compose` does.
fn compose(parser: &mut Parser) -> Result<Command, Error> {
    let (mut sources, mut has_action) = (Sources::default(), false);
    while let Some(argument) = parser.next()? {
        match argument {
            Short('f') | Long("file") => sources.paths.push(parser.value()?.into()),
            Long("profile") => sources.profiles.push(parser.value()?.string()?),
            Long("format") => {
                if !parser.value()?.eq_ignore_ascii_case("json") {
                    return Err("the only `--format` is `json`".into());
                }
            }
            Value(action) if action == "config" && !has_action => has_action = true,
            Value(_) if !has_action => break,
            other => return Err(unexpected(other)),
        }
    }
    let refusal = "`compose` needs `config`; `run --compose` starts a stack";
    has_action.then_some(Command::ComposeConfig(sources)).ok_or(refusal.into())
}

fn exec(parser: &mut Parser) -> Result<Command, Error> {
    let (mut container, mut awaits_input) = (None, false);
    while let Some(argument) = parser.next()? {
        match (argument, &container) {
            (Short('h') | Long("help"), _) => return Ok(Command::Help),
            (Short('i') | Long("stdin"), _) => awaits_input = true,
            (Value(name), None) => container = Some(name.string()?),
            (Value(program), Some(container)) => {
                let words = [program].into_iter().chain(parser.raw_args()?);
                let command = words.map(|word| word.string()).collect::<Result<_, _>>()?;
                let container = container.clone();
                return Ok(Command::Exec(exec::Request { container, command, awaits_input }));
            }
            (other, _) => return Err(unexpected(other)),
        }
    }
    Err(missing(if container.is_none() { "CONTAINER" } else { "COMMAND" }))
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
    fn what_follows_a_program_is_that_programs() {
        for line in ["exec db -- ls -h -- --init", "exec db ls -h -- --init"] {
            let Ok(Command::Exec(request)) = parse_words(line.split(' ')) else { panic!("{line}") };
            assert_eq!(request.command, ["ls", "-h", "--", "--init"]);
        }
        for line in ["run --Redis -- ls -h -- --init", "run --redis ls -h -- --init"] {
            let Ok(Command::Run(plan)) = parse_words(line.split(' ')) else { panic!("{line}") };
            assert_eq!(plan.command, ["ls", "-h", "--", "--init"]);
        }
    }

    #[test]
    fn a_run_that_cannot_work_is_named() {
        for (options, named) in [
            ("-- true", "name a server"),
            ("--postgres --mysql", "both set `DATABASE_URL`"),
            ("--redis --redis", "given twice"),
            ("--redis --init a.sql", "need `--postgres`"),
            ("--redis --port postgres=5432", "no `--postgres`"),
            ("--redis --port 6379", "`--port postgres=5432`"),
            ("--redis --port redis=0", "`--port postgres=5432`"),
            ("--redis --port redis=1 --port redis=2", "twice"),
            ("--redis=", "names no image"),
            ("--redis --profile a", "needs `--compose`"),
            ("--postgres postgres:18", "`--postgres=postgres:18`"),
        ] {
            let error = parse_words(["run"].into_iter().chain(options.split(' '))).unwrap_err();
            assert!(error.to_string().contains(named), "{options}: {error}");
        }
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
