//! Whatever way a process ends, what it owned goes with it.
//!
//! Each case has a cache of its own, where no other run's sweep can do the keeper's work.

use sysinfo::{Pid, ProcessesToUpdate, Signal, System};

use super::prelude::*;
use crate::contract::fixture;

/// Holds a container, its network and its volume, and never drops them.
async fn owner() -> Outcome {
    let (network, volume) = (Network::new(), Volume::empty());
    let mut builder = idle().with_network(&network);
    if capabilities().await?.shared_volumes {
        builder = builder.with_shared_volume(&volume, "/data");
    }
    let container = builder.start().await?;
    tell(container.name());
    tell(network.name());
    tell(volume.name());
    linger((container, network, volume))?;
    if argument() == "abort" {
        std::process::abort();
    }
    Ok(())
}

async fn next_run() -> Outcome {
    Ok(idle().start().await?.stop().await?)
}

fn send(signal: Signal, child: &Child) {
    let (mut system, pid) = (System::new(), Pid::from_u32(child.pid()));
    system.refresh_processes(ProcessesToUpdate::Some(&[pid]), false);
    let process = system.process(pid).expect("the child has not been reaped");
    // Windows has only one way to end a process.
    assert!(process.kill_with(signal).unwrap_or_else(|| process.kill()));
}

async fn await_empty_ledger() -> Outcome {
    eventually("the ledger is empty", async || {
        let mut files = fs::read_dir(cache_dir().join("runs"))?.flatten();
        Ok(!files.any(|file| file.path().extension().is_some_and(|it| it == "json")))
    })
    .await
}

async fn nothing_outlives(ending: &str, signal: Option<Signal>) -> Outcome {
    let owner = Program::declare(owner).await?;
    process::rerun_with_private_cache().await?;
    let mut owner = owner.with(ending).spawn()?;
    let (container, network) = (owner.hear().await?, owner.hear().await?);
    let volume = owner.hear().await?;
    assert!(backend::exists(&container).await?);
    if let Some(signal) = signal {
        send(signal, &owner);
    }
    owner.finish().await?;
    await_empty_ledger().await?;
    backend::assert_gone(&container).await?;
    backend::assert_volume_gone(&volume).await?;
    backend::assert_network_gone(&network).await
}

pub(super) async fn a_container_that_is_never_dropped_goes_at_exit() -> Outcome {
    nothing_outlives("exit", None).await
}

pub(super) async fn nothing_outlives_an_abort() -> Outcome {
    nothing_outlives("abort", None).await
}

pub(super) async fn nothing_outlives_sigint() -> Outcome {
    nothing_outlives("exit", Some(Signal::Interrupt)).await
}

pub(super) async fn nothing_outlives_sigterm() -> Outcome {
    nothing_outlives("exit", Some(Signal::Term)).await
}

pub(super) async fn nothing_outlives_sigkill() -> Outcome {
    nothing_outlives("exit", Some(Signal::Kill)).await
}

pub(super) async fn cleaning_up_one_run_spares_another() -> Outcome {
    let owner = Program::declare(owner).await?;
    process::rerun_with_private_cache().await?;
    let mut first = owner.spawn()?;
    let doomed = first.hear().await?;
    send(Signal::Kill, &first);
    let mut second = owner.spawn()?;
    let spared = second.hear().await?;
    first.finish().await?;
    backend::await_gone(&doomed).await?;
    assert!(backend::is_running(&spared).await?);
    second.finish().await?.passed()?;
    await_empty_ledger().await
}

pub(super) async fn without_a_keeper_the_next_run_cleans_up() -> Outcome {
    let (owner, next_run) = (Program::declare(owner).await?, Program::declare(next_run).await?);
    process::rerun_with_private_cache().await?;
    let mut owner = owner.env("RIGHTSIZE_REAPER", "sweep").spawn()?;
    let container = owner.hear().await?;
    send(Signal::Kill, &owner);
    owner.finish().await?;
    assert!(backend::exists(&container).await?);
    next_run.run().await?;
    await_empty_ledger().await?;
    backend::assert_gone(&container).await
}

pub(super) async fn only_a_failed_tests_containers_are_kept_until_the_next_run() -> Outcome {
    let next_run = Program::declare(next_run).await?;
    process::rerun_with_private_cache().await?;
    let passed = fixture::passing_test().env("RIGHTSIZE_KEEP", "failed").run().await?;
    backend::assert_gone(&passed.told[0]).await?;

    let failing = fixture::failing_test().env("RIGHTSIZE_KEEP", "failed");
    let failed = failing.spawn()?.finish().await?;
    let kept = &failed.told[0];
    assert_mentions(&failed.output, [kept]);
    assert!(backend::is_running(kept).await?);
    next_run.run().await?;
    await_empty_ledger().await?;
    backend::assert_gone(kept).await
}
