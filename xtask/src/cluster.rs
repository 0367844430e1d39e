//! The cluster on which the Kubernetes backend is tested and measured. No other is ever used.

use std::process::Command;

use anyhow::Result;

use crate::{images, shell};

const PROGRAMS: [&str; 7] =
    ["docker-registry", "ip", "iptables", "micromamba", "mmdebstrap", "openssl", "runc"];

/// Why this machine cannot run it.
pub(crate) fn obstacle() -> Option<String> {
    shell::lack_of_root().or_else(|| shell::missing_program(&PROGRAMS))
}

/// cargo beside a new cluster. No registry is in reach from there, so build first.
pub(crate) fn cargo() -> Result<Command> {
    let mut command = shell::without_our_build(shell::environment("with-kubernetes"));
    command.arg(images::stand_ins(&images::CORE)?).args([env!("CARGO"), "--offline"]);
    Ok(command)
}
