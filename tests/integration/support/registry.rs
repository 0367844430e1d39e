use std::fs::{self, File};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tempfile::{NamedTempFile, TempDir};

use super::{eventually, has_program};

/// An empty `docker-registry` on a free port of the loopback, which ends on drop.
#[derive(Debug)]
pub(crate) struct Registry {
    server: Child,
    address: String,
    dir: TempDir,
    accounts: Option<NamedTempFile>,
}

impl Registry {
    /// The user that [`start_private`](Self::start_private) admits.
    pub(crate) const USER: &str = "tester";
    /// Its password, whose base64 differs between the two alphabets.
    pub(crate) const PASSWORD: &str = "a:???>>>~~~";
    /// Both, as `docker login` stores them.
    pub(crate) const LOGIN: &str = "dGVzdGVyOmE6Pz8/Pj4+fn5+";
    const ACCOUNT: &str = "tester:$2y$04$5V6gGTyO.tsFol945LaOQ.M5iftgRlYKHRqD8WMHhDOWioxh4MZd.";

    /// Like [`start`](Self::start), but it asks for a password.
    pub(crate) fn start_private() -> Option<Self> {
        let accounts = NamedTempFile::new().unwrap();
        fs::write(&accounts, Self::ACCOUNT).unwrap();
        let auth = format!("auth: {{htpasswd: {{realm: test, path: {:?}}}}}", accounts.path());
        let mut registry = Self::start_with(&auth)?;
        registry.accounts = Some(accounts);
        Some(registry)
    }

    /// Starts one, or records the calling test as skipped if the program is missing.
    pub(crate) fn start() -> Option<Self> {
        Self::start_with("")
    }

    /// Like [`start`](Self::start), with more top-level YAML for its configuration.
    pub(crate) fn start_with(configuration: &str) -> Option<Self> {
        if !has_program("docker-registry") {
            return None;
        }
        let dir = TempDir::new().unwrap();
        let settings = format!(
            "version: 0.1\n\
             storage: {{filesystem: {{rootdirectory: {:?}}}}}\n\
             http: {{addr: '127.0.0.1:0'}}\n\
             {configuration}",
            dir.path().join("storage")
        );
        fs::write(dir.path().join("config.yml"), settings).unwrap();
        let log = File::create(dir.path().join("log")).unwrap();
        let server = Command::new("docker-registry")
            .arg("serve")
            .arg(dir.path().join("config.yml"))
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap();
        let mut registry = Self { server, address: String::new(), dir, accounts: None };
        registry.address = eventually(Duration::from_secs(60), || {
            let log = registry.log();
            let announced = log.split_once("listening on ").and_then(|(_, to)| to.split_once('"'));
            announced.map(|(address, _)| address.to_owned()).ok_or(log.clone())
        });
        Some(registry)
    }

    /// `127.0.0.1:port`, the prefix of its images' names.
    pub(crate) fn address(&self) -> &str {
        &self.address
    }

    /// All that it has logged, which includes each request.
    pub(crate) fn log(&self) -> String {
        fs::read_to_string(self.dir.path().join("log")).unwrap()
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
