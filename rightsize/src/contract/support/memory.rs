//! How much this process grows while it does something.

use std::pin::pin;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::{Outcome, seconds};

/// Awaits `work`, and asserts that the resident set never grew by more than 64 MB meanwhile.
pub(in crate::contract) async fn within_64_mb<T>(
    work: impl Future<Output = Outcome<T>>,
) -> Outcome<T> {
    let before = resident()?;
    let mut work = pin!(work);
    loop {
        let done = tokio::time::timeout(seconds(1) / 100, &mut work).await;
        let growth = resident()?.saturating_sub(before);
        assert!(growth <= 64_000_000, "the process grew by {} MB", growth / 1_000_000);
        if let Ok(result) = done {
            return result;
        }
    }
}

fn resident() -> Outcome<u64> {
    let (mut system, pid) = (System::new(), sysinfo::get_current_pid()?);
    let memory = ProcessRefreshKind::nothing().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, memory);
    Ok(system.process(pid).ok_or("this process cannot see itself")?.memory())
}
