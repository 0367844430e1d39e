//! The native backend's first use of an image, beside `docker load` of the same.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::Result;
use tempfile::TempDir;

use super::Bench;
use super::report::{Row, Table, Target, Unit};
use super::sampling::{self, Turns};
use crate::backends::{DOCKER, NATIVE};
use crate::shell;

const IMAGE: &str = "rightsize-bench/import:1";

/// How many files there are of each size: 410 MB in all, spread as a distribution's are.
const FILES: [(usize, usize); 4] =
    [(12_000, 2_500), (3_000, 40_000), (160, 1_000_000), (20, 5_000_000)];

pub(super) fn first_use(bench: &Bench) -> Result<Table> {
    let rounds = bench.rounds(5);
    if ![DOCKER, NATIVE].iter().all(|backend| bench.backends.contains(backend)) {
        return Ok(Table::new(rounds, []));
    }
    let scratch = TempDir::new_in(super::directory())?;
    let [plain, packed] = write_archives(scratch.path())?;
    let native = |arguments: [&str; 2]| {
        let cache = TempDir::new_in(&scratch)?;
        let mut ask = bench.workspace.ask(NATIVE);
        settled_time(ask.args(arguments).env("RIGHTSIZE_CACHE_DIR", cache.path()))
    };
    let docker_load = |archive: &str| {
        shell::output(&mut docker(&["rmi", IMAGE]))?;
        settled_time(&mut docker(&["load", "--input", archive]))
    };
    let mut turns = Turns::default();
    turns.add("engine", || native(["images", IMAGE]));
    turns.add("plain", || native(["load", &plain]));
    turns.add("packed", || native(["load", &packed]));
    turns.add("docker plain", || docker_load(&plain));
    turns.add("docker packed", || docker_load(&packed));
    let samples = turns.take(rounds);
    shell::output(&mut docker(&["rmi", IMAGE]))?;

    let samples = samples?;
    let rows = [
        ("the Docker engine", "engine", "docker plain"),
        ("an archive", "plain", "docker plain"),
        ("a gzipped archive", "packed", "docker packed"),
    ];
    let row = |(source, ours, theirs)| Row {
        work: format!("410 MB from {source}, native"),
        unit: Unit::Milliseconds,
        ours: samples.median(ours),
        against: "`docker load`",
        theirs: samples.median(theirs),
        target: Target::AtMost(1.0),
    };
    Ok(Table::new(rounds, rows.map(row)))
}

/// Leaves the image in the engine, and gives its archive, plain and gzipped.
fn write_archives(scratch: &Path) -> Result<[String; 2]> {
    // Pieces of a program compress about as well as an image does.
    let program = fs::read(env::current_exe()?)?;
    let material = program.repeat(2 + FILES[3].1 / program.len());
    let sizes = FILES.into_iter().flat_map(|(count, size)| vec![size; count]);
    for (number, size) in sizes.enumerate() {
        let directory = scratch.join(format!("root/{}", number % 500));
        fs::create_dir_all(&directory)?;
        let start = number * 7919 % program.len();
        fs::write(directory.join(number.to_string()), &material[start..][..size])?;
    }
    let script = format!(
        "tar -C root -c . | docker import - {IMAGE}; rm -r root
         docker save -o image.tar {IMAGE}; gzip --keep image.tar"
    );
    shell::output(Command::new("sh").args(["-ec", &script]).current_dir(scratch))?;
    Ok(["image.tar", "image.tar.gz"].map(|name| scratch.join(name).display().to_string()))
}

/// Without the writes that the measurement before it has left to the kernel.
fn settled_time(command: &mut Command) -> Result<f64> {
    shell::output(&mut Command::new("sync"))?;
    sampling::time(command)
}

fn docker(arguments: &[&str]) -> Command {
    let mut command = Command::new("docker");
    command.args(arguments);
    command
}
