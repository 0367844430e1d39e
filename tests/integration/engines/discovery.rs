//! Which engine is found, as `rightsize doctor` tells it.

use std::io::{Read, Write};
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use super::fake::Engine;
use super::runs;
use super::support::{Expect, Home, on_docker};
use crate::support::{assert_mentions, assert_omits, skip};

const USUAL_SOCKETS: [&str; 10] = [
    "system/docker.sock",
    "run/docker.sock",
    ".docker/run/docker.sock",
    ".docker/desktop/docker.sock",
    ".colima/default/docker.sock",
    ".config/colima/default/docker.sock",
    ".orbstack/run/docker.sock",
    ".rd/docker.sock",
    "run/podman/podman.sock",
    "system/podman/podman.sock",
];

/// `doctor` with the home's `system` as `/run`, so that it meets only the test's sockets.
fn doctor(home: &Home) -> Command {
    let mut command = with_own_sockets(home, r#"exec "$0" doctor"#);
    command.arg(env!("CARGO_BIN_EXE_rightsize-cli"));
    command
}

/// The script's `PATH` is the home's `bin` alone, so no engine is installed either.
fn with_own_sockets(home: &Home, script: &str) -> Command {
    fs::create_dir_all(home.path("system")).unwrap();
    let mut command = home.program("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-ec"]);
    command.arg(format!("mount --bind ~/system /run; PATH=~/bin; {script}"));
    command
}

fn can_hide_sockets() -> bool {
    let probe = || Command::new("unshare").args(["--map-root-user", "--mount", "true"]).output();
    on_docker(&["unshare"])
        && (probe().unwrap().status.success() || {
            skip("user namespaces are turned off");
            false
        })
}

#[test]
fn each_usual_socket_is_found_before_those_after_it() {
    if !can_hide_sockets() {
        return;
    }
    let home = Home::new();
    for socket in USUAL_SOCKETS.into_iter().rev() {
        Engine::at(&home.path(socket));
        let report = doctor(&home).succeeds();
        let found = report.lines().find(|line| line.contains("Docker answers at")).unwrap();
        let seen_as = socket.strip_prefix("system/").map(|name| format!("run/{name}"));
        assert_mentions(
            found,
            [&seen_as.clone().unwrap_or(home.path(socket).display().to_string())],
        );
        assert_eq!(found.contains(home.path("").to_str().unwrap()), seen_as.is_none(), "{found}");
    }
}

#[test]
fn a_socket_that_its_engine_has_left_is_passed_over() {
    if can_hide_sockets() {
        let home = Home::new();
        let engine = Engine::at(&home.path("run/podman/podman.sock"));
        drop(UnixListener::bind(home.path("run/docker.sock")).unwrap());
        let report = doctor(&home).succeeds();
        let chosen = "docker: usable, and the one that tests get";
        assert_mentions(report, [chosen, "(rootless Docker): Connection refused", &engine.address]);
    }
}

#[test]
fn without_an_engine_doctor_lists_what_was_tried_and_fails_if_docker_is_chosen() {
    if can_hide_sockets() {
        let home = Home::new();
        let report = doctor(&home).fails();
        assert_mentions(&report, USUAL_SOCKETS.map(|socket| socket.trim_start_matches("system")));
        assert_mentions(&report, ["docker: not usable", "hint: start Docker", "\nnative: "]);
        assert_mentions(&report, ["error: `RIGHTSIZE_BACKEND=docker` is not usable"]);
    }
}

#[test]
fn settings_choose_the_engine_that_the_docker_command_does() {
    if !can_hide_sockets() || !on_docker(&["docker"]) {
        return;
    }
    let home = Home::new();
    let docker = |arguments: &str| home.program("docker").args(arguments.split(' ')).succeeds();
    Engine::at(&home.path("system/docker.sock"));
    let [current, named, direct] =
        ["current", "named", "direct"].map(|it| Engine::at(&home.path(it)));
    docker(&format!("context create current --docker host={}", current.address));
    docker(&format!("context create named --docker host={}", named.address));
    docker("context use current");
    for (variables, expected) in [
        (&[][..], &*current.address),
        (&[("DOCKER_HOST", ""), ("DOCKER_CONTEXT", "")], &current.address),
        (&[("DOCKER_CONTEXT", "named")], &named.address),
        (&[("DOCKER_CONTEXT", "default")], "unix:///var/run/docker.sock"),
        (&[("DOCKER_CONTEXT", "named"), ("DOCKER_HOST", &direct.address)], &direct.address),
    ] {
        let theirs =
            home.program("docker").args(["context", "inspect"]).envs(variables.to_vec()).succeeds();
        assert_mentions(theirs, [expected]);
        let ours = doctor(&home).envs(variables.to_vec()).succeeds();
        assert_mentions(ours, [&format!("Docker answers at `{expected}`")]);
    }
}

#[test]
fn an_engine_that_a_setting_names_is_never_replaced_by_another() {
    if !can_hide_sockets() {
        return;
    }
    let home = Home::new();
    let usual = Engine::at(&home.path("system/docker.sock"));
    let absent = format!("unix://{}", home.path("absent").display());
    for (name, value, complaint) in [
        ("DOCKER_HOST", &*absent, "(`DOCKER_HOST`): the socket does not exist"),
        ("DOCKER_HOST", "ssh://user:secret@127.0.0.1", "needs SSH"),
        ("DOCKER_CONTEXT", "absent", "the Docker context `absent` is not in"),
    ] {
        let report = doctor(&home).env(name, value).fails();
        assert_mentions(&report, [complaint, "hint: "]);
        assert_omits(&report, ["secret"]);
    }
    assert_eq!(usual.last_request(), "");
}

#[test]
fn another_backend_stands_in_only_where_no_engine_is_installed() {
    if !can_hide_sockets() {
        return;
    }
    let automatic = |home: &Home| {
        let mut doctor = doctor(home);
        doctor.env_remove("RIGHTSIZE_BACKEND");
        doctor
    };
    assert_mentions(
        automatic(&Home::new()).succeeds(),
        ["native: usable, and the one that tests get"],
    );
    for sign in ["bin/dockerd", "sbin/dockerd", "system/docker.sock"] {
        let home = Home::new();
        home.write(sign, "");
        assert_mentions(automatic(&home).fails(), ["docker: not usable, and tests get no other"]);
    }
}

#[test]
fn a_run_keeps_its_backend_when_an_engine_comes_up() {
    if !can_hide_sockets() {
        return;
    }
    let home = Home::new();
    Engine::at(&home.path("late.sock"));
    fs::create_dir_all(home.path("bin")).unwrap();
    symlink("/bin/sh", home.path("bin/cargo")).unwrap();
    let two_runs = r#"cargo -c '"$@"; /bin/ln -s ~/late.sock /run/docker.sock; "$@"; :' - "$@"
                      cargo -c '"$@"; :' - "$@""#;
    let mut runs = with_own_sockets(&home, two_runs);
    runs.arg("-").arg(env::current_exe().unwrap()).args(runs::arguments("show_backend"));
    let output = runs.env_remove("RIGHTSIZE_BACKEND").succeeds();
    let chosen = output.lines().filter_map(|line| Some(line.split_once("backend: ")?.1));
    assert!(chosen.eq(["native", "native", "docker"]), "{output}");
}

#[test]
fn an_engine_that_is_slow_to_wake_is_waited_for_as_long_as_the_scale_says() {
    let home = Home::new();
    let listener = UnixListener::bind(home.path("slow.sock")).unwrap();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let _ = client.read(&mut [0; 1024]);
            thread::sleep(Duration::from_secs(6));
            let _ = client.write_all(b"HTTP/1.1 200 \r\napi-version: 1.41\r\n\r\n");
        }
    });
    let mut doctor = home.rightsize("doctor");
    doctor.env("DOCKER_HOST", home.path("slow.sock"));
    assert_mentions(doctor.succeeds(), ["docker: usable"]);
    assert_mentions(
        doctor.env("RIGHTSIZE_TIMEOUT_SCALE", "0.01").fails(),
        ["no reply within 300ms"],
    );
}

#[test]
fn a_configuration_that_is_not_json_is_named() {
    let home = Home::new();
    let path = home.write(".docker/config.json", r#"{"currentContext": "far",}"#);
    assert_mentions(home.rightsize("doctor").fails(), [path.to_str().unwrap(), "is not JSON"]);
}
