//! The server's settings: ours, for speed, and those that scripts and seeds make with `alter system`.

use std::io;

use super::client::{Client, Login, literal};
use super::server::control_database;
use crate::modules::scripts::Scripts;
use crate::{BoxError, Container, ContainerBuilder, Error, Result};

const OURS: [&str; 5] = [
    "fsync=off",
    "full_page_writes=off",
    // Each fork would otherwise get a worker's visit, and three lines in the log.
    "autovacuum=off",
    "log_checkpoints=off",
    // Parallel tests each bring a pool.
    "max_connections=500",
];

/// Spent log segments would stay for reuse, and make a cached state half as large again.
const NO_SPARE_SEGMENTS: &str = "wal_recycle=off";

const UNHASHED: [&str; 3] = [
    NO_SPARE_SEGMENTS,
    // Parallel queries would keep their work in `/dev/shm`, which has 64 MB in a container.
    "dynamic_shared_memory_type=sysv",
    // A session's lines name its database, so that a failed test can show those of its own fork.
    "log_line_prefix=%m [%p] %q%d ",
];

#[derive(Default)]
pub(super) struct Ours {
    pub(super) settings: Vec<String>,
    /// These change no data, and stay out of a reused server's hash.
    pub(super) unhashed: Vec<String>,
}

/// The command line wins over every file, so it has only those that the user leaves to us.
pub(super) fn ours(builder: &ContainerBuilder, scripts: &Scripts) -> Result<Ours> {
    let names_file = |word: &String| word.replace('-', "_").contains("config_file=");
    if builder.command().unwrap_or_default().iter().any(names_file) {
        return Ok(Ours::default());
    }
    let altered: Vec<_> = scripts.read()?.iter().flat_map(|it| altered_in(&it.sql)).collect();
    let is_altered =
        |setting: &str| altered.iter().any(|it| setting.starts_with(&format!("{it}=")));
    let left = |settings: &[&str]| {
        settings.iter().filter(|setting| !is_altered(setting)).map(|&it| it.to_owned()).collect()
    };
    Ok(Ours { settings: left(&OURS), unhashed: left(&UNHASHED) })
}

/// Leaves out what the image's version would refuse.
pub(super) fn known_to_image(builder: &ContainerBuilder, settings: &[String]) -> Vec<String> {
    let is_old = builder
        .image_env("PG_MAJOR")
        .is_some_and(|it| it.parse().is_ok_and(|major: f32| major < 12.0));
    settings.iter().filter(|&setting| !(is_old && setting == NO_SPARE_SEGMENTS)).cloned().collect()
}

fn altered_in(sql: &[u8]) -> Vec<String> {
    let sql = String::from_utf8_lossy(sql).to_lowercase();
    let name = |rest: &str| {
        let name = rest.trim_start().strip_prefix("set")?.trim_start().trim_start_matches('"');
        name.split(|it: char| !it.is_alphanumeric() && it != '_').next().map(str::to_owned)
    };
    sql.split("system").skip(1).filter_map(name).collect()
}

/// Puts what has been set in the server's files into force. A warm start would, so a cold one must.
pub(super) async fn apply(server: &Container) -> Result<(), BoxError> {
    let mut client = connect(server).await?;
    let altered = "pg_file_settings file where file.sourcefile like '%postgresql.auto.conf'";
    let needs = client.query(&format!("select error is not null from {altered}")).await?;
    let ours = OURS.map(literal).join(", ") + ", " + &UNHASHED.map(literal).join(", ");
    let overridden = format!(
        "select file.name || '=' || file.setting from pg_settings used, {altered}
         and used.name = lower(file.name) and used.source = 'command line'
         and used.name || '=' || used.setting in ({ours})
         and case used.vartype when 'bool' then file.setting::bool <> used.setting::bool
             else file.setting <> used.setting end"
    );
    if let Some(setting) = client.query(&overridden).await?.pop() {
        let problem = format!("`alter system` has set `{setting}`, which the command overrides");
        let hint =
            format!(r#"set it in an init script, or add `with_command(["-c", "{setting}"])`"#);
        return Err(Error::invalid(problem, hint).into());
    }
    if needs.iter().all(|needs_restart| needs_restart == "f") {
        return Ok(client.query("select pg_reload_conf()").await.map(drop)?);
    }
    match server.restart().await {
        Err(Error::Unsupported { backend, .. }) => {
            let problem = format!("`alter system` needs a restart, which `{backend}` cannot do");
            Err(Error::invalid(problem, r#"use `with_command(["-c", "name=value"])`"#).into())
        }
        restarted => Ok(restarted?),
    }
}

/// Those in force, a line each.
pub(super) async fn describe(server: &Container) -> io::Result<String> {
    let all = "select name || '=' || setting from pg_settings order by 1";
    Ok(connect(server).await?.query(all).await?.join("\n"))
}

async fn connect(server: &Container) -> io::Result<Client> {
    let login = Login::of(server);
    // Before the module's set-up, its own database may not be there yet.
    match Client::connect(&login, control_database(&login.database)).await {
        Err(_) => Client::connect(&login, "template1").await,
        connected => connected,
    }
}
