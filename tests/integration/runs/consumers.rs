//! Projects outside the checkout, which get rightsize as its users do.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use tempfile::TempDir;

use super::run::{cargo, succeed};
use crate::support::{has_program, workspace_root};

const CRATES: [&str; 3] = ["rightsize", "rightsize-backends", "rightsize-macros"];

/// A copy of `projects/consumer`, whose manifest ends with `dependencies`.
struct Project(TempDir);

impl Project {
    fn new(dependencies: &str) -> Self {
        let dir = TempDir::new().unwrap();
        let sources = workspace_root().join("tests/projects/consumer/.");
        succeed(Command::new("cp").arg("-R").arg(sources).arg(dir.path()));
        let package = "[package]\nname = 'shop'\nedition = '2021'";
        let manifest = format!("{package}\n[dev-dependencies]\n{dependencies}");
        fs::write(dir.path().join("Cargo.toml"), manifest).unwrap();
        Self(dir)
    }

    fn cargo(&self, arguments: &str) -> String {
        let mut command = cargo();
        command.current_dir(&self.0).env("CARGO_TARGET_DIR", scratch().join("target"));
        succeed(command.args(arguments.split(' ')))
    }

    /// Both projects build a program of one name in one place, so they take turns.
    fn assert_passes(&self) {
        let _turn = rightsize_backends::host::Lock::acquire(&scratch().join("lock")).unwrap();
        let output = self.cargo("test");
        assert!(output.contains("lists_orders ... ok"), "{output}");
        assert!(output.contains("the_app_has_this_tests_database ... ok"), "{output}");
    }

    /// Each as `name version`.
    fn crates(&self) -> HashSet<String> {
        let tree = self.cargo("tree --edges normal,dev --prefix none");
        let name_and_version = |line: &str| line.split(' ').take(2).collect::<Vec<_>>().join(" ");
        tree.lines().skip(1).map(name_and_version).collect()
    }
}

/// At a fixed path, so that what has not changed is not built again.
pub(super) fn scratch() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("consumers")
}

fn emptied(name: &str) -> PathBuf {
    let dir = scratch().join(name);
    let _ = fs::remove_dir_all(&dir);
    fs::create_dir_all(&dir).unwrap();
    dir
}

fn by_path() -> String {
    format!("rightsize = {{ path = {:?} }}", workspace_root().join("rightsize"))
}

/// A repository of the working tree as it is, committed or not.
pub(super) fn git_url() -> &'static str {
    static URL: LazyLock<String> = LazyLock::new(|| format!("file://{}", snapshot().display()));
    &URL
}

fn snapshot() -> PathBuf {
    let repository = emptied("repository");
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.current_dir(workspace_root()).env("GIT_DIR", &repository);
        git.env("GIT_CONFIG_GLOBAL", "/dev/null");
        for role in ["AUTHOR", "COMMITTER"] {
            git.env(format!("GIT_{role}_NAME"), "tests").env(format!("GIT_{role}_EMAIL"), "tests");
            git.env(format!("GIT_{role}_DATE"), "2000-01-01T00:00:00Z");
        }
        succeed(git.args(arguments));
    };
    git(&["init", "--bare"]);
    git(&["--work-tree=.", "add", "--all"]);
    git(&["--work-tree=.", "commit", "--message=Snapshot"]);
    repository
}

#[test]
fn the_first_example_passes_by_git_url() {
    if has_program("git") {
        let url = git_url();
        Project::new(&format!("anyhow = '1'\nrightsize = {{ git = {url:?} }}")).assert_passes();
    }
}

#[test]
fn the_first_example_passes_on_what_cargo_packages() {
    let dir = emptied("packaged");
    let mut package = cargo();
    package.args(["package", "--no-verify", "--allow-dirty", "--target-dir"]).arg(&dir);
    succeed(package.args(CRATES.map(|name| format!("--package={name}"))));
    let mut manifest = "anyhow = '1'\n".to_owned();
    for file in fs::read_dir(dir.join("package")).unwrap().map(|entry| entry.unwrap().path()) {
        if file.extension().is_some_and(|extension| extension == "crate") {
            let stem = file.file_stem().unwrap().to_str().unwrap();
            let (name, _version) = stem.rsplit_once('-').unwrap();
            // With new times, since cargo dates every packaged file alike and would see no change.
            succeed(Command::new("tar").arg("-xmf").arg(&file).current_dir(&dir));
            let table = if name == "rightsize" { "dev-dependencies" } else { "patch.crates-io" };
            manifest += &format!("[{table}.{name}]\npath = {:?}\n", dir.join(stem));
        }
    }
    // Keeps cargo from taking the unpacked crates for members of this checkout's workspace.
    fs::write(dir.join("Cargo.toml"), "[workspace]").unwrap();
    Project::new(&manifest).assert_passes();
}

#[test]
fn it_resolves_beside_testcontainers_and_bollard() {
    let crates = Project::new(&format!("{}\ntestcontainers = '0.28'\nbollard = '0.21'", by_path()));
    let crates = crates.crates();
    assert_eq!(crates.iter().filter(|it| it.starts_with("bollard v")).count(), 1, "{crates:?}");
}

#[test]
fn it_brings_fewer_crates_than_testcontainers_and_no_tls_provider() {
    let ours = Project::new(&by_path()).crates();
    let theirs = Project::new("testcontainers = '0.28'").crates();
    assert!(ours.len() < theirs.len(), "{} against {}", ours.len(), theirs.len());
    let with_kubernetes = by_path().replace(" }", ", features = ['kubernetes'] }");
    let features = Project::new(&with_kubernetes).cargo("tree --edges normal,dev --format {p}:{f}");
    for rustls in features.lines().filter(|line| line.contains(" rustls v")) {
        assert!(!rustls.contains("ring") && !rustls.contains("aws"), "{rustls}");
    }
}

#[test]
fn an_application_may_choose_its_own_version_of_kubernetes() {
    let ours = by_path().replace(" }", ", features = ['kubernetes-any-version'] }");
    let project = Project::new(&format!(
        "{ours}\nk8s-openapi = {{ version = '0.29', features = ['v1_33'] }}"
    ));
    let features =
        project.cargo("tree --edges normal,dev --package k8s-openapi --depth 0 --format {f}");
    assert!(features.contains("v1_33") && !features.contains("latest"), "{features}");
}
