use std::fs;
use std::io::{BufRead, BufReader, Lines, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::json;

use super::support::{Cache, Expect};
use crate::support::{CLEANUP, assert_mentions, eventually, free_port};

const CLI: &str = env!("CARGO_BIN_EXE_rightsize-cli");

/// Says when it is ready, and names each signal. It ends on SIGTERM.
const LISTENER: &str = r#"trap 'echo INT' INT; trap 'echo USR1' USR1; trap 'echo TERM; exit 9' TERM
    echo ready; while :; do sleep 0.05; done"#;

struct Running {
    process: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Running {
    fn start(command: &mut Command) -> Self {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { lines: BufReader::new(process.stdout.take().unwrap()).lines(), process }
    }

    fn line(&mut self) -> String {
        self.lines.next().expect("it has ended").unwrap().trim().to_owned()
    }

    fn pid(&self) -> Pid {
        Pid::from_child(&self.process)
    }

    fn code(&mut self) -> Option<i32> {
        self.process.wait().unwrap().code()
    }
}

/// In a session of its own, which has no terminal.
fn listener(cache: &Cache) -> Running {
    Running::start(
        cache.program("setsid").args([CLI, "run", "--redis", "--", "sh", "-c", LISTENER]),
    )
}

#[test]
fn a_command_gets_the_urls_and_its_status_is_ours() {
    let cache = Cache::new();
    fs::create_dir(cache.path("migrations")).unwrap();
    fs::write(cache.path("migrations/1_t.sql"), "create table t (n float)").unwrap();
    fs::write(cache.path("rows.sql"), "insert into t values (random())").unwrap();
    let script = r#"echo "${DATABASE_URL%%@*} ${REDIS_URL%%:*}"
        "$0" exec postgres -- psql -U test -Atc 'table t'; exit 3"#;
    let [cold, warm] = [(); 2].map(|()| {
        let mut run =
            cache.rightsize("run --redis --postgres --sqlx-migrations migrations --init rows.sql");
        let output = run.args(["--", "sh", "-c", script, CLI]).output().unwrap();
        assert_eq!(output.status.code(), Some(3), "{output:?}");
        assert!(cache.json("ps").is_empty());
        String::from_utf8(output.stdout).unwrap()
    });
    assert!(cold.starts_with("postgres://test:test redis\n0."), "{cold}");
    assert_eq!(warm, cold);
}

#[test]
fn what_cannot_start_is_named_and_leaves_nothing() {
    let cache = Cache::new();
    assert_mentions(
        cache.rightsize("run --redis -- no-such-program").exits_with(127),
        ["`no-such-program`"],
    );
    assert_mentions(
        cache.rightsize("run --redis --postgres --init gone.sql").exits_with(1),
        ["`gone.sql`"],
    );
    assert!(cache.json("ps").is_empty());
}

#[test]
fn with_no_command_it_prints_the_variables_and_holds_the_servers() {
    let cache = Cache::new();
    let port = free_port(11_000..12_000);
    let mut run = Running::start(
        &mut cache.rightsize(&format!("run --redis=redis:7-alpine --port redis={port}")),
    );
    assert_eq!(run.line(), format!("REDIS_URL=redis://127.0.0.1:{port}"));
    assert!(TcpStream::connect(("127.0.0.1", port)).is_ok());
    let row = &cache.json("ps")[0];
    let ports = json!([{ "host": "127.0.0.1", "hostPort": port, "port": 6379, "protocol": "tcp" }]);
    assert_eq!((&row["fixture"], &row["ports"]), (&json!("redis"), &ports));

    kill_process(run.pid(), Signal::INT).unwrap();
    assert_eq!(run.code(), Some(0));
    assert!(cache.json("ps").is_empty());
}

#[test]
fn a_held_server_that_ends_is_a_failure() {
    let cache = Cache::new();
    let mut run = Running::start(cache.rightsize("run --redis").stderr(Stdio::null()));
    run.line();
    cache.rightsize("exec redis -- redis-cli shutdown").output().unwrap();
    assert_eq!(run.code(), Some(1));
}

#[test]
fn each_signal_reaches_the_command_once() {
    let cache = Cache::new();
    let mut run = listener(&cache);
    run.line();
    kill_process_group(run.pid(), Signal::INT).unwrap();
    assert_eq!(run.line(), "INT");
    for (signal, name) in [(Signal::USR1, "USR1"), (Signal::TERM, "TERM")] {
        kill_process(run.pid(), signal).unwrap();
        assert_eq!(run.line(), name);
    }
    assert_eq!(run.code(), Some(9));
    assert!(cache.json("ps").is_empty());
}

#[test]
fn sigkill_leaves_neither_the_servers_nor_the_command() {
    let cache = Cache::new();
    let mut run = listener(&cache);
    run.line();
    run.process.kill().unwrap();
    assert_eq!(run.code(), None);
    let output = thread::spawn(move || run.lines.count());
    eventually(CLEANUP, || output.is_finished().then_some(()).ok_or("the command runs".to_owned()));
    eventually(CLEANUP, || match &*cache.names("ps") {
        [] => Ok(()),
        names => Err(format!("{names:?} are left")),
    });
}

#[test]
fn the_command_has_the_terminal() {
    let cache = Cache::new();
    let script =
        format!(r#"[ -t 0 ] && echo asking; read -r word </dev/tty; echo "got $word"; {LISTENER}"#);
    let mut terminal = cache.program("script");
    terminal.args(["--quiet", "--return", "--echo=never", "/dev/null", "--command"]);
    terminal.arg(r#"exec env --default-signal=INT "$CLI" run --redis -- sh -c "$SCRIPT""#);
    let mut run =
        Running::start(terminal.envs([("CLI", CLI), ("SCRIPT", &script), ("SHELL", "/bin/sh")]));
    while run.line() != "asking" {}
    let mut keys = run.process.stdin.take().unwrap();
    keys.write_all(b"hello\n").unwrap();
    assert_eq!(run.line(), "got hello");
    run.line();
    keys.write_all(b"\x03").unwrap();
    assert_eq!(run.line(), "INT");

    let pid = Pid::from_raw(cache.json("ps")[0]["pid"].as_i64().unwrap() as i32).unwrap();
    for (signal, name) in [(Signal::INT, "INT"), (Signal::TERM, "TERM")] {
        kill_process(pid, signal).unwrap();
        assert_eq!(run.line(), name);
    }
    assert_eq!(run.code(), Some(9));
}

#[test]
fn nohup_holds_for_the_command() {
    let cache = Cache::new();
    let mut run = cache.program("nohup");
    run.args([CLI, "run", "--redis", "--", "sh", "-c", "kill -HUP $$ $PPID; echo alive"]);
    assert_eq!(run.succeeds(), "alive\n");
}
