//! Tests that have neither the engine's files nor its loopback.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use anyhow::Result;
use rightsize::{Container, ContainerBuilder, Image, Network, Wait, block_on};

use super::runs;
use super::support::{Expect, Home, engine, on_docker};
use crate::support::{assert_mentions, workspace_root};

/// The engine under test behind TLS on the loopback, until drop.
struct Front {
    script: Child,
    address: String,
    certificates: PathBuf,
}

impl Front {
    fn start() -> Option<Self> {
        on_docker(&["docker", "openssl", "socat"]).then_some(())?;
        let mut script = Command::new(workspace_root().join("tests/environment/with-tls"));
        script.args(["sh", "-c", "echo $DOCKER_HOST $DOCKER_CERT_PATH; cat"]);
        let mut script = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(script.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (address, certificates) = line.split_once(' ').unwrap();
        Some(Self { script, address: address.to_owned(), certificates: certificates.into() })
    }
}

impl Drop for Front {
    fn drop(&mut self) {
        // This closes its stdin first.
        let _ = self.script.wait();
    }
}

/// Runs a test in a container, and gives the host at which that reached a container of its own.
fn visit(configure: impl FnOnce(ContainerBuilder) -> ContainerBuilder) -> Result<String> {
    let tests = Container::builder(Image::from_binary(env::current_exe()?))
        .with_command(runs::arguments("visit"))
        .with_env("RIGHTSIZE_BACKEND", "docker")
        .waiting_for(Wait::for_exit());
    let output = block_on(async { configure(tests).start().await?.logs().await })?;
    assert_mentions(&output, ["1 passed"]);
    let words: Vec<_> = output.split_once("visited ").unwrap().1.split_whitespace().collect();
    let volumes = Command::new("docker").args(["volume", "ls", "--quiet"]).succeeds();
    assert!(!volumes.contains(words[0]), "the copies of `{}` are left", words[0]);
    Ok(words[2].to_owned())
}

#[test]
fn tests_in_a_container_with_the_socket_reach_ports_at_their_gateway() -> Result<()> {
    if on_docker(&["docker"]) {
        let socket = engine().unwrap().replace("unix://", "");
        let given = |tests: ContainerBuilder| tests.with_mount(&socket, "/var/run/docker.sock");
        let gateways = [visit(given)?, visit(|tests| given(tests).with_network(&Network::new()))?];
        assert_ne!(gateways[0], gateways[1]);
    }
    Ok(())
}

#[test]
fn tests_on_another_machine_reach_ports_at_the_engines_host() -> Result<()> {
    let Some(front) = Front::start() else { return Ok(()) };
    let port: u16 = front.address.rsplit(':').next().unwrap().parse()?;
    let host = visit(|tests| {
        tests
            .with_access_to_host(port)
            .with_copy_file(&front.certificates, "/certs")
            .with_env("DOCKER_HOST", format!("tcp://host.rightsize.internal:{port}"))
            .with_env("DOCKER_TLS_VERIFY", "1")
            .with_env("DOCKER_CERT_PATH", "/certs")
    });
    assert_eq!(host?, "host.rightsize.internal");
    Ok(())
}

#[test]
fn a_context_brings_its_certificates() {
    let Some(front) = Front::start() else { return };
    let (home, dir) = (Home::new(), front.certificates.display());
    let options =
        format!("host={},ca={dir}/ca.pem,cert={dir}/cert.pem,key={dir}/key.pem", front.address);
    home.program("docker").args(["context", "create", "far", "--docker", &options]).succeeds();
    let doctor = |host| {
        home.rightsize("doctor").env("DOCKER_CONTEXT", "far").env("RIGHTSIZE_HOST", host).succeeds()
    };
    assert_mentions(
        doctor(""),
        ["over TLS", "answer at 127.0.0.1", "lacks mounts, access to the host"],
    );
    assert_mentions(doctor(" Engine.example\r"), ["answer at engine.example\n"]);
}

#[test]
fn each_mistake_with_tls_is_named() {
    let (Some(front), Some(other)) = (Front::start(), Front::start()) else { return };
    let home = Home::new();
    fs::create_dir(home.path(".docker")).unwrap();
    let install = |from: &Front, file: &str| {
        fs::copy(from.certificates.join(file), home.path(".docker").join(file)).unwrap();
    };
    let doctor = |verify| {
        let mut doctor = home.rightsize("doctor");
        doctor.env("DOCKER_HOST", &front.address).env("DOCKER_TLS_VERIFY", verify);
        doctor
    };
    assert_mentions(doctor("").fails(), ["DOCKER_TLS_VERIFY=1"]);
    install(&other, "ca.pem");
    assert_mentions(doctor("1").fails(), ["invalid peer certificate", "hint: check `ca.pem`"]);
    install(&front, "ca.pem");
    assert_mentions(doctor("1").fails(), ["`cert.pem`"]);
    install(&front, "cert.pem");
    assert_mentions(doctor("1").fails(), ["cannot use", ".docker/key.pem"]);
    install(&front, "key.pem");
    doctor("1").succeeds();
}

#[test]
fn where_other_machines_reach_a_server_its_default_password_is_the_users_secret() {
    if !on_docker(&["docker"]) {
        return;
    }
    // An address of this machine that is not its loopback.
    let inspect = ["network", "inspect", "bridge", "--format={{(index .IPAM.Config 0).Subnet}}"];
    let (home, subnet) = (Home::new(), Command::new("docker").args(inspect).succeeds());
    let gateway = format!("{}.1", subnet.rsplit_once('.').unwrap().0);
    let mut run = home.program(env::current_exe().unwrap());
    run.args(runs::arguments("log_in")).env("RIGHTSIZE_RUN", "process");
    let output =
        run.env("DOCKER_HOST", engine().unwrap()).env("RIGHTSIZE_HOST", gateway).succeeds();
    let path = home.path(".cache/rightsize/secret");
    assert_mentions(output, [format!("password: {}\n", fs::read_to_string(&path).unwrap())]);
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
}
