use std::env;
use std::fs::File;
use std::io::Write;
use std::thread;

/// Records that the calling test cannot run on this machine; it should then return.
///
/// `cargo xtask test` lists the reasons at its end.
///
/// # Panics
///
/// In CI, where every test must run.
#[track_caller]
pub fn skip(reason: &str) {
    let in_ci = env::var("CI").is_ok_and(|value| !["", "0", "false"].contains(&value.as_str()));
    assert!(!in_ci, "a test cannot be skipped in CI: {reason}");
    let line = format!("{}: {reason}\n", thread::current().name().unwrap_or("a test"));
    // Straight to the stream, since the harness hides what a passing test prints.
    let written = match env::var_os("XTASK_SKIP_LOG") {
        Some(log) => File::options()
            .append(true)
            .open(log)
            .and_then(|mut log| log.write_all(line.as_bytes())),
        None => write!(std::io::stderr(), "skipped {line}"),
    };
    written.expect("a skip must not go unreported");
}

/// Whether a program is on the `PATH`. If it is not, the calling test is recorded as [`skip`]ped.
#[track_caller]
pub fn has_program(name: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path).any(|dir| dir.join(name).is_file());
    if !found {
        skip(&format!("`{name}` is not installed"));
    }
    found
}
