//! The Compose fixtures. Of each stack, the service `app` is observed.

use std::process::Command;

use anyhow::Result;
use parity_protocol::{Source, Spec};

use crate::fixtures::{Fixture, REQUEST_FOR_TLS, write};
use crate::run::{self, Run};
use crate::side::Library;
use crate::workspace_root;

/// Runs `$SCRIPT`, and is healthy once that has ended.
const SHELL: &str = r#"
x-shell: &shell
  image: busybox:1.36
  command: sh -ec 'eval "$$SCRIPT"; touch /tmp/ready; trap exit TERM; sleep 600 & wait'
  healthcheck: { test: test -e /tmp/ready, interval: 200ms, retries: 50 }"#;

const SETTINGS: &str = r#"
services:
  app:
    <<: *shell
    user: "1234:4321"
    working_dir: /made/by/the/backend
    hostname: box
    env_file: app.env
    environment: { SCRIPT: id -u; pwd; hostname, NUMBER: 1.10, FILLED: "${WORD}-${ABSENT:-default}", WORD: }
    labels: { team: "a 'b'" }
"#;

const OVERRIDE: &str =
    "services: { app: { environment: [NUMBER=overridden], labels: [added=yes] } }";

const FILES: &str = r#"
services:
  app:
    <<: *shell
    environment: { SCRIPT: cat /run/secrets/* }
    volumes: [./conf:/app/conf, ./conf:/app/view:ro, ./conf/tool:/app/tool:ro, data:/app/data]
    tmpfs: [/app/memory]
    secrets: [password]
volumes: { data: }
secrets: { password: { file: conf/settings } }
"#;

const ORDER: &str = r#"
services:
  publish:
    image: busybox:1.36
    command: sh -c 'echo published >/pages/index.html'
    volumes: [pages:/pages]
  web:
    <<: *shell
    environment: { SCRIPT: httpd -h /pages }
    volumes: [pages:/pages:ro]
    networks: { back: { aliases: [site] } }
    depends_on: { publish: { condition: service_completed_successfully } }
  app:
    <<: *shell
    environment: { SCRIPT: wget -qO- web site; httpd -h /pages }
    volumes: [pages:/pages:ro]
    networks: [default, back]
    ports: ["127.0.0.1::80"]
    depends_on: { web: { condition: service_healthy } }
networks: { back: }
volumes: { pages: }
"#;

const POSTGRES: &str = r#"
services:
  app:
    image: postgres:15-alpine
    environment: { POSTGRES_PASSWORD: parity }
    volumes: [data:/var/lib/postgresql/data]
    ports: ["127.0.0.1::5432"]
    healthcheck: { test: pg_isready -h 127.0.0.1 -U postgres, interval: 500ms, retries: 60 }
volumes: { data: }
"#;

/// The path of Docker Compose.
pub(crate) fn reference() -> Result<String> {
    let script = workspace_root().join("tests/environment/docker-compose-path");
    Ok(run::output(&mut Command::new(script))?.trim().to_owned())
}

/// Writes the stacks' files, and gives the fixtures.
pub(crate) fn prepare(run: &Run) -> Result<[Fixture; 4]> {
    for (name, content, mode) in [
        ("settings/.env", "WORD='a b'\n", 0o644),
        ("settings/app.env", "export QUOTED=\"one\\ttwo $WORD\" # comment\nNUMBER=loses\n", 0o644),
        ("settings/compose.override.yaml", OVERRIDE, 0o644),
        ("files/conf/settings", "colour = red\n", 0o640),
        ("files/conf/tool", "#!/bin/sh\necho tool\n", 0o755),
    ] {
        write(run, &format!("stacks/{name}"), content, mode)?;
    }
    let stack = |name, folder: &str, yaml: &str, ports: &[u16]| {
        let folder = &format!("stacks/{folder}");
        write(run, &format!("{folder}/compose.yaml"), &format!("{SHELL}{yaml}"), 0o644)?;
        let spec = Spec {
            source: Source::Compose(run.path(folder)),
            ports: ports.into(),
            ..Spec::default()
        };
        anyhow::Ok(Fixture::of(name, &[Library::DockerCompose], spec))
    };
    Ok([
        stack("stack with settings", "settings", SETTINGS, &[])?,
        Fixture { tree: "/app /run/secrets", ..stack("stack with files", "files", FILES, &[])? },
        Fixture { tree: "/pages", ..stack("stack with an order", "order", ORDER, &[80])? },
        Fixture {
            process: "postgres",
            tree: "/var/lib/postgresql/data/PG_VERSION",
            greeting: REQUEST_FOR_TLS,
            ..stack("stack with postgres", "postgres", POSTGRES, &[5432])?
        },
    ])
}
