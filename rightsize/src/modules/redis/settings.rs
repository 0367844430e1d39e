//! The server's options: room for forks, and a password.

use std::io;

use super::client::Client;
use crate::{Container, ContainerBuilder, Error, Result};

/// Where `redis-cli` and `valkey-cli` look for a password, so that they work in `exec`.
pub(super) const PASSWORD: &str = "REDISCLI_AUTH";
const PASSWORD_OPTION: &str = "--requirepass";

/// The usual 16, those of 1,024 forks, and one for keeping track of these.
const DATABASES: &str = "1041";

/// The number of databases cannot be raised once the server runs, so each server gets them.
pub(super) fn with_room_for_forks(builder: ContainerBuilder) -> ContainerBuilder {
    let Some((mut command, first_option)) = server_command(&builder) else { return builder };
    // An option would override what a configuration file says.
    let has_file = command.get(first_option).is_some_and(|word| !word.starts_with("--"));
    if has_file
        || command.iter().any(|word| matches!(&**word, "--databases" | "--include" | "--sentinel"))
    {
        return builder;
    }
    command.splice(first_option..first_option, ["--databases", DATABASES].map(str::to_owned));
    builder.with_command(command)
}

pub(super) fn require_password(builder: ContainerBuilder) -> Result<ContainerBuilder> {
    let (mut command, _) = server_command(&builder).ok_or_else(|| {
        Error::invalid(
            "`with_password` needs a command that runs `redis-server` or `valkey-server`",
            "name that program first in `with_command`, or set the password as the image wants it",
        )
    })?;
    command.extend([PASSWORD_OPTION, builder.env(PASSWORD).unwrap_or_default()].map(str::to_owned));
    Ok(builder.with_command(command))
}

/// The password that the server's command sets, whoever has put it there.
pub(super) fn required_password(server: &Container) -> Option<&str> {
    let option = server.command()?.windows(2).rfind(|pair| pair[0] == PASSWORD_OPTION)?;
    Some(&*option[1]).filter(|password| !password.is_empty())
}

/// The command and the place of its first option, if it is known to take the server's options.
fn server_command(builder: &ContainerBuilder) -> Option<(Vec<String>, usize)> {
    let is_server =
        |word: &String| matches!(word.rsplit('/').next(), Some("redis-server" | "valkey-server"));
    let command = builder.command().unwrap_or(builder.image_command());
    match command.first() {
        _ if builder.entrypoint().is_some() => None,
        Some(program) if is_server(program) => Some((command.to_vec(), 1)),
        // The official images put the server before an option or a configuration file.
        Some(word) if !word.starts_with("--") && !word.ends_with(".conf") => None,
        _ => {
            let is_official = match builder.image_command().first() {
                Some(program) => is_server(program),
                None => builder.image().is_some_and(|image| is_official_name(&image.to_string())),
            };
            is_official.then(|| (command.to_vec(), 0))
        }
    }
}

fn is_official_name(image: &str) -> bool {
    let repository = image.trim_start_matches("docker.io/").split([':', '@']).next();
    matches!(repository, Some("redis" | "library/redis" | "valkey/valkey"))
}

/// Before version 7.4, Redis looks for expired keys in only 16 databases at each tick, empty or not. With
/// ours, it would take 65 times as long to announce one.
pub(super) async fn keep_expiry_prompt(client: &mut Client) -> io::Result<()> {
    let server = client.text(&["info", "server"]).await?;
    let has = |start: &str| server.lines().any(|line| line.starts_with(start));
    let is_old = ["5.", "6.", "7.0.", "7.2."].iter().any(|it| has(&format!("redis_version:{it}")));
    if is_old
        && !has("valkey_version:")
        && server.lines().any(|line| line == "configured_hz:10")
        && client.text(&["config", "get", "databases"]).await?.ends_with(DATABASES)
    {
        client.text(&["config", "set", "hz", "500"]).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_command_that_is_known_to_take_options_gets_ours() {
        for (image, command, expected) in [
            ("redis:7", "", "--databases 1041"),
            ("valkey/valkey", "--save 1", "--databases 1041 --save 1"),
            ("mine", "/bin/redis-server --hz 5", "/bin/redis-server --databases 1041 --hz 5"),
            ("redis/redis-stack-server", "", ""),
            ("dragonfly", "--dbnum 3", "--dbnum 3"),
            ("redis", "sh -c redis-server", "sh -c redis-server"),
            ("redis", "redis-server /redis.conf", "redis-server /redis.conf"),
            ("redis", "--databases 2", "--databases 2"),
        ] {
            let builder = Container::builder(image).with_command(command.split_whitespace());
            assert_eq!(
                with_room_for_forks(builder).command().unwrap_or_default().join(" "),
                expected
            );
        }
    }
}
