//! The live run: each fixture on each side, with a teardown after each.

use anyhow::{Context, Result};
use rightsize_backends::Driver;
use serde_json::Value;

use crate::engine::Engine;
use crate::fixtures::{self, Fixture};
use crate::guest::{Guest, Inspector, block_on};
use crate::normalise::Normaliser;
use crate::observe::{DIMENSIONS, Subject};
use crate::proxy::Proxy;
use crate::run::{Log, Run};
use crate::score::{self, Findings, Observation, Observations};
use crate::side::{self, Library, Session, Side};
use crate::{interop, stacks};

pub(crate) fn everything(log: &Log, findings: &mut Findings) -> Result<()> {
    let engine = match Engine::find() {
        Ok(engine) => engine,
        Err(reason) => return findings.skip(format_args!("{reason:#}")),
    };
    for image in fixtures::IMAGES {
        let hint = || format!("Docker has no `{image}`\nhint: run `cargo xtask images`");
        engine.inspect("image", image).with_context(hint)?;
    }
    let run = Run::new(log, side::build()?)?;
    let proxy = Proxy::start(&run, &engine)?;
    let outcome = run_fixtures(&run, &engine, findings)
        .and_then(|()| interop::check(&run, &engine, &mut findings.interoperation));
    drop(proxy);
    engine.tear_down(&run).and(outcome)
}

fn run_fixtures(run: &Run, engine: &Engine, findings: &mut Findings) -> Result<()> {
    let mut others = Vec::new();
    for driver in Driver::automatic().filter(|driver| driver.name() != "docker") {
        match block_on(driver.connect()) {
            Ok(backend) => others.push((driver.name(), Inspector::Driver(backend))),
            Err(why) => {
                findings.unusable_backends.push(format!("{}: {}", driver.name(), why.message))
            }
        }
    }
    let docker = Inspector::Docker(engine);
    let (mut fixtures, docker_compose) = (fixtures::prepare(run)?, stacks::reference());
    match &docker_compose {
        Ok(_) => fixtures.extend(stacks::prepare(run)?),
        Err(why) => findings.unusable_backends.push(format!("docker-compose: {why:#}")),
    }
    let settings = Vec::from_iter(docker_compose.iter().map(|path| ("DOCKER_COMPOSE", &**path)));
    for fixture in fixtures {
        let observe = |side: Side, inspector| {
            run.step(format_args!("{}: {side}", fixture.name))?;
            let session = side.open(run, &settings)?;
            let observations = observe(run, &fixture, &session, inspector);
            session.close().and(remove_copies(run, engine, inspector))?;
            engine.tear_down(run).map(|()| observations)
        };
        let ours = observe(Library::Ours.on_docker(), &docker)?;
        for library in fixture.references {
            let theirs = observe(library.on_docker(), &docker)?;
            findings.comparisons.extend(score::compare(
                fixture.name,
                library.name(),
                &ours,
                theirs,
            ));
        }
        for &(backend, ref inspector) in &others {
            let mut theirs = observe(Side { library: Library::Ours, backend }, inspector)?;
            // Only an engine has labels.
            theirs.remove("labels");
            findings.backend_comparisons.extend(score::compare(
                fixture.name,
                backend,
                &ours,
                theirs,
            ));
        }
    }
    Ok(())
}

/// Our other backends have the engine build for them, and keep a copy under the same tag.
fn remove_copies(run: &Run, engine: &Engine, inspector: &Inspector) -> Result<()> {
    let Inspector::Driver(backend) = inspector else { return Ok(()) };
    for id in engine.owned("image", run)? {
        let image = engine.inspect("image", &id)?;
        for tag in image["RepoTags"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            block_on(backend.remove_image(&tag.parse()?))?;
            run.log.line(format_args!("teardown of the copy of {tag}: removed"))?;
        }
    }
    Ok(())
}

/// What goes wrong here is the side's doing, and is scored.
fn observe(run: &Run, fixture: &Fixture, session: &Session, inspector: &Inspector) -> Observations {
    let failed = |error: &anyhow::Error| Observation::Error(format!("{error:#}"));
    let started = match fixture.start(session) {
        Ok(started) => started,
        Err(error) => return DIMENSIONS.map(|(name, _)| (name, failed(&error))).into(),
    };
    let guest = Guest { inspector, name: &started.name };
    let host = guest.sh("0", "cat /proc/sys/kernel/hostname").unwrap_or_default();
    let particulars = [
        (host.trim().to_owned(), "<container>"),
        (started.name.clone(), "<container>"),
        (run.path("").display().to_string(), "<scratch>/"),
        (run.id.clone(), "<run>"),
    ];
    let ports = started.ports.values().map(|port| (format!("127.0.0.1:{port}"), "<address>"));
    let normaliser = Normaliser::new(particulars.into_iter().chain(ports));
    let subject = Subject { fixture, session, started: &started, guest };
    let look = |look: fn(&Subject) -> Result<_>| match look(&subject) {
        Ok(value) => Observation::Value(normaliser.value(value)),
        Err(error) => failed(&error),
    };
    DIMENSIONS.map(|(name, dimension)| (name, look(dimension))).into()
}
