//! Whether init scripts give the same result whenever they run.
//!
//! A session can be told what time it is. So the scripts run on two twins, one of today and one
//! of years ahead, and must give the same dump.

use std::io;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use super::client::{Client, SYSTEM_DATABASES, as_user};
use super::init;
use super::server::Flavor;
use crate::modules::scripts::{Script, Scripts, entrypoint, without_comments, words};
use crate::{BoxError, Container, Exec, Twins};

/// Late in 2037, shortly before a `timestamp` ends.
const FAR_FUTURE: f64 = 2_143_042_791.123_456;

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
const DIGEST: &str = r#"sed -E 's/[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|0x[0-9A-F]{32}[,)]//g' "$0" | sha256sum"#;

/// Succeeds if the scripts' result may be kept.
pub(super) async fn rehearse<Server: Flavor>(
    scripts: Scripts,
    server: Container,
    twins: Twins,
) -> Result<(), BoxError> {
    let scripts = scripts.read()?;
    for script in &scripts {
        if let Some(source) = outside_source(&script.sql) {
            return Err(
                format!("{} uses `{source}`, which no key can stand for", script.origin).into()
            );
        }
    }
    if !scripts.iter().any(|script| mentions_clock(&script.sql)) {
        // The image's own schema may.
        let client = Client::of::<Server>(&server);
        if !mentions_clock(dump::<Server>(&client, "--no-data").await?.as_bytes()) {
            return Ok(());
        }
    }
    let today = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs_f64();
    let [early, late] = [today, FAR_FUTURE].map(|time| result_at::<Server>(time, &scripts, &twins));
    match tokio::try_join!(early, late) {
        Ok((early, late)) if early == late => Ok(()),
        Ok(_) => Err("its init scripts read the clock".into()),
        Err(_) => Err("its init scripts may read the clock".into()),
    }
}

pub(super) async fn examine_entrypoint(server: &Container) -> Result<(), BoxError> {
    entrypoint::examine(server, mentions_clock, outside_source).await
}

async fn result_at<Server: Flavor>(
    time: f64,
    scripts: &[Arc<Script>],
    twins: &Twins,
) -> Result<String, BoxError> {
    let client = Client::of::<Server>(&twins.start().await?);
    client.empower_user().await?;
    for (session, seed) in init::sessions(scripts).zip(1..) {
        let prelude =
            format!("set timestamp = {time:.6}, rand_seed1 = {seed}7654321, rand_seed2 = 1234567");
        init::run(&client, session, &prelude).await?;
        if let Some(history) = session[0].history() {
            client.run(&*history.forget_times).await?;
        }
    }
    dump::<Server>(&client, &format!("--result-file={DUMP}")).await?;
    Ok(client.exec(Exec::new(["sh", "-c", DIGEST, DUMP])).await?)
}

/// Of every database but the server's own.
async fn dump<Server: Flavor>(client: &Client, option: &str) -> io::Result<String> {
    let own = format!(
        "select schema_name from information_schema.schemata
         where schema_name not in {SYSTEM_DATABASES} order by 1"
    );
    let databases = client.run(own).await?;
    let options =
        ["--routines", "--events", "--hex-blob", "--skip-comments", option, "--databases"];
    let dump = [Server::DUMP, &options, &databases.lines().collect::<Vec<_>>()].concat();
    client.exec(as_user(client.login(), &dump)).await
}

fn mentions_clock(sql: &[u8]) -> bool {
    words(sql).any(|word| CLOCK_WORDS.iter().any(|start| word.starts_with(start)))
}

/// The first command or function through which it may take its result from anything but its own
/// text and the session's time.
fn outside_source(sql: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(&without_comments(sql)).to_lowercase();
    // A column may have the name of either command, but does not start a statement.
    let mut first_words =
        text.split(';').filter_map(|statement| statement.split_whitespace().next());
    let command = first_words.find(|word| matches!(*word, "source" | "system"));
    let phrases =
        "\\!,\\. ,set timestamp,@@timestamp,session.timestamp,session timestamp,@@hostname";
    let phrase = phrases.split(',').find(|phrase| text.contains(phrase));
    let function =
        || words(text.as_bytes()).find(|word| matches!(&**word, "sysdate" | "load_file"));
    command.or(phrase).map(str::to_owned).or_else(function)
}
