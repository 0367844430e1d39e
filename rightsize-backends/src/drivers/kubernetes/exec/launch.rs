//! Users' commands. The API takes only their words, so BusyBox applies any other setting.

use std::io::Cursor;

use tokio::io::AsyncReadExt;

use super::command::Command;
use crate::drivers::kubernetes::cluster::api::Api;
use crate::drivers::kubernetes::image::survey::PRINT_ACCOUNTS;
use crate::drivers::kubernetes::pod::manifest::{SIDECAR, WORKLOAD};
use crate::drivers::kubernetes::pod::sidecar::{self, BUSYBOX, TOOLS, VOLUME};
use crate::oci::user::User;
use crate::{Captured, ExecSpec, Failure, FailureKind, Result, host};

pub(crate) async fn run(
    api: &Api,
    name: &str,
    spec: &ExecSpec,
    output: &mut Captured,
) -> Result<i32> {
    let pod = api.running_pod(name).await?;
    let input = Cursor::new(spec.stdin.clone());
    if let ExecSpec { user: None, workdir: None, timeout: None, env, command, stdin } = spec
        && env.is_empty()
    {
        let command = Command::new(name, WORKLOAD, command);
        return api
            .run(if stdin.is_empty() { command } else { command.input(input) }, output)
            .await;
    }
    let mut launch = match &spec.user {
        Some(user) => Launch::as_user(api, name, user).await?,
        None => Launch::default(),
    };
    launch.env.extend(spec.env.iter().map(|(key, value)| format!("{key}={value}")));
    launch.workdir = spec.workdir.clone().or(launch.workdir);
    let pid_file = format!("exec-{}", host::random_hex(16));
    let script = launch.script(&spec.command, spec.timeout.map(|_| &*pid_file));
    // Variables may be secrets, so the script comes first in the input. `dd` reads no further.
    let bootstrap = format!(r#"eval "$({BUSYBOX} dd bs=1 count={} 2>/dev/null)""#, script.len());
    let command = match spec.user {
        Some(_) => sidecar::as_root(&pod, &["sh", "-c", &bootstrap]),
        None => sidecar::in_workload(name, &["sh", "-c", &bootstrap]),
    };
    let running = api.run(command.input(Cursor::new(script).chain(input)), output);
    let Some(timeout) = spec.timeout else { return running.await };
    if let Ok(result) = tokio::time::timeout(timeout, running).await {
        return result;
    }
    // A command leads a process group. It may have ended meanwhile.
    let kill = format!("kill -9 -$(cat /{VOLUME}/{pid_file})");
    let _ = api.check(Command::script(name, SIDECAR, &kill)).await;
    Err(Failure::new(FailureKind::TimedOut, format!("still running after {timeout:?}")))
}

#[derive(Default)]
struct Launch {
    user: Option<User>,
    workdir: Option<String>,
    /// Each as `name=value`. With a user, these are all that the command gets.
    env: Vec<String>,
}

impl Launch {
    /// Only the sidecar can become another user, and it inherits nothing, so the workload is asked.
    async fn as_user(api: &Api, name: &str, user: &str) -> Result<Self> {
        let script =
            format!(r#"{PRINT_ACCOUNTS}; printf '%s\0' "$PWD"; {BUSYBOX} cat /proc/$$/environ"#);
        let report = api.check(sidecar::in_workload(name, &["sh", "-c", &script])).await?;
        let report = String::from_utf8_lossy(&report);
        let mut fields = report.split_terminator('\0');
        let [passwd, groups, workdir] = [(); 3].map(|()| fields.next().unwrap_or_default());
        let user = User::resolve(user, passwd, groups)?;
        let env = fields.map(String::from).chain([format!("HOME={}", user.home)]).collect();
        Ok(Self { user: Some(user), workdir: Some(workdir.to_owned()), env })
    }

    fn script(&self, command: &[String], pid_file: Option<&str>) -> String {
        let note = pid_file.map(|file| format!("echo $$ >{TOOLS}/{file}"));
        let enter = self.workdir.as_ref().map(|path| format!("cd {} || exit 126", quoted([path])));
        let (afresh, ids) = match &self.user {
            Some(User { uid, gid, .. }) => ("-i", format!("-S {uid} -G {gid}")),
            None => Default::default(),
        };
        // With no namespace to enter, `nsenter` only sets the ids and looks the program up.
        let (env, command) = (quoted(&self.env), quoted(command));
        let exec =
            format!("exec {BUSYBOX} env {afresh} -- {env} {BUSYBOX} nsenter {ids} -- {command}");
        [note, enter, Some(exec)].into_iter().flatten().collect::<Vec<_>>().join("\n")
    }
}

fn quoted<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
    words.into_iter().map(|word| format!("'{}' ", word.replace('\'', r"'\''"))).collect()
}
