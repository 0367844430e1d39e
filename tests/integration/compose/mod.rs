//! Compose files as fixtures. The reader's own tests are beside it.

mod files;
mod one_service;
mod order;
mod refusals;
mod stacks;

use std::fs;
use std::path::Path;

use rightsize::{Compose, ComposeBuilder};
use tempfile::TempDir;

/// Gives each test's file the anchors `idle` and `web`.
const ANCHORS: &str = "\
x-idle: &idle { image: 'busybox:1.36', command: sleep 6000 }
x-web: &web { image: 'busybox:1.36', command: httpd -f -h /www, expose: [80] }";

struct Project(TempDir);

impl Project {
    /// `yaml` begins with a line break, so that its first line is the file's third.
    fn new(yaml: &str) -> Self {
        Self(TempDir::new().unwrap()).with("compose.yaml", &format!("{ANCHORS}{yaml}"))
    }

    fn with(self, name: &str, content: &str) -> Self {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn builder(&self) -> ComposeBuilder {
        Compose::builder(self.path())
    }

    async fn complaint(&self) -> String {
        self.builder().start().await.unwrap_err().to_string()
    }
}

fn started(stack: &Compose) -> Vec<&str> {
    stack.services().map(|(name, _)| name).collect()
}
