//! How the server is set up: for speed, since no test needs it to survive a power cut.

use std::io;
use std::path::Path;
use std::time::Duration;

use super::client::{Client, Login, identifier, literal};
use super::{DATABASE, PASSWORD, PORT, Postgres, USER};
use crate::builder::{Blueprint, strings};
use crate::settings::settings;
use crate::wait::Verdict;
use crate::{Container, ContainerBuilder, Files, Wait};

const IMAGE: &str = "postgres:15-alpine";
const AUTH_METHOD: &str = "POSTGRES_HOST_AUTH_METHOD";
const INITDB_ARGS: &str = "POSTGRES_INITDB_ARGS";
const HBA_FILE: &str = "/etc/rightsize/pg_hba.conf";
const ANSWER_LIMIT: Duration = Duration::from_secs(5);

/// Takes the place of `postgres` for our own connections where that is the user's database.
const SPARE_CONTROL_DATABASE: &str = "rightsize_control";

const SETTINGS: [&str; 5] = [
    "fsync=off",
    "full_page_writes=off",
    // Each fork would otherwise get a worker's visit, and three lines in the log.
    "autovacuum=off",
    "log_checkpoints=off",
    // Parallel tests each bring a pool.
    "max_connections=500",
];

pub(super) fn defaults() -> ContainerBuilder {
    let mut builder = Container::builder(IMAGE)
        .with_exposed_port(PORT)
        .with_env(USER, "test")
        .with_env(PASSWORD, "test")
        .with_env(DATABASE, "test")
        .with_env("PGDATA", "/var/lib/postgresql/data")
        // Small log segments keep the cached state small.
        .with_env(INITDB_ARGS, "--no-sync --wal-segsize=1")
        // SCRAM costs a client that is built for debugging some 60 ms for each connection.
        .with_env(AUTH_METHOD, "password")
        // `initdb` would try every zone that there is, which takes seconds on a FUSE root.
        .with_env("TZ", "UTC")
        .waiting_for(Wait::for_probe("PostgreSQL to accept logins", probe));
    builder.blueprint.adjust = Some(adjust);
    builder.blueprint.is_dispensable = Some(is_map_of_a_catalog);
    builder
}

/// Free space and visibility maps are hints, and a quarter of the files that a fork copies.
fn is_map_of_a_catalog(path: &Path) -> bool {
    const FIRST_USER_OID: u32 = 16384;
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let file_number = name.strip_suffix("_fsm").or_else(|| name.strip_suffix("_vm"));
    file_number.and_then(|number| number.parse().ok()).is_some_and(|oid: u32| oid < FIRST_USER_OID)
}

fn adjust(blueprint: &mut Blueprint) {
    blueprint.warm_directories.extend(blueprint.env.get("PGDATA").cloned());
    let mut settings = strings(SETTINGS);
    let method = blueprint.env[AUTH_METHOD].clone();
    if method == "password" {
        // A port forward's clients come from the loopback, for which `initdb` has rules of its own.
        // Going last, this makes them the same as for everyone else.
        blueprint.env.entry(INITDB_ARGS.to_owned()).or_default().push_str(" --auth-host=password");
    }
    if !matches!(&*method, "password" | "trust") {
        // Our client knows no other method, so it gets a rule of its own.
        let control = control_database(&blueprint.env[DATABASE]);
        let rules = format!(
            "local all all trust\nhost {control},template1 all all password\n\
             host all all all {method}\nhost replication all all {method}\n"
        );
        blueprint.copies.push((HBA_FILE.to_owned(), Files::from_bytes(rules)));
        settings.push(format!("hba_file={HBA_FILE}"));
    }
    if blueprint.entrypoint.is_some() {
        return;
    }
    // Ours go first, so that the user's win.
    let command = blueprint.command.get_or_insert_with(|| strings(["postgres"]));
    let at = usize::from(command[0] == "postgres");
    if at == 1 || command[0].starts_with('-') {
        command.splice(at..at, settings.into_iter().flat_map(|it| ["-c".to_owned(), it]));
    }
}

async fn probe(container: Container) -> Verdict {
    let verdict =
        tokio::time::timeout(settings().scaled(ANSWER_LIMIT), Login::of(&container).probe()).await;
    verdict.unwrap_or_else(|_| Err("it does not answer".to_owned()))
}

/// Where our own connections go. A database cannot be copied while anyone is connected to it.
pub(super) fn control_database(users_database: &str) -> &'static str {
    if users_database == "postgres" { SPARE_CONTROL_DATABASE } else { "postgres" }
}

pub(super) async fn prepare(postgres: &Postgres) -> io::Result<()> {
    let login = postgres.login();
    let mut client = Client::connect(login, "template1").await?;
    let control = control_database(&login.database);
    if client
        .query(&format!("select 1 from pg_database where datname = '{control}'"))
        .await?
        .is_empty()
    {
        client.query(&format!("create database {control}")).await?;
    }
    // Checking a password against a SCRAM secret takes the server milliseconds too.
    let scram_rules = "select 1 from pg_hba_file_rules where auth_method = 'scram-sha-256'";
    if postgres.instance().spec.env[AUTH_METHOD] == "password"
        && client.query(scram_rules).await?.is_empty()
    {
        let (user, password) = (identifier(&login.user), literal(&login.password));
        client.query("set log_statement = none; set log_min_error_statement = panic").await?;
        client
            .query(&format!("set password_encryption = md5; alter role {user} password {password}"))
            .await?;
    }
    Ok(())
}
