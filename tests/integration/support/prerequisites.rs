//! Whether a test can run here. One that cannot says why and returns, and `cargo xtask test` names
//! it.

use std::process::Command;
use std::{env, thread};

use rightsize::contract::__private::report_skip;

/// The name of the backend under test.
pub(crate) fn backend() -> &'static str {
    // On a thread of its own, since the caller may be async.
    thread::spawn(|| rightsize::block_on(rightsize::backend_name()).unwrap()).join().unwrap()
}

pub(crate) fn in_ci() -> bool {
    env::var("CI").is_ok_and(|value| !["", "0", "false"].contains(&value.as_str()))
}

/// Whether the engine that the `docker` command reaches is Podman.
pub(crate) fn is_podman() -> bool {
    let version = Command::new("docker").args(["version", "--format={{json .Server}}"]).output();
    version.is_ok_and(|version| String::from_utf8_lossy(&version.stdout).contains("Podman"))
}

/// Reports that the calling test has nothing to check on this backend.
pub(crate) fn not_applicable(reason: &str) {
    report_skip(thread::current().name().unwrap_or("a test"), reason);
}

/// Reports that this machine lacks something that the calling test needs. In CI that is a failure.
#[track_caller]
pub(crate) fn skip(reason: &str) {
    assert!(!in_ci(), "a test cannot be skipped in CI: {reason}");
    not_applicable(reason);
}

/// Whether `RIGHTSIZE_BACKEND` names this backend. If not, the calling test is reported as skipped.
pub(crate) fn is_under_test(name: &str) -> bool {
    let is_named =
        env::var("RIGHTSIZE_BACKEND").is_ok_and(|named| named.eq_ignore_ascii_case(name));
    if !is_named {
        not_applicable(&format!("`RIGHTSIZE_BACKEND` is not `{name}`"));
    }
    is_named
}

/// Whether a program is on the `PATH`. If not, the calling test is reported as [`skip`]ped.
#[track_caller]
pub(crate) fn has_program(name: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path).any(|dir| dir.join(name).is_file());
    if !found {
        skip(&format!("`{name}` is not installed"));
    }
    found
}
