//! Whether init scripts give the same result whenever they run.
//!
//! A session can be told what time it is. So the scripts run on two twins, decades apart, and must
//! give the same dump.

use std::sync::Arc;

use super::client::{Client, SYSTEM_DATABASES, as_user};
use super::server::Flavor;
use crate::modules::scripts::entrypoint::{self, Clock};
use crate::modules::scripts::{Script, Scripts, words};
use crate::{BoxError, Container, Exec, Twins};

/// They differ in every field of a date and a time, and lie on either side of today.
const TIMES: [&str; 2] = ["981173106.789012", "2143042791.123456"];

/// A word that starts with one of these may read the clock. A `timestamp` may have a default unasked.
const CLOCK_WORDS: [&str; 11] = [
    "now",
    "current_date",
    "current_time",
    "curdate",
    "curtime",
    "localtime",
    "utc_",
    "unix_timestamp",
    "timestamp",
    "event",
    "versioning",
];

const DUMP: &str = "/tmp/rightsize-rehearsal.sql";

/// UUIDs count as random, as text and as bytes.
const DIGEST: &str = r#"sed -E 's/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|0x[0-9A-F]{32}[,)]//g' "$0" | sha256sum"#;

/// Succeeds if the scripts' result may be kept.
pub(super) async fn rehearse<Server: Flavor>(
    scripts: Scripts,
    server: Container,
    twins: Twins,
) -> Result<(), BoxError> {
    let scripts = scripts.read()?;
    if let Some(script) = scripts.iter().find(|script| reaches_outside(&script.sql)) {
        let origin = &script.origin;
        return Err(format!("{origin} uses a program, a file or a time that no key holds").into());
    }
    let is_declared = examine_entrypoint(&server).await? == Clock::Declared;
    if !is_declared && !scripts.iter().any(|script| mentions_clock(&script.sql)) {
        return Ok(());
    }
    let [early, late] = TIMES.map(|time| result_at::<Server>(time, &scripts, &twins));
    match tokio::try_join!(early, late) {
        Ok((early, late)) if early == late => Ok(()),
        Ok(_) => Err("its init scripts read the clock".into()),
        Err(_) => Err("its init scripts may read the clock".into()),
    }
}

pub(super) async fn examine_entrypoint(server: &Container) -> Result<Clock, BoxError> {
    entrypoint::examine(server, mentions_clock, reaches_outside).await
}

async fn result_at<Server: Flavor>(
    time: &str,
    scripts: &[Arc<Script>],
    twins: &Twins,
) -> Result<String, BoxError> {
    let client = Client::of::<Server>(&twins.start().await?);
    client.empower_user().await?;
    for (script, seed) in scripts.iter().zip(1..) {
        let prelude =
            format!("set timestamp = {time}, rand_seed1 = {seed}7654321, rand_seed2 = 1234567");
        client.run_after(&prelude, &script.sql).await?;
    }
    let own = format!(
        "select schema_name from information_schema.schemata
         where schema_name not in {SYSTEM_DATABASES} order by 1"
    );
    let (databases, file) = (client.run(own).await?, format!("--result-file={DUMP}"));
    let options = ["--routines", "--events", "--hex-blob", "--skip-comments", &file, "--databases"];
    let dump = [Server::DUMP, &options, &databases.lines().collect::<Vec<_>>()].concat();
    client.exec(as_user(client.login(), &dump)).await?;
    Ok(client.exec(Exec::new(["sh", "-c", DIGEST, DUMP])).await?)
}

fn mentions_clock(sql: &[u8]) -> bool {
    words(sql).any(|word| CLOCK_WORDS.iter().any(|start| word.starts_with(start)))
}

/// Whether it may take its result from anything but its own text and the session's time.
fn reaches_outside(sql: &[u8]) -> bool {
    let text = String::from_utf8_lossy(sql).to_lowercase();
    let runs_or_includes = |line: &str| {
        let mut words = line.split_whitespace();
        // A column may have the name of either command, but a type follows that.
        let is_command =
            matches!(words.next(), Some("source" | "system")) && !line.trim_end().ends_with(',');
        is_command || ["\\!", "\\. "].iter().any(|command| line.contains(command))
    };
    let sets_time = ["set timestamp", "@@timestamp", "session.timestamp", "session timestamp"];
    text.lines().any(runs_or_includes)
        || sets_time.into_iter().chain(["@@hostname"]).any(|it| text.contains(it))
        || words(sql).any(|word| matches!(&*word, "sysdate" | "load_file"))
}
