use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{env, fs, thread};

use anyhow::Result;
use rightsize::Container;
use rightsize_backends::{Backend, Driver, host};
use tempfile::TempDir;

use crate::support::{BUSYBOX, is_under_test, skip};

const SCRATCH: &str = "NATIVE_TEST_SCRATCH";

/// Runs a test, if the native backend is the one under test.
pub(super) fn native(test: impl AsyncFnOnce() -> Result<()>) {
    if is_under_test("native") {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.unwrap().block_on(test()).unwrap();
    }
}

/// Runs a test in a process with an empty cache, no Docker login, and a scratch directory.
pub(super) fn isolated(test: impl AsyncFnOnce(&Path) -> Result<()>) {
    isolated_under(&[], test);
}

/// Like [`isolated`], with the process started through the command `wrapper`.
pub(super) fn isolated_under(wrapper: &[&str], test: impl AsyncFnOnce(&Path) -> Result<()>) {
    if let Some(scratch) = env::var_os(SCRATCH) {
        return native(async || test(Path::new(&scratch)).await);
    }
    if !is_under_test("native") {
        return;
    }
    let scratch = TempDir::new().unwrap();
    let output = rerun(wrapper)
        .env(SCRATCH, scratch.path())
        // Longer than a socket's path may be, and with what a mount's options cannot hold.
        .env("RIGHTSIZE_CACHE_DIR", scratch.path().join("a cache, with: ".repeat(8)))
        .env("DOCKER_CONFIG", scratch.path())
        .env("SSL_CERT_FILE", scratch.path().join("roots.pem"))
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && said.contains("1 passed"), "{said}");
}

/// A command that runs the calling test again.
pub(super) fn rerun(wrapper: &[&str]) -> Command {
    let mut command = Command::new("env");
    command.args(wrapper).arg(env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap()]);
    command.env("RIGHTSIZE_RUN", "process").env("RUST_TEST_THREADS", "2");
    command
}

pub(super) async fn connect() -> rightsize_backends::Result<Arc<dyn Backend>> {
    Driver::all().find(|driver| driver.name() == "native").unwrap().connect().await
}

/// Whether BusyBox can be had with an empty cache. If not, the test is recorded as skipped.
pub(super) async fn has_busybox() -> Result<bool> {
    let found = connect().await?.find_image(&BUSYBOX.parse()?).await?.is_some();
    if !found {
        skip("no Docker engine has BusyBox");
    }
    Ok(found)
}

pub(super) async fn has_single_id() -> Result<bool> {
    Ok(connect().await?.endpoint().is_some_and(|ids| ids.starts_with("id-")))
}

/// Runs a program of this machine, which must succeed, and gives its output.
pub(super) fn run<S: AsRef<OsStr>>(words: impl IntoIterator<Item = S>) -> Result<String> {
    let output = Command::new("env").args(words).output()?;
    anyhow::ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// The entries of one of the store's directories.
pub(super) fn stored(directory: &str) -> Vec<PathBuf> {
    let list =
        |path: PathBuf| fs::read_dir(path).into_iter().flatten().flatten().map(|it| it.path());
    list(host::cache_dir().join("native")).flat_map(|store| list(store.join(directory))).collect()
}

/// The processes of this machine that have `word` among their arguments.
pub(super) fn processes_with(word: &str) -> Vec<i32> {
    let matching = |entry: fs::DirEntry| {
        let arguments = fs::read(entry.path().join("cmdline")).ok()?;
        arguments.split(|byte| *byte == 0).find(|argument| *argument == word.as_bytes())?;
        entry.file_name().to_str()?.parse().ok()
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(matching).collect()
}

/// The process id of a container's supervisor. Its PID 1 has the same arguments.
pub(super) fn supervisor_of(container: &Container) -> i32 {
    let has_threads =
        |pid: &i32| fs::read_dir(format!("/proc/{pid}/task")).is_ok_and(|it| it.count() > 1);
    processes_with(container.name()).into_iter().find(has_threads).unwrap()
}
