//! Whether we and the published rightsize can use what the other has left in the cache.

use anyhow::{Result, ensure};
use parity_protocol::{Request, Source, Spec};

use crate::engine::Engine;
use crate::fixtures::shell;
use crate::guest::{Guest, Inspector};
use crate::run::{Run, check_interrupt};
use crate::score::Handover;
use crate::side::{Library, Side};

struct Pair<'a> {
    run: &'a Run<'a>,
    engine: &'a Engine,
    first: Side,
    second: Side,
}

type Check = fn(&Pair) -> Result<()>;

const CHECKS: [(&str, Check); 3] = [
    ("adopts a reused container", adopts),
    ("restores a named checkpoint", restores),
    ("sweeps a dead run", sweeps),
];

pub(crate) fn check(run: &Run, engine: &Engine, results: &mut Vec<Handover>) -> Result<()> {
    for (what, check) in CHECKS {
        for (first, second) in
            [(Library::Ours, Library::Rightsize), (Library::Rightsize, Library::Ours)]
        {
            let title = format!("{} {what} of {}", second.name(), first.name());
            run.step(&title)?;
            let outcome =
                check(&Pair { run, engine, first: first.on_docker(), second: second.on_docker() });
            // A check that was cut short has not failed.
            check_interrupt()?;
            results
                .push(Handover { check: title, error: outcome.err().map(|it| format!("{it:#}")) });
            engine.tear_down(run)?;
        }
    }
    Ok(())
}

impl Pair<'_> {
    /// A name that no other check or run has.
    fn name(&self) -> String {
        format!("{}-{}", self.run.id, self.first.library.name())
    }

    fn sh(&self, name: &str, script: &str) -> Result<String> {
        Guest { inspector: &Inspector::Docker(self.engine), name }.sh("0", script)
    }
}

fn adopts(pair: &Pair) -> Result<()> {
    let spec = Spec { reuse: true, ports: vec![80], ..shell("httpd", &[&pair.name()]) };
    let start = |side: Side| {
        let session = side.open(pair.run, &[("RIGHTSIZE_REUSE", "true")])?;
        let started = session.start(&spec)?;
        session.close()?;
        anyhow::Ok((pair.engine.inspect("container", &started.name)?["Id"].take(), started.ports))
    };
    let (made, adopted) = (start(pair.first)?, start(pair.second)?);
    ensure!(made == adopted, "{adopted:?} is not {made:?}");
    Ok(())
}

fn restores(pair: &Pair) -> Result<()> {
    let (name, first) = (pair.name(), pair.first.open(pair.run, &[])?);
    pair.sh(&first.start(&shell("", &[]))?.name, &format!("printf {name} >/marker"))?;
    first.ask::<()>(&Request::Checkpoint(name.clone()))?;
    first.close()?;
    let second = pair.second.open(pair.run, &[])?;
    let spec = Spec { source: Source::Checkpoint(name.clone()), command: None, ..shell("", &[]) };
    let marker = pair.sh(&second.start(&spec)?.name, "cat /marker")?;
    ensure!(marker == name, "the restored marker is `{marker}`");
    second.close()
}

fn sweeps(pair: &Pair) -> Result<()> {
    // With no keeper or watchdog, only a sweep can remove it.
    let first = pair.first.open(pair.run, &[("RIGHTSIZE_REAPER", "sweep")])?;
    let left = first.start(&Spec { alias: Some("left".to_owned()), ..shell("", &[]) })?.name;
    drop(first);
    ensure!(
        pair.engine.owned("container", pair.run)?.len() == 1,
        "`{left}` did not outlive its run"
    );
    let second = pair.second.open(pair.run, &[])?;
    second.start(&shell("", &[]))?;
    second.close()?;
    for kind in ["container", "network"] {
        ensure!(pair.engine.owned(kind, pair.run)?.is_empty(), "a {kind} is still there");
    }
    Ok(())
}
