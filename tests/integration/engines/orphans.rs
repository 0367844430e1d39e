//! What tests leave when the container that they run in ends, with their ledger and their keeper.

use std::env;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::Result;
use rightsize::{Container, Image, Wait, block_on};

use super::runs;
use super::support::{Expect, Home, engine, on_docker};
use crate::support::{BUSYBOX, eventually};

const SOCKET: &str = "/var/run/docker.sock";

fn docker<const N: usize>(words: [&str; N]) -> String {
    Command::new("docker").args(words).succeeds().trim().to_owned()
}

/// The names in what `hold_a_container` has printed.
fn held(output: &str) -> [&str; 4] {
    let mut words = output.split_once("holding ").unwrap().1.split_whitespace();
    std::array::from_fn(|_| words.next().unwrap())
}

fn left_by_the_next_run<const N: usize>(things: [(&str, &str); N]) -> [bool; N] {
    let home = Home::new();
    let mut run = home.program(env::current_exe().unwrap());
    run.args(runs::arguments("show_backend")).env("DOCKER_HOST", engine().unwrap()).succeeds();
    things.map(|(kind, name)| {
        Command::new("docker").args([kind, "inspect", name]).output().unwrap().status.success()
    })
}

/// Another test's run may be the next, and still be at work.
fn assert_swept<const N: usize>(things: [(&str, &str); N]) {
    eventually(Duration::from_secs(30), || match left_by_the_next_run(things) {
        left if left == [false; N] => Ok(()),
        left => Err(format!("of {things:?}, {left:?} are left")),
    });
}

#[test]
fn they_go_with_the_next_run_after_that_container_and_no_sooner() -> Result<()> {
    if !on_docker(&["docker"]) {
        return Ok(());
    }
    let socket = engine().unwrap().replace("unix://", "");
    let job = Container::builder(Image::from_binary(env::current_exe()?))
        .with_command(runs::arguments("hold_a_container"))
        .with_env("RIGHTSIZE_BACKEND", "docker")
        .with_mount(&socket, SOCKET)
        .waiting_for(Wait::for_log_message("holding .* now"));
    let job = block_on(job.start())?;
    let output = block_on(job.logs())?;
    let [container, network, checkpoint, closed] = held(&output);
    // As when the job ends in the middle of a removal.
    docker(["rm", "--force", closed]);
    let things = [
        ("container", container),
        ("network", network),
        ("image", checkpoint),
        ("volume", &format!("{container}-copies")),
        ("volume", &format!("{closed}-copies")),
        ("network", &format!("{closed}-closed")),
    ];
    assert_eq!(left_by_the_next_run(things), [true; 6]);

    // These tests are in the network of a service, and have its `/etc/hostname`.
    let service = block_on(Container::builder(BUSYBOX).with_command(["sleep", "600"]).start())?;
    let mut guest = Command::new("docker");
    guest.args(["run", "--rm", "--env=RIGHTSIZE_BACKEND=docker"]);
    guest.arg(format!("--volume={socket}:{SOCKET}"));
    guest.arg(format!("--network=container:{}", service.name()));
    guest.arg(docker(["inspect", "--format={{.Image}}", job.name()]));
    let mut guest =
        guest.args(runs::arguments("hold_a_container")).stdout(Stdio::piped()).spawn()?;
    let mut lines = BufReader::new(guest.stdout.take().unwrap()).lines().map(Result::unwrap);
    let line = lines.find(|line| line.contains("holding")).unwrap();
    let guests = [("container", held(&line)[0])];
    block_on(service.stop())?;
    let is_spared = left_by_the_next_run(guests) == [true];
    // Its test ends with the container that it holds.
    docker(["kill", guests[0].1]);
    lines.for_each(drop);
    guest.wait()?;
    assert!(is_spared, "a live run's container went with the service");

    block_on(job.stop())?;
    assert_swept(things);
    Ok(())
}
