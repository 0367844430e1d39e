use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{Arc, LazyLock};
use std::{env, fs};

use rightsize::{Container, Image, Wait};
use rightsize_backends::{Backend, Driver};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::support::{backend, has_program, not_applicable, skip};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

fn connect(name: &str) -> Option<Arc<dyn Backend>> {
    RUNTIME.block_on(Driver::all().find(|driver| driver.name() == name)?.connect()).ok()
}

/// The address of the Docker engine that this process finds.
pub(super) fn engine() -> Option<String> {
    connect("docker")?.endpoint()
}

/// Whether Dockerfiles can be built. If not, the calling test is recorded as skipped.
pub(crate) fn can_build() -> bool {
    engine().ok_or_else(|| skip("no Docker engine answers")).is_ok()
}

/// Whether a test of the Docker driver alone, which needs these programs, is to run in this pass.
pub(super) fn on_docker(programs: &[&str]) -> bool {
    if backend() != "docker" {
        not_applicable("it is for the Docker driver alone");
        return false;
    }
    programs.iter().all(|program| has_program(program))
}

/// A user who has configured nothing yet.
pub(super) struct Home(TempDir);

impl Home {
    pub(super) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(super) fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    pub(super) fn write(&self, file: &str, content: impl ToString) -> PathBuf {
        write(self.0.path(), file, content)
    }

    /// A program with no variables but this user's.
    pub(super) fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let path = format!("{}:{}", self.path("bin").display(), env::var("PATH").unwrap());
        let mut command = Command::new(program);
        command.env_clear().env("PATH", path).env("HOME", self.0.path());
        command.env("XDG_RUNTIME_DIR", self.path("run")).env("RIGHTSIZE_BACKEND", "docker");
        command.env("RIGHTSIZE_MSB_SKIP_DOWNLOAD", "true");
        command
    }

    /// The command with these arguments, which spaces separate.
    pub(super) fn rightsize(&self, arguments: &str) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_rightsize-cli"));
        command.args(arguments.split(' '));
        command
    }
}

pub(super) fn write(directory: &Path, file: &str, content: impl ToString) -> PathBuf {
    let path = directory.join(file);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, content.to_string()).unwrap();
    path
}

/// A build context with these files. Its path is fixed, so each run's image replaces the last
/// one's.
pub(super) fn context(name: &str, files: &[(&str, &str)]) -> PathBuf {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("contexts").join(name);
    let _ = fs::remove_dir_all(&directory);
    for (file, content) in files {
        write(&directory, file, content);
    }
    directory
}

/// What a script prints in a container of this image.
pub(super) fn output_in(image: Image, script: &str) -> rightsize::Result<String> {
    let builder = Container::builder(image).with_command(["sh", "-c", script]);
    rightsize::block_on(async { builder.waiting_for(Wait::for_exit()).start().await?.logs().await })
}

/// The name of an image that is pulled. It is taken out of the backend and the engine on drop.
pub(super) struct Pulled(pub(super) String);

impl Drop for Pulled {
    fn drop(&mut self) {
        for backend in ["docker", backend()].into_iter().filter_map(connect) {
            let _ = RUNTIME.block_on(backend.remove_image(&self.0.parse().unwrap()));
        }
    }
}

/// Each method gives both streams.
pub(super) trait Expect {
    fn succeeds(&mut self) -> String;

    fn fails(&mut self) -> String;
}

impl Expect for Command {
    #[track_caller]
    fn succeeds(&mut self) -> String {
        said(self.output().unwrap(), true)
    }

    #[track_caller]
    fn fails(&mut self) -> String {
        said(self.output().unwrap(), false)
    }
}

#[track_caller]
pub(super) fn said(output: Output, success: bool) -> String {
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert_eq!(output.status.success(), success, "{text}");
    text
}
