//! How the server is set up: for speed, since no test needs it to survive a power cut.

use std::io;
use std::path::Path;

use super::client::{Client, Login, identifier, literal};
use super::{DATABASE, PASSWORD, PORT, Postgres, USER, clock, settings};
use crate::modules::scripts::{Scripts, outcome};
use crate::modules::support::{answering, or_env, or_password, read_variable_files};
use crate::{Container, ContainerBuilder, Result};

const IMAGE: &str = "postgres:15-alpine";
const DATA_DIRECTORY: &str = "PGDATA";
const USUAL_DATA: &str = "/var/lib/postgresql/data";
const AUTH_METHOD: &str = "POSTGRES_HOST_AUTH_METHOD";
const INITDB_ARGS: &str = "POSTGRES_INITDB_ARGS";
const HBA_FILE: &str = "/etc/rightsize/pg_hba.conf";

/// Takes the place of `postgres` for our own connections where that is the user's database.
const SPARE_CONTROL_DATABASE: &str = "rightsize_control";

pub(super) fn defaults(scripts: &Scripts) -> ContainerBuilder {
    let scripts = scripts.clone();
    Container::builder(IMAGE)
        .with_exposed_port(PORT)
        // SCRAM costs a client that is built for debugging some 60 ms for each connection.
        .with_env(AUTH_METHOD, "password")
        // `initdb` would try every zone that there is, which takes seconds on a FUSE root.
        .with_env("TZ", "UTC")
        .waiting_for(answering("PostgreSQL to accept logins", PORT, |server, stream| async move {
            Login::of(&server).probe(stream).await
        }))
        .with_adjustment(move |builder| adjust(builder, &scripts))
        .with_warm_start_check(async |server| {
            clock::examine_entrypoint(&server).await?;
            Ok(settings::describe(&server).await?)
        })
        .with_warm_start_exclusion(is_map_of_a_catalog)
        .with_warm_start_layer()
}

/// Free space and visibility maps are hints, and a quarter of the files that a fork copies.
fn is_map_of_a_catalog(path: &Path) -> bool {
    const FIRST_USER_OID: u32 = 16384;
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let file_number = name.strip_suffix("_fsm").or_else(|| name.strip_suffix("_vm"));
    file_number.and_then(|number| number.parse().ok()).is_some_and(|oid: u32| oid < FIRST_USER_OID)
}

fn adjust(builder: ContainerBuilder, scripts: &Scripts) -> Result<ContainerBuilder> {
    let mut builder = with_data_directory(with_login(builder)?);
    let [method, initdb_args, database] = [AUTH_METHOD, INITDB_ARGS, DATABASE]
        .map(|name| builder.env(name).unwrap_or_default().to_owned());
    outcome::check_database(&scripts.read()?, &database)?;
    let settings::Ours { mut settings, unhashed } = settings::ours(&builder, scripts)?;
    builder = builder.with_image_adjustment(move |builder| {
        let known = settings::known_to_image(&builder, &unhashed);
        Ok(with_settings(builder, known))
    });
    if !scripts.is_empty() {
        let scripts = scripts.clone();
        let rehearse = move |server, twins| clock::rehearse(scripts.clone(), server, twins);
        builder = builder.with_warm_start_rehearsal(rehearse);
    }
    match &*method {
        "trust" => {}
        // A port forward's clients come from the loopback, for which `initdb` has rules of its own.
        // Going last, this makes them the same as for everyone else.
        "password" => {
            builder = builder.with_env(INITDB_ARGS, initdb_args + " --auth-host=password")
        }
        // Our client may not know the method, so it gets a rule of its own.
        _ => {
            let control = control_database(&database);
            let rules = format!(
                "local all all trust\nhost {control},template1 all all password\n\
             host all all all {method}\nhost replication all all {method}\n"
            );
            builder = builder.with_copy_content(rules, HBA_FILE);
            settings.push(format!("hba_file={HBA_FILE}"));
        }
    }
    builder = with_settings(builder, settings);
    Ok(if never_syncs(&builder) { builder.with_unsynced_volumes() } else { builder })
}

fn with_login(builder: ContainerBuilder) -> Result<ContainerBuilder> {
    let builder = read_variable_files(builder, [USER, PASSWORD, DATABASE, INITDB_ARGS])?;
    let builder = or_password(or_env(builder, USER, "test"), PASSWORD, "test");
    // Small log segments keep the cached state small.
    Ok(or_env(or_env(builder, DATABASE, "test"), INITDB_ARGS, "--no-sync --wal-segsize=1"))
}

/// The user's, or else the image's: it has moved in version 18, and an image may bring data there.
fn with_data_directory(builder: ContainerBuilder) -> ContainerBuilder {
    if let Some(directory) = builder.env(DATA_DIRECTORY).map(str::to_owned) {
        return builder.with_warm_start(directory);
    }
    // The hash of a reused server is taken before the image is known, and has the usual place.
    builder.with_env(DATA_DIRECTORY, USUAL_DATA).with_image_adjustment(|builder| {
        let adjusted = builder.env(DATA_DIRECTORY).filter(|&it| it != USUAL_DATA);
        Ok(match adjusted.or(builder.image_env(DATA_DIRECTORY)).map(str::to_owned) {
            Some(directory) => {
                builder.with_env(DATA_DIRECTORY, &directory).with_warm_start(directory)
            }
            None => builder.without_env(DATA_DIRECTORY),
        })
    })
}

/// The user's settings may turn syncing on again, for the server or for `initdb`.
fn never_syncs(builder: &ContainerBuilder) -> bool {
    let last_word = builder.command().unwrap_or_default().iter().rfind(|it| it.contains("fsync"));
    last_word.is_some_and(|it| it == "fsync=off")
        && builder.env(INITDB_ARGS).is_some_and(|it| it.contains("--no-sync"))
}

/// Ours go before the user's, so that those win. A command that is not the server's is left alone.
fn with_settings(builder: ContainerBuilder, settings: Vec<String>) -> ContainerBuilder {
    if builder.entrypoint().is_some() {
        return builder;
    }
    let mut command = builder.command().map_or(vec!["postgres".to_owned()], <[_]>::to_vec);
    let first_option = match command.first().map(String::as_str) {
        Some("postgres") => 1,
        Some(word) if word.starts_with('-') => 0,
        _ => return builder,
    };
    let options = settings.into_iter().flat_map(|setting| ["-c".to_owned(), setting]);
    command.splice(first_option..first_option, options);
    builder.with_command(command)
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
    if postgres.env(AUTH_METHOD) == Some("password") && client.query(scram_rules).await?.is_empty()
    {
        let (user, password) = (identifier(&login.user), literal(&login.password));
        client.query("set log_statement = none; set log_min_error_statement = panic").await?;
        if client.major_version >= 18 {
            client.query("set md5_password_warnings = off").await?;
        }
        client
            .query(&format!("set password_encryption = md5; alter role {user} password {password}"))
            .await?;
    }
    Ok(())
}
