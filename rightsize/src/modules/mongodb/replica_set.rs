//! How the server is told its replica set's name.
//!
//! The image runs the scripts of `/docker-entrypoint-initdb.d` on a first server, which takes no writes
//! if it has `--replSet`. From a file, the image leaves that setting out until they have run.

use crate::ContainerBuilder;

const OPTION: &str = "--replSet";
const FILE_OPTION: &str = "--config=";
/// Each file here is called after its set.
const FOLDER: &str = "/etc/rightsize/replica-sets/";

/// Moves the name from the command into a file, unless the command has a file of its own.
pub(super) fn name_in_a_file(builder: ContainerBuilder) -> ContainerBuilder {
    let command = builder.command().unwrap_or_default();
    let has = |option: &str| command.iter().any(|word| word.starts_with(option));
    let is_plain = |name: &&str| name.chars().all(|it| it.is_alphanumeric() || "_-".contains(it));
    let runs_server = command.first().is_some_and(|it| it == "mongod" || it.starts_with('-'));
    let is_movable =
        runs_server && builder.entrypoint().is_none() && !has("--config") && !has("-f");
    let Some(name) = name(command).filter(|name| is_movable && is_plain(name)) else {
        return builder;
    };
    let (path, content) =
        (format!("{FOLDER}{name}"), format!("replication:\n  replSetName: '{name}'\n"));
    let mut words = command.to_vec();
    let at = words.iter().position(|word| word.starts_with(OPTION)).expect("it has the name");
    let length = if words[at] == OPTION { 2 } else { 1 };
    words.splice(at..at + length, [format!("{FILE_OPTION}{path}")]);
    // The image would otherwise start a shell, which takes a second, to look for this in the file.
    words.extend((!has("--bind_ip")).then(|| "--bind_ip_all".to_owned()));
    builder.with_command(words).with_copy_content(content, path)
}

pub(super) fn name(command: &[String]) -> Option<&str> {
    let mut words = command.iter().flat_map(|word| word.splitn(2, '='));
    let in_file =
        || command.iter().find_map(|it| it.strip_prefix(FILE_OPTION)?.strip_prefix(FOLDER));
    words.find(|&word| word == OPTION).and_then(|_| words.next()).or_else(in_file)
}
