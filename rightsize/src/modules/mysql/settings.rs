//! The server's options: ours, for speed, and those in its option files.

use super::server::Flavor;
use crate::{BoxError, Container, ContainerBuilder, Error};

const DATA: &str = "/var/lib/mysql";

const OURS: [&str; 7] = [
    "--innodb-flush-method=nosync",
    "--innodb-flush-log-at-trx-commit=2",
    "--innodb-doublewrite=OFF",
    "--skip-log-bin",
    // It takes more memory than all the rest.
    "--performance-schema=OFF",
    // Some twenty servers would use up the kernel's contexts.
    "--innodb-use-native-aio=OFF",
    // Parallel tests each bring a pool.
    "--max-connections=500",
];

/// Those of ours that change what the server does. The rest only change how fast.
const NOTICEABLE: [&str; 4] = ["log-bin", "performance-schema", "mysqlx", "max-connections"];

/// MariaDB's own file had these before 10.5, so no user has asked for them.
const PACKAGED: &str = "--max_connections=100 --connect_timeout=5 --wait_timeout=600";

pub(super) fn tune(mut builder: ContainerBuilder, own_settings: &[&str]) -> ContainerBuilder {
    let names_data =
        builder.command().unwrap_or_default().iter().any(|it| it.starts_with("--datadir"));
    if first_option(&builder).is_some() && !names_data {
        builder = builder.with_warm_start(DATA);
    }
    with_options(builder, &[&OURS, own_settings, &[&format!("--datadir={DATA}")]].concat())
}

/// Ours go before the user's, so that those win. A command that is not the server's is left alone.
pub(super) fn with_options(builder: ContainerBuilder, options: &[&str]) -> ContainerBuilder {
    let Some(at) = first_option(&builder) else { return builder };
    let mut command = builder.command().unwrap_or_default().to_vec();
    command.splice(at..at, options.iter().map(|&option| option.to_owned()));
    builder.with_command(command)
}

/// Where the server's options begin, after those that have to be first.
fn first_option(builder: &ContainerBuilder) -> Option<usize> {
    let command = builder.command().unwrap_or_default();
    let first = command.first().map_or("-", String::as_str);
    let names_server = matches!(first, "mysqld" | "mariadbd");
    if builder.entrypoint().is_some() || !(names_server || first.starts_with('-')) {
        return None;
    }
    let at = usize::from(names_server);
    Some(at + command[at..].iter().take_while(|word| chooses_files(word)).count())
}

/// Fails if an option file asks for what one of our options overrides, as the command line does.
pub(super) async fn check_files<Server: Flavor>(server: &Container) -> Result<(), BoxError> {
    let command = || server.command().unwrap_or_default().iter().map(String::as_str);
    let print = [Server::SERVER].into_iter().chain(command().filter(|word| chooses_files(word)));
    let printed = server.exec(print.chain(["--print-defaults"])).await?;
    if let Some(warning) = printed.stderr().lines().find(|line| line.contains("World-writable")) {
        let problem = format!("the server passes an option file over: {warning}");
        return Err(Error::invalid(problem, "copy it in read-only, with `with_copy_file`").into());
    }
    let lost = overridden(printed.stdout(), &command().collect::<Vec<_>>(), Server::SETTINGS);
    if lost.is_empty() {
        return Ok(());
    }
    let problem = format!("option files have `{}`, which the command overrides", lost.join(" "));
    Err(Error::invalid(problem, format!("add {lost:?} to the words of `with_command`")).into())
}

/// Those of the printed options that lose to one of ours.
fn overridden(printed: &str, command: &[&str], own_settings: &[&str]) -> Vec<String> {
    let printed = printed.replacen(PACKAGED, "", 1);
    let loser = |name: &str| {
        let is_it = |word: &&str| word.starts_with("--") && parse(word).0 == name;
        // A user's option comes after ours.
        let [ours] = command.iter().copied().filter(is_it).collect::<Vec<_>>()[..] else {
            return None;
        };
        let theirs = printed.split_whitespace().rfind(is_it)?;
        let is_ours = OURS.contains(&ours) || own_settings.contains(&ours);
        (is_ours && parse(theirs) != parse(ours)).then(|| theirs.to_owned())
    };
    NOTICEABLE.into_iter().filter_map(loser).collect()
}

fn chooses_files(word: &str) -> bool {
    word.starts_with("--defaults-") || word == "--no-defaults"
}

/// An option's name and value, the same in each of its spellings.
fn parse(option: &str) -> (String, String) {
    let option = option.to_lowercase().replace('_', "-");
    let (name, value) = option.split_once('=').unwrap_or((&option, "on"));
    let name = name.trim_start_matches("--").trim_start_matches("loose-");
    let (name, value) = match name.split_once('-') {
        Some(("skip" | "disable", name)) => (name, "off"),
        Some(("enable", name)) => (name, "on"),
        _ if matches!(value, "0" | "false") => (name, "off"),
        _ => (name, value),
    };
    (name.to_owned(), value.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_is_the_same_in_each_spelling() {
        for option in ["--skip-log-bin", "--disable_log_bin", "--loose-log-bin=OFF", "--log_bin=0"]
        {
            assert_eq!(parse(option), ("log-bin".to_owned(), "off".to_owned()), "{option}");
        }
        assert_eq!(parse("--log-bin"), parse("--enable-log-bin"));
    }

    #[test]
    fn every_option_that_a_user_would_lose_is_named_and_no_other() {
        let lost =
            |printed: &str, added: &[&str]| overridden(printed, &[&OURS, added].concat(), &[]);
        let both = "--max_connections=9 --log_bin=log";
        assert_eq!(lost(both, &[]), ["--log_bin=log", "--max_connections=9"]);
        assert_eq!(lost(both, &["--log-bin"]), ["--max_connections=9"]);
        assert_eq!(
            lost(&format!("{PACKAGED} --max_connections=100"), &[]),
            ["--max_connections=100"]
        );
        assert!(lost(PACKAGED, &[]).is_empty());
        assert!(lost("--binlog-ignore-db=mysql, performance_schema", &[]).is_empty());
    }
}
