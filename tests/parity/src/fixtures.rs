//! What is started, the same for every side.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use parity_protocol::{Source, Spec, Started};
use rightsize_backends::host;

use crate::run::{LABEL, Run};
use crate::side::{Library, Session};

pub(crate) const IMAGES: [&str; 3] = ["busybox:1.36", "redis:7-alpine", "postgres:15-alpine"];

/// What a Postgres server answers before any login.
pub(crate) const REQUEST_FOR_TLS: &[u8] = &[0, 0, 0, 8, 4, 210, 22, 47];

const BOTH: &[Library] = &[Library::Rightsize, Library::Testcontainers];
const TESTCONTAINERS: &[Library] = &[Library::Testcontainers];

pub(crate) struct Fixture {
    pub(crate) name: &'static str,
    /// Those that can express it.
    pub(crate) references: &'static [Library],
    /// In the order of their starts. The last is observed.
    pub(crate) containers: Vec<Spec>,
    /// The name of the process whose command, user and directory are observed.
    pub(crate) process: &'static str,
    /// The tree whose files are observed.
    pub(crate) tree: &'static str,
    /// What makes a port answer.
    pub(crate) greeting: &'static [u8],
}

impl Fixture {
    pub(crate) fn of(name: &'static str, references: &'static [Library], spec: Spec) -> Self {
        let (process, tree, greeting) = ("sh", "/etc/passwd", b"GET / HTTP/1.0\r\n\r\n");
        Self { name, references, containers: vec![spec], process, tree, greeting }
    }

    pub(crate) fn start(&self, session: &Session) -> Result<Started> {
        let started = self.containers.iter().map(|spec| session.start(spec));
        started.collect::<Result<Vec<_>>>()?.pop().context("the fixture has no container")
    }

    pub(crate) fn observed(&self) -> &Spec {
        self.containers.last().expect("a fixture has a container")
    }
}

/// BusyBox, ready once it has run `script` with `arguments`.
pub(crate) fn shell(script: &str, arguments: &[&str]) -> Spec {
    let script = format!("{script}\necho ready; trap exit TERM; sleep 600 & wait");
    let command = ["sh", "-ec", &script, "sh"].into_iter().chain(arguments.iter().copied());
    Spec {
        command: Some(command.map(str::to_owned).collect()),
        ready: ("ready".to_owned(), 1),
        ..Spec::default()
    }
}

/// Writes the fixtures' files, and gives the fixtures.
pub(crate) fn prepare(run: &Run) -> Result<Vec<Fixture>> {
    let user = Spec {
        user: Some("1234:4321".to_owned()),
        workdir: Some("/made/by/the/backend".to_owned()),
        ..shell("id -u; pwd", &[])
    };
    // Only one has a page, so that a port cannot pass for the other.
    let servers = "httpd -p 80 -h /tmp; httpd -p 8080 -h /etc";
    let ports = Spec {
        ports: vec![80, 8080],
        ..shell(&format!("echo hi >/tmp/index.html; {servers}"), &[])
    };
    let mut fixtures = vec![
        plain(),
        awkward_text(),
        Fixture::of("user and workdir", TESTCONTAINERS, user),
        start_time_files(run)?,
        Fixture::of("ports", BOTH, ports),
        network(run),
        postgres(),
    ];
    fixtures.extend(builds(run)?);
    Ok(fixtures)
}

fn plain() -> Fixture {
    let ready = ("Ready to accept connections".to_owned(), 1);
    let spec = Spec { source: Source::Image(IMAGES[1].to_owned()), ready, ..Spec::default() };
    Fixture { process: "redis-server", ..Fixture::of("plain image", BOTH, spec) }
}

fn awkward_text() -> Fixture {
    let texts = [r#"it's "quoted""#, "", " a=b $HOME \\ ", "é\t✓"];
    let names = ["QUOTED", "EMPTY", "10", "9"];
    let env = names.iter().zip(texts).map(|(name, text)| (name.to_string(), text.to_owned()));
    let script = r#"printf '[%s]\n' "$@"; printf '[%s]\n' "$QUOTED" >&2"#;
    Fixture::of("env and command", BOTH, Spec { env: env.collect(), ..shell(script, &texts) })
}

fn start_time_files(run: &Run) -> Result<Fixture> {
    let files = vec![
        (write(run, "settings", "colour = red\n", 0o644)?, "/app/etc/settings".to_owned()),
        (write(run, "tool", "#!/bin/sh\necho tool\n", 0o755)?, "/app/tool".to_owned()),
    ];
    let spec = Spec { files, ..shell("cat /app/etc/settings; sh /app/tool", &[]) };
    Ok(Fixture { tree: "/app", ..Fixture::of("start-time files", BOTH, spec) })
}

fn network(run: &Run) -> Fixture {
    let member = |role: &str, script: &str| Spec {
        alias: Some(format!("{}-{role}", run.id)),
        ..shell(script, &[])
    };
    let server = member("server", "echo from the server >/tmp/index.html; httpd -h /tmp");
    let client = member("client", &format!("timeout 20 wget -qO- {}-server", run.id));
    let mut fixture = Fixture::of("network", BOTH, server);
    fixture.containers.push(client);
    fixture
}

fn postgres() -> Fixture {
    let spec = Spec {
        source: Source::Image(IMAGES[2].to_owned()),
        env: vec![("POSTGRES_PASSWORD".to_owned(), "parity".to_owned())],
        ports: vec![5432],
        ready: ("ready to accept connections".to_owned(), 2),
        ..Spec::default()
    };
    Fixture {
        process: "postgres",
        tree: "/var/lib/postgresql/data/PG_VERSION",
        greeting: REQUEST_FOR_TLS,
        ..Fixture::of("postgres", BOTH, spec)
    }
}

/// One Dockerfile, built with its own folder, the parent and a subfolder as the context.
fn builds(run: &Run) -> Result<[Fixture; 3]> {
    // The proxy labels only the last step's image, which an interrupted build does not reach.
    let labels = format!("purpose=listing {LABEL}={}", run.id);
    let text = format!("FROM {}\nLABEL {labels}\nCOPY . /context\n", IMAGES[0]);
    let dockerfile = write(run, "project/docker/Dockerfile", &text, 0o644)?;
    let contexts = [
        ("build in the Dockerfile's folder", "project/docker"),
        ("build in its parent", "project"),
        ("build in a subfolder", "project/docker/assets"),
    ];
    for (_, folder) in contexts {
        write(run, &format!("{folder}/.dockerignore"), "**/*.log\n!kept.log\n", 0o644)?;
        for name in ["file.txt", "kept.log", "ignored.log"] {
            write(run, &format!("{folder}/{name}"), folder, 0o644)?;
        }
    }
    Ok(contexts.map(|(name, folder)| {
        let source = Source::Build { context: run.path(folder), dockerfile: dockerfile.clone() };
        let spec = Spec { source, ..shell("find /context -type f | sort", &[]) };
        Fixture { tree: "/context", ..Fixture::of(name, TESTCONTAINERS, spec) }
    }))
}

pub(crate) fn write(run: &Run, name: &str, content: &str, mode: u32) -> Result<PathBuf> {
    let path = run.path(name);
    host::create_parent(&path)?;
    fs::write(&path, content)?;
    fs::set_permissions(&path, Permissions::from_mode(mode))?;
    Ok(path)
}
