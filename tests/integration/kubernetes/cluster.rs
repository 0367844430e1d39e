//! The cluster as its administrator sees it.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

use super::PATIENCE;
use crate::support::{eventually, unique, workspace_root};

/// One of the files that `with-kubernetes` keeps.
pub(super) fn file(name: &str) -> PathBuf {
    let directory = env::var_os("CLUSTER_DIR").expect("run `cargo xtask test --pass kubernetes`");
    PathBuf::from(directory).join(name)
}

/// A namespace in which the tests' user has the documented Role. It goes with the cluster.
pub(super) struct Namespace(pub(super) String);

impl Namespace {
    /// The one that the kubeconfig names.
    pub(super) fn usual() -> Self {
        Self("tests".to_owned())
    }

    pub(super) fn new() -> Self {
        let namespace = Self(unique("test"));
        let role = workspace_root().join("docs/kubernetes-role.yaml");
        namespace.kubectl(&format!("create namespace {}", namespace.0));
        namespace.attempt(["create", "-f", role.to_str().unwrap()]).unwrap();
        namespace.kubectl("create rolebinding rightsize --role rightsize --user tester");
        eventually(PATIENCE, || namespace.attempt(["get", "serviceaccount", "default"]));
        namespace
    }

    /// Takes words that are separated by spaces.
    #[track_caller]
    pub(super) fn kubectl(&self, words: &str) -> String {
        self.attempt(words.split(' ')).unwrap()
    }

    pub(super) fn attempt<'a>(
        &self,
        words: impl IntoIterator<Item = &'a str>,
    ) -> Result<String, String> {
        let mut kubectl = Command::new("kubectl");
        kubectl.env("KUBECONFIG", file("admin.kubeconfig")).args(["-n", &self.0]).args(words);
        let output = kubectl.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    /// Each as `kind/name`, one to a line.
    pub(super) fn objects(&self) -> String {
        self.kubectl("get pods,jobs,services,endpointslices -o name")
    }

    /// The audit log's entry for each call that the tests' user has made here.
    pub(super) fn calls(&self) -> Vec<Value> {
        let log = fs::read_to_string(file("audit.log")).unwrap();
        let here = format!(r#""namespace":"{}""#, self.0);
        log.lines().filter(|line| line.contains(&here)).flat_map(serde_json::from_str).collect()
    }
}
