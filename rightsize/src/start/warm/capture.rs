//! Caching a container's state, if it can be shown that nothing is lost on the way.

use std::sync::Arc;
use std::time::Duration;

use super::files::{Baseline, Contents};
use super::inventory::Inventory;
use super::{Refusal, cache};
use crate::container::run_user_code;
use crate::error::Chain;
use crate::host::{runtime, settings};
use crate::start::Request;
use crate::start::set_up::StageKind;
use crate::{Container, Error, Result, Signal, Wait};

const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);

/// Shells and JVMs report the signal that they were asked to stop by.
const CLEAN_EXITS: [i32; 3] = [0, 128 + Signal::Interrupt as i32, 128 + Signal::Terminate as i32];

/// Halts the container, so that its files are of one moment, caches them, and resumes it.
pub(super) async fn capture(
    request: &Request,
    (stage, key): (StageKind, &str),
    container: &Container,
    baseline: &Baseline,
) -> Result<(), Refusal> {
    let before = describe(request, container).await.map_err(Refusal::Lasting)?;
    let inventory = Inventory::of(container).await.map_err(not_listed).map_err(Refusal::Passing)?;
    halt(container, request.spec.caching.warm_signal).await.map_err(Refusal::Spoilt)?;

    let instance = Arc::clone(container.instance());
    let changes = async move { instance.backend().changes(&instance.spec.name).await };
    let changes = runtime::run_cancellable(changes).await.map_err(Refusal::not_read)?;
    let contents = runtime::run_blocking({
        let (request, baseline) = (request.clone(), baseline.clone());
        move || Contents::examine(request, stage, &baseline, changes)
    });
    let contents = match contents.await {
        Err(unfit @ (Refusal::Spoilt(_) | Refusal::Unexamined(_))) => return Err(unfit),
        contents => contents,
    };
    let key = key.to_owned();
    let write = runtime::run_blocking(move || contents?.write(&key));
    let (state, resumed) = tokio::join!(write, container.resume());
    if resumed.is_err() {
        return Err(Refusal::Spoilt("it does not come up again after a halt".to_owned()));
    }
    let after = describe(request, container).await.map_err(Refusal::Spoilt)?;
    let loss = match first_difference(&before, &after) {
        Some(line) => Some(line),
        None => inventory
            .missing_from(container)
            .await
            .map_err(not_listed)
            .map_err(Refusal::Unexamined)?,
    };
    if let Some(loss) = loss {
        return Err(Refusal::Spoilt(format!("a halt loses or changes `{loss:.80}`")));
    }
    let state = state?;
    runtime::run_blocking(move || {
        state.publish().map_err(Refusal::not_written)?;
        cache::evict(settings().warm_limit_bytes);
        Ok(())
    })
    .await
}

fn not_listed(error: Error) -> String {
    format!("its processes cannot be listed: {error}")
}

/// What the module's checks say that the server holds.
async fn describe(request: &Request, container: &Container) -> Result<String, String> {
    let mut descriptions = Vec::new();
    for check in &request.warm_checks {
        let (check, container) = (check.hook.clone(), container.clone());
        let description = run_user_code(move || check(container)).await;
        descriptions.push(description.map_err(|reason| Chain(&*reason).to_string())?);
    }
    Ok(descriptions.join("\n"))
}

fn first_difference<'a>(before: &'a str, after: &'a str) -> Option<&'a str> {
    let mut later = after.split('\n');
    before.split('\n').find(|&line| later.next() != Some(line)).or_else(|| later.next())
}

async fn halt(container: &Container, signal: Option<Signal>) -> Result<(), String> {
    const KILLED: i32 = 128 + Signal::Kill as i32;
    if let Some(signal) = signal {
        container.signal(signal).await.map_err(|error| error.to_string())?;
        // If it goes on running, the halt ends it.
        let _ = container.wait_for(Wait::for_exit().within(SHUTDOWN_GRACE)).await;
    }
    let halted = container.instance().halt(SHUTDOWN_GRACE).await;
    halted.map_err(|error| error.to_string())?;
    match container.wait_for_exit().await.map_err(|error| error.to_string())? {
        code if CLEAN_EXITS.contains(&code) => Ok(()),
        KILLED => Err("it does not end on its stop signal".to_owned()),
        code => Err(format!("it exits with code {code} on its stop signal")),
    }
}
