//! Finding msb and downloading it. The releases are served from loopback.

use std::collections::HashMap;
use std::env::consts::ARCH;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use rightsize_backends::{Driver, host};
use tempfile::TempDir;

use super::support::{microsandbox, outcome, real_msb, run_test};
use crate::support::{is_under_test, write_script};

/// Has the backend call msb.
#[test]
#[ignore = "the other tests run it"]
fn needs_msb() {
    microsandbox(async || {
        let driver = Driver::all().find(|driver| driver.name() == "microsandbox").unwrap();
        let empty = tar::Builder::new(tempfile::tempfile()?).into_inner()?;
        let failure = driver.connect().await?.load_images(empty).await.unwrap_err();
        anyhow::ensure!(failure.message.starts_with("`msb load` failed"), "{failure}");
        Ok(())
    });
}

/// A machine with no msb of its own, and a mirror of the release.
struct Machine {
    root: TempDir,
    mirror: String,
    release: Arc<Mutex<Release>>,
}

#[derive(Default)]
struct Release {
    assets: HashMap<String, Vec<u8>>,
    /// Whether the connection breaks in the middle of a file.
    is_cut: bool,
    requests: usize,
}

impl Machine {
    fn new() -> Option<Self> {
        let listener =
            is_under_test("microsandbox").then(|| TcpListener::bind("127.0.0.1:0").unwrap())?;
        let mirror = format!("http://user:secret@{}/releases/", listener.local_addr().unwrap());
        let mut assets = HashMap::from([
            (format!("msb-linux-{ARCH}"), b"program".to_vec()),
            (format!("libkrunfw-linux-{ARCH}.so"), b"library".to_vec()),
        ]);
        // A mirror may vouch for whatever it serves.
        let checksums = assets.iter().map(|(name, it)| format!("{}  {name}\n", host::sha256(it)));
        assets.insert("checksums.sha256".to_owned(), checksums.collect::<String>().into_bytes());
        let release = Arc::new(Mutex::new(Release { assets, ..Release::default() }));
        let served = Arc::clone(&release);
        thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let lines = BufReader::new(&client).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let _ = client.write_all(&served.lock().unwrap().respond(&head[0]));
            }
        });
        Some(Self { root: TempDir::new().unwrap(), mirror, release })
    }

    fn serve_the_real_release(&self) {
        let program = real_msb().canonicalize().unwrap();
        let library = program.with_file_name("../lib/libkrunfw.so.5.6.1");
        self.release.lock().unwrap().assets.extend([
            (format!("msb-linux-{ARCH}"), fs::read(program).unwrap()),
            (format!("libkrunfw-linux-{ARCH}.so"), fs::read(library).unwrap()),
        ]);
    }

    fn run(&self) -> Command {
        let mut command = run_test("microsandbox::provisioning::needs_msb");
        command.env_remove("MSB_PATH").env_remove("RIGHTSIZE_MSB_SKIP_DOWNLOAD");
        command.env("PATH", self.root.path()).env("RIGHTSIZE_MSB_MIRROR", &self.mirror);
        command.env("RIGHTSIZE_CACHE_DIR", self.root.path().join("cache"));
        command
    }

    fn installed(&self, path: &str) -> PathBuf {
        self.root.path().join("cache/msb/0.7.11").join(path)
    }

    fn requests(&self) -> usize {
        self.release.lock().unwrap().requests
    }
}

impl Release {
    fn respond(&mut self, request: &str) -> Vec<u8> {
        self.requests += 1;
        let name =
            request.strip_prefix("GET /releases/v0.7.11/").and_then(|it| it.split(' ').next());
        let Some(asset) = name.and_then(|name| self.assets.get(name)) else {
            return b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n".to_vec();
        };
        let head = format!(
            "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
            asset.len()
        );
        let sent = if self.is_cut { asset.len() / 2 } else { asset.len() };
        [head.as_bytes(), &asset[..sent]].concat()
    }
}

#[track_caller]
fn assert_fails<const N: usize>(command: &mut Command, facts: [&str; N]) {
    let (passed, said) = outcome(command);
    assert!(!passed && facts.iter().all(|fact| said.contains(fact)), "{said}");
    assert!(!said.contains("secret"), "{said}");
}

#[test]
fn processes_that_need_it_at_once_share_one_download() {
    let Some(machine) = Machine::new() else { return };
    machine.serve_the_real_release();
    let outcomes = thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(|| outcome(&mut machine.run()))).map(|it| it.join().unwrap())
    });
    assert!(outcomes.iter().all(|(passed, _)| *passed), "{outcomes:?}");
    let progress = format!("rightsize: downloading msb-linux-{ARCH}: 0.0 of ");
    assert_eq!(outcomes.iter().filter(|(_, said)| said.contains(&progress)).count(), 1);
    assert!(machine.installed("lib/libkrunfw.so.5.6.1").is_file());

    let (passed, said) = outcome(machine.run().env("RIGHTSIZE_MSB_SKIP_DOWNLOAD", "true"));
    assert!(passed, "{said}");
    assert_eq!(machine.requests(), 2);
}

#[test]
fn a_cut_or_altered_download_installs_no_program() {
    let Some(machine) = Machine::new() else { return };
    let library = format!("libkrunfw-linux-{ARCH}.so");
    let is_clean = || ["bin/msb", "download.part"].iter().all(|it| !machine.installed(it).exists());

    machine.release.lock().unwrap().is_cut = true;
    assert_fails(&mut machine.run(), ["cannot download all of", &library, "hint: try again"]);
    assert!(is_clean());

    machine.release.lock().unwrap().is_cut = false;
    assert_fails(&mut machine.run(), [&library, "has the checksum"]);
    assert!(is_clean());

    let elsewhere = format!("{}elsewhere", machine.mirror);
    assert_fails(machine.run().env("RIGHTSIZE_MSB_MIRROR", elsewhere), [&library, "404"]);
}

#[test]
fn msb_path_comes_before_the_path_and_both_before_a_download() {
    let Some(machine) = Machine::new() else { return };
    let skip = "RIGHTSIZE_MSB_SKIP_DOWNLOAD";
    assert_fails(machine.run().env(skip, "True "), [skip, "forbids"]);
    assert_fails(machine.run().env("MSB_PATH", "/no/such/msb"), ["`/no/such/msb` cannot be run"]);

    let old = write_script(&machine.root.path().join("msb"), "echo msb 0.6.8");
    assert_fails(&mut machine.run(), [old.to_str().unwrap(), "0.6.8", "hint: name msb 0.7.11"]);
    let (passed, said) = outcome(machine.run().env("MSB_PATH", real_msb()));
    assert!(passed, "{said}");
    assert_eq!(machine.requests(), 0);
}

/// It runs on every backend, since most machines that lack microVMs test another.
#[test]
fn a_machine_without_virtualisation_is_told_so_before_msb_is_looked_for() {
    let flags = fs::read_to_string("/proc/cpuinfo").unwrap();
    let can_virtualise = fs::File::options().write(true).open("/dev/kvm").is_ok()
        && (ARCH != "x86_64" || flags.split_whitespace().any(|it| it == "vmx" || it == "svm"));
    let mut command = run_test("microsandbox::provisioning::needs_msb");
    command.env("RIGHTSIZE_BACKEND", "microsandbox").env("MSB_PATH", "/no/such/msb");
    let cause = if can_virtualise { "cannot be run" } else { "this machine cannot run microVMs" };
    assert_fails(&mut command, [cause, "hint: "]);
}
