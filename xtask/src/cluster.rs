//! The cluster on which the Kubernetes backend is tested and measured. No other is ever used.

use std::env;
use std::process::Command;

use anyhow::Result;

use crate::{images, shell};

pub(crate) const BACKEND: &str = "kubernetes";

const PROGRAMS: [&str; 6] =
    ["containerd", "docker-registry", "ip", "iptables", "micromamba", "openssl"];

/// Why this machine cannot run it.
pub(crate) fn obstacle() -> Option<String> {
    if !shell::is_root() {
        return Some("only root can start its cluster".to_owned());
    }
    let path = env::var_os("PATH").unwrap_or_default();
    let is_missing = |name: &&str| !env::split_paths(&path).any(|dir| dir.join(name).is_file());
    PROGRAMS.into_iter().find(is_missing).map(|name| format!("its cluster needs `{name}`"))
}

/// A `cargo test` of `targets` beside a new cluster. It is built first, since no registry is in
/// reach from there.
pub(crate) fn cargo_test(targets: &[&str]) -> Result<Command> {
    let mut arguments = ["test", "--workspace", "--all-features"].map(String::from).to_vec();
    arguments.extend(targets.iter().map(|target| format!("--test={target}")));
    shell::run(shell::cargo().args(&arguments).arg("--no-run"))?;
    let mut command =
        shell::without_our_build(shell::workspace_root().join("tests/with-kubernetes"));
    command
        .arg(images::stand_ins(&images::CORE)?)
        .arg(env!("CARGO"))
        .args(arguments)
        .arg("--offline");
    Ok(command)
}
