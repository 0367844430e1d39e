//! The dimensions, each read from the running container.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use parity_protocol::{Output, Request, Started};
use serde_json::{Value, json};

use crate::fixtures::Fixture;
use crate::guest::Guest;
use crate::normalise;
use crate::side::Session;

const ROOT: &str = "0:0";

type Look = fn(&Subject) -> Result<Value>;

/// Logs come early, since a look at a port may add to them.
pub(crate) const DIMENSIONS: [(&str, Look); 10] = [
    ("result", result),
    ("logs", logs),
    ("environment", environment),
    ("labels", labels),
    ("mounts", mounts),
    ("user", user),
    ("workdir", workdir),
    ("files", files),
    ("ports", ports),
    ("exec", exec),
];

pub(crate) struct Subject<'a> {
    pub(crate) fixture: &'a Fixture,
    pub(crate) session: &'a Session,
    pub(crate) started: &'a Started,
    pub(crate) guest: Guest<'a>,
}

impl Subject<'_> {
    /// A script's output, with `$process` as the directory of the workload in `/proc`.
    fn about_workload(&self, user: &str, script: &str) -> Result<String> {
        let name = self.fixture.process;
        let find = format!(
            r#"for pid in $(ls /proc | grep '^[0-9]' | sort -n); do
                   process=/proc/$pid; [ "$(cat $process/comm 2>/dev/null)" != {name} ] || break
               done; [ $pid -lt $$ ]"#
        );
        self.guest.sh(user, &format!("{find}\n{script}"))
    }

    fn effective_ids(&self) -> Result<String> {
        let script = r#"awk '/^Uid/ {uid = $3} /^Gid/ {printf "%s:%s", uid, $3}' $process/status"#;
        self.about_workload(ROOT, script)
    }
}

fn result(subject: &Subject) -> Result<Value> {
    ensure!(subject.guest.is_running()?, "the container is not running");
    let command = subject.about_workload(ROOT, "cat $process/cmdline")?;
    // A server that sets its title pads it.
    let words: Vec<&str> = command.trim_end_matches(['\0', ' ']).split('\0').collect();
    Ok(json!({ "running": words }))
}

fn logs(subject: &Subject) -> Result<Value> {
    let through_side: String = subject.session.ask(&Request::Logs)?;
    let [stdout, stderr] = subject.guest.logs()?;
    let mut added: Vec<&str> = through_side.lines().collect();
    let mut omitted = Vec::new();
    for line in stdout.lines().chain(stderr.lines()) {
        match added.iter().position(|it| *it == line) {
            Some(index) => drop(added.remove(index)),
            None => omitted.push(line),
        }
    }
    Ok(json!({
        "stdout": normalise::log(stdout.lines()),
        "stderr": normalise::log(stderr.lines()),
        "libraryOmits": normalise::log(omitted),
        "libraryAdds": normalise::log(added),
    }))
}

fn environment(subject: &Subject) -> Result<Value> {
    // A server writes its title over its variables, so there a command beside it stands in.
    let whose = if subject.fixture.process == "sh" { "$process" } else { "/proc/$$" };
    let script = format!("cat {whose}/environ; :");
    let text = subject.about_workload(&subject.effective_ids()?, &script)?;
    let variables = text.split_terminator('\0').filter_map(|variable| variable.split_once('='));
    Ok(json!(variables.collect::<BTreeMap<_, _>>()))
}

fn labels(subject: &Subject) -> Result<Value> {
    let mut labels = subject.guest.labels()?.unwrap_or_default();
    labels.retain(|key, _| !normalise::is_bookkeeping(key));
    Ok(json!(labels))
}

fn mounts(subject: &Subject) -> Result<Value> {
    let table = subject.guest.sh(ROOT, "cat /proc/self/mounts")?;
    let start_files: Vec<&str> = subject.fixture.observed().files.iter().map(|it| &*it.1).collect();
    Ok(json!(normalise::mounts(&table, &start_files)))
}

fn user(subject: &Subject) -> Result<Value> {
    Ok(subject.effective_ids()?.into())
}

fn workdir(subject: &Subject) -> Result<Value> {
    // Only its own user may follow a process's links.
    Ok(subject.about_workload(&subject.effective_ids()?, "readlink -n $process/cwd")?.into())
}

fn files(subject: &Subject) -> Result<Value> {
    let script = format!(
        r#"find {} | while read -r path; do
               printf %s "$(stat -c '%n %a %u:%g' "$path")"
               [ -d "$path" ] && echo && continue
               (: >>"$path") 2>/dev/null && access=writable || access=read-only
               echo " $access $(sha256sum <"$path" | cut -c-12)"
           done"#,
        subject.fixture.tree
    );
    Ok(json!(subject.guest.sh(ROOT, &script)?.lines().collect::<BTreeSet<_>>()))
}

fn ports(subject: &Subject) -> Result<Value> {
    let probe = |guest: &u16| {
        let port = *subject.started.ports.get(guest).context("a port is not mapped")?;
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        stream.set_read_timeout(Some(Duration::from_secs(20)))?;
        stream.write_all(subject.fixture.greeting)?;
        let mut answer = [0; "HTTP/1.0 200".len()];
        let length = stream.read(&mut answer)?;
        ensure!(length > 0, "port {guest} closes without an answer");
        let answer = String::from_utf8_lossy(&answer[..length]);
        // Another address of the loopback reaches only what listens on every address.
        let is_open = TcpStream::connect((Ipv4Addr::new(127, 0, 0, 2), port)).is_ok();
        let bound = if is_open { "every address" } else { "127.0.0.1" };
        Ok((format!("{guest}/tcp"), json!({ "answerBegins": answer, "bound": bound })))
    };
    let asked_for = subject.fixture.observed().ports.iter();
    let mut ports = asked_for.map(probe).collect::<Result<BTreeMap<_, _>>>()?;
    for port in subject.guest.published_ports()? {
        ports.entry(port).or_insert(json!("published, though not asked for"));
    }
    Ok(json!(ports))
}

fn exec(subject: &Subject) -> Result<Value> {
    let script = r#"echo "$(id -u) $PWD $0" | tee /tmp/exec; printf 'no newline' >&2; exit 3"#;
    let command = ["sh", "-c", script, "two 'words'"].map(str::to_owned);
    let output: Output = subject.session.ask(&Request::Exec(command.into()))?;
    Ok(json!({ "output": output, "left": subject.guest.sh(ROOT, "cat /tmp/exec")? }))
}
