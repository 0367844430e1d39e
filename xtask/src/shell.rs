use std::env;
use std::ffi::OsStr;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub(crate) fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

pub(crate) fn target_dir() -> PathBuf {
    workspace_root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

pub(crate) fn in_ci() -> bool {
    env::var("CI").is_ok_and(|value| !["", "0", "false"].contains(&value.as_str()))
}

/// A script of `tests/environment`.
pub(crate) fn environment(script: &str) -> PathBuf {
    workspace_root().join("tests/environment").join(script)
}

/// Says so, unless this is root.
pub(crate) fn lack_of_root() -> Option<String> {
    let is_root = output(Command::new("id").arg("-u")).is_ok_and(|id| id.trim() == "0");
    (!is_root).then(|| "it needs root".to_owned())
}

/// Names the first of these that is not on the `PATH`.
pub(crate) fn missing_program(programs: &[&str]) -> Option<String> {
    let path = env::var_os("PATH").unwrap_or_default();
    let is_missing = |name: &&&str| !env::split_paths(&path).any(|dir| dir.join(name).is_file());
    programs.iter().find(is_missing).map(|name| format!("`{name}` is not installed"))
}

pub(crate) fn cargo() -> Command {
    without_our_build(env!("CARGO"))
}

/// A program that is or runs cargo, in the workspace.
pub(crate) fn without_our_build(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(workspace_root());
    // Build scripts watch some of these, and would run again for each cargo that sees other values.
    for (name, _) in env::vars_os() {
        let name = name.to_string_lossy();
        if name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") {
            command.env_remove(&*name);
        }
    }
    command
}

/// Runs a program of the workspace in this process's place and directory, so that it gets signals.
pub(crate) fn hand_over_to(package: &str, arguments: impl Iterator<Item = OsString>) -> Result<()> {
    let mut command = cargo();
    command.args(["run", "--package", package, "--manifest-path"]);
    command.arg(workspace_root().join("Cargo.toml")).arg("--").args(arguments);
    command.current_dir(env::current_dir()?);
    #[cfg(unix)]
    return Err(std::os::unix::process::CommandExt::exec(&mut command).into());
    #[cfg(not(unix))]
    return run(&mut command);
}

pub(crate) fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot run `{}`", spelled(command)))?;
    ensure!(status.success(), "`{}` failed ({status})", spelled(command));
    Ok(())
}

/// Gives a command's stdout. The rest of its output is shown only if it fails.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run `{}`", spelled(command)))?;
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    let status = output.status;
    ensure!(status.success(), "`{}` failed ({status})\n{stdout}{stderr}", spelled(command));
    Ok(stdout.into_owned())
}

fn spelled(command: &Command) -> String {
    let program = Path::new(command.get_program()).file_name();
    let words: Vec<_> =
        program.into_iter().chain(command.get_args()).map(|word| word.to_string_lossy()).collect();
    words.join(" ")
}
