//! What a run has left, of the `containers` and `networks` that it noted.

use std::fs;
use std::process::Command;

use super::run::{Run, succeed};
use crate::support::{CLEANUP, backend, eventually};

impl Run {
    pub(super) fn existing_containers(&self) -> Vec<String> {
        self.existing("containers", &self.notes("containers"))
    }

    #[track_caller]
    pub(super) fn assert_leaves_nothing(&self) {
        let (containers, networks) = (self.notes("containers"), self.notes("networks"));
        assert!(!containers.is_empty(), "the run noted no container");
        eventually(CLEANUP, || {
            let ledgers = self.ledgers();
            let mut names = containers.iter().chain(&networks);
            match names.find(|name| ledgers.lines().any(|line| line == *name)) {
                Some(name) => Err(format!("`{name}` is still in a ledger")),
                None => Ok(()),
            }
        });
        assert_eq!(self.existing("containers", &containers), [""; 0]);
        assert_eq!(self.existing("networks", &networks), [""; 0]);
    }

    pub(super) fn existing(&self, kind: &str, names: &[String]) -> Vec<String> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ask-backend"));
        command.env("RIGHTSIZE_BACKEND", backend()).env("RIGHTSIZE_CACHE_DIR", self.cache());
        succeed(command.arg(kind).args(names)).lines().map(String::from).collect()
    }

    /// Every name that the cache's ledgers list, one to a line.
    pub(super) fn ledgers(&self) -> String {
        let files = fs::read_dir(self.cache().join("runs")).into_iter().flatten().flatten();
        // A kill may leave half a rewrite, which is hidden and no part of a ledger.
        let files = files.filter(|file| !file.file_name().to_string_lossy().starts_with('.'));
        let texts = files.filter_map(|file| fs::read_to_string(file.path()).ok());
        texts.collect::<Vec<_>>().join("\n")
    }

    /// The anonymous volumes of its containers. Other backends keep them within the container.
    pub(super) fn docker_volumes(&self) -> Vec<String> {
        if backend() != "docker" {
            return Vec::new();
        }
        let format =
            r#"--format={{range .Mounts}}{{if eq .Type "volume"}}{{.Name}} {{end}}{{end}}"#;
        let mut inspect = Command::new("docker");
        inspect.args(["container", "inspect", format]).args(self.notes("containers"));
        let volumes = succeed(&mut inspect);
        assert!(!volumes.trim().is_empty(), "no container has a volume");
        volumes.split_whitespace().map(String::from).collect()
    }
}

#[track_caller]
pub(super) fn assert_volumes_are_gone(volumes: &[String]) {
    for volume in volumes {
        let filter = format!("--filter=name={volume}");
        assert_eq!(succeed(Command::new("docker").args(["volume", "ls", "--quiet", &filter])), "");
    }
}
