//! Running the image's own programs against the server. They know `DELIMITER`, dumps and logins.

use std::io;

use super::server::{DATABASE, Flavor, PASSWORD, ROOT_PASSWORD, USER};
use crate::modules::support::{pasteable, variable};
use crate::{Container, Exec};

/// The server's own databases, as a list in SQL.
pub(super) const SYSTEM_DATABASES: &str =
    "('mysql', 'sys', 'information_schema', 'performance_schema')";

/// It fails, with the error below, if what came before it has left a transaction open.
pub(super) const CHECK_COMMITTED: &str = "set transaction read write";
pub(super) const IN_TRANSACTION: &str = "ERROR 1568 ";

/// What comes before the number of a line in the client's complaint.
pub(super) const LINE_MARKER: &str = ") at line ";

#[derive(Clone, Debug)]
pub(super) struct Client {
    pub(super) container: Container,
    program: &'static str,
    /// Where its sessions start, if not in the module's own database.
    fork: Option<String>,
}

impl Client {
    pub(super) fn of<Server: Flavor>(container: &Container) -> Self {
        Self { container: container.clone(), program: Server::CLIENT, fork: None }
    }

    pub(super) fn in_fork(&self, fork: &str) -> Self {
        Self { fork: Some(fork.to_owned()), ..self.clone() }
    }

    /// For a shell on the test's machine.
    pub(super) fn command_line(&self, address: &str) -> Option<String> {
        let ((host, port), (user, password)) = (address.rsplit_once(':')?, self.login());
        let options = [
            format!("--host={}", host.trim_matches(['[', ']'])),
            format!("--port={port}"),
            format!("--user={user}"),
            format!("--password={password}"),
        ];
        let options = options.map(|option| pasteable(&option)).join(" ");
        Some(format!("{} --protocol=tcp {options} {}", self.program, self.database()))
    }

    /// The user and the password.
    pub(super) fn login(&self) -> (&str, &str) {
        match variable(&self.container, USER) {
            "" => self.root(),
            user => (user, variable(&self.container, PASSWORD)),
        }
    }

    pub(super) fn database(&self) -> &str {
        self.fork.as_deref().unwrap_or(variable(&self.container, DATABASE))
    }

    /// The image gives the user one database, but tests and their forks need more.
    pub(super) async fn empower_user(&self) -> io::Result<()> {
        let grant = format!("grant all on *.* to '{}'@'%' with grant option", self.login().0);
        self.run_as_root(grant).await.map(drop)
    }

    /// Like [`run`](Self::run), for a server on which the user may have no rights yet.
    pub(super) async fn run_as_root(&self, sql: String) -> io::Result<String> {
        let client = [self.program, "--batch", "--skip-column-names"];
        self.exec(as_user(self.root(), &client).with_stdin(sql)).await
    }

    /// Like [`run`](Self::run), with a statement that starts each of its sessions.
    pub(super) async fn run_after(&self, prelude: &str, sql: &[u8]) -> io::Result<String> {
        let options = ["--local-infile=1", &format!("--init-command={prelude}")];
        self.exec(self.session(&[], &options).with_stdin(sql)).await
    }

    /// Like [`run_after`](Self::run_after), but the client changes nothing, and obeys only `delimiter`.
    pub(super) async fn run_verbatim(&self, prelude: &str, sql: Vec<u8>) -> io::Result<String> {
        let options =
            ["--binary-mode", "--max-allowed-packet=1G", &format!("--init-command={prelude}")];
        self.exec(self.session(&[], &options).with_stdin(sql)).await
    }

    /// Runs a script in the database up to its first error, and gives its rows, a line for each.
    pub(super) async fn run(&self, sql: impl Into<Vec<u8>>) -> io::Result<String> {
        self.exec(self.session(&[], &[]).with_stdin(sql)).await
    }

    /// Runs a shell script, whose first two arguments are the client's name and the user's.
    pub(super) async fn run_shell(&self, script: &str, arguments: &[&str]) -> io::Result<String> {
        let (user, password) = self.login();
        let command = [&["sh", "-c", script, "sh", self.program, user], arguments].concat();
        self.exec(Exec::new(command).with_env("MYSQL_PWD", password)).await
    }

    /// Runs `prelude`, then a script that is in the container.
    pub(super) async fn load(&self, prelude: &str, path: &str) -> io::Result<String> {
        let redirection = ["sh", "-c", r#"exec "$@" <"$0""#, path];
        // Without it, the client would take each carriage return out of a routine's text.
        let options = ["--binary-mode", &format!("--init-command={prelude}")];
        self.exec(self.session(&redirection, &options)).await
    }

    /// Gives what the command has printed, or fails with its complaint.
    pub(super) async fn exec(&self, command: Exec) -> io::Result<String> {
        let output = self.container.exec_with(command).await.map_err(io::Error::other)?;
        if output.exit_code() == 0 {
            return Ok(output.stdout().to_owned());
        }
        // MariaDB repeats the whole statement first.
        let complaint = output.stderr().trim();
        let error = complaint.find("\nERROR ").map_or(complaint, |at| &complaint[at + 1..]);
        Err(io::Error::other(error))
    }

    fn session(&self, launcher: &[&str], options: &[&str]) -> Exec {
        let database = format!("--database={}", self.database());
        let client = [self.program, "--batch", "--skip-column-names", "--comments", &database];
        as_user(self.login(), &[launcher, &client, options].concat())
    }

    fn root(&self) -> (&str, &str) {
        ("root", variable(&self.container, ROOT_PASSWORD))
    }
}

pub(super) fn as_user((user, password): (&str, &str), command: &[&str]) -> Exec {
    let options = [&format!("--user={user}"), "--default-character-set=utf8mb4"];
    Exec::new(command.iter().chain(&options)).with_env("MYSQL_PWD", password)
}
