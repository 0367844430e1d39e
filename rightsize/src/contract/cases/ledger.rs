//! The record of what a run owns, and the sweep that reads it.

use std::path::PathBuf;

use super::prelude::*;

const LONG_AGO: &str = "2020-01-01T00:00:00Z";

fn file(run: &str, extension: &str) -> PathBuf {
    cache_dir().join("runs").join(format!("{run}.{extension}"))
}

/// The run in a container's name, `rz-<run>-<n>`.
fn run_of(container: &str) -> &str {
    container.split('-').nth(1).expect("a container's name holds its run")
}

fn is_on_record(run: &str) -> bool {
    ["json", "sandboxes", "networks"].iter().any(|extension| file(run, extension).exists())
}

/// Records a run as another implementation would, and gives its id.
fn fabricate(record: impl ToString, containers: &str, networks: &str) -> Outcome<String> {
    let run = nonce();
    write_atomically(&file(&run, "sandboxes"), format!("{containers}\n").as_bytes())?;
    write_atomically(&file(&run, "networks"), format!("{networks}\n").as_bytes())?;
    write_atomically(&file(&run, "json"), record.to_string().as_bytes())?;
    Ok(run)
}

async fn record_of(pid: u32) -> Outcome<serde_json::Value> {
    Ok(json!({ "pid": pid, "startedIso": LONG_AGO, "backend": backend_name().await? }))
}

/// Leaves a container and its network behind, with no record of them.
async fn litter() -> Outcome {
    let network = Network::new();
    let container = idle().with_network(&network).start().await?;
    tell(container.name());
    tell(network.name());
    assert!(!is_on_record(run_of(container.name())), "the reaper is off");
    linger((container, network))
}

/// A later run, which sweeps before its first container.
async fn next_run() -> Outcome {
    Ok(idle().start().await?.stop().await?)
}

pub(super) async fn the_ledger_has_a_line_per_container_until_its_stop() -> Outcome {
    process::rerun_alone().await?;
    let network = Network::new();
    let first = idle().with_network(&network).start().await?;
    let second = idle().with_network(&network).start().await?;
    let run = run_of(first.name());
    let read = |extension| fs::read_to_string(file(run, extension));
    assert_eq!(read("sandboxes")?, format!("{}\n{}\n", first.name(), second.name()));
    assert_eq!(read("networks")?, format!("{}\n", network.name()));
    let record: serde_json::Value = serde_json::from_str(&read("json")?)?;
    assert_eq!(record["pid"], std::process::id());
    assert!(record["backend"].is_string());
    humantime::parse_rfc3339(record["startedIso"].as_str().unwrap_or_default())?;

    first.stop().await?;
    assert_eq!(read("sandboxes")?, format!("{}\n", second.name()));
    second.stop().await?;
    network.close().await?;
    assert!(!is_on_record(run));
    Ok(())
}

pub(super) async fn a_sweep_reaps_a_dead_run() -> Outcome {
    let (litter, next_run) = (Program::declare(litter).await?, Program::declare(next_run).await?);
    // No process has the first id. Ours has the second, but began at another time.
    for pid in [999_999_999, std::process::id()] {
        let told = litter.env("RIGHTSIZE_REAPER", "off").run().await?.told;
        let (container, network) = (&told[0], &told[1]);
        let run = fabricate(record_of(pid).await?, container, network)?;
        next_run.run().await?;
        eventually("the dead run's files are gone", async || Ok(!is_on_record(&run))).await?;
        backend::assert_gone(container).await?;
        backend::assert_network_gone(network).await?;
    }
    Ok(())
}

pub(super) async fn a_sweep_spares_a_live_run() -> Outcome {
    let next_run = Program::declare(next_run).await?;
    let container = web("up").with_network(&Network::new()).start().await?;
    next_run.run().await?;
    assert_eq!(get(&container, 80).await?, "up");
    let listed = fs::read_to_string(file(run_of(container.name()), "sandboxes"))?;
    assert!(listed.lines().any(|name| name == container.name()));
    Ok(())
}

pub(super) async fn a_sweep_spares_what_rightsize_did_not_create() -> Outcome {
    let next_run = Program::declare(next_run).await?;
    // This brings the image in, if the backend lacks it.
    idle().start().await?;
    let foreign = backend::create_foreign(&format!("not-ours-{}", nonce())).await?;
    let run = fabricate(record_of(999_999_999).await?, &foreign.0, "")?;
    next_run.run().await?;
    eventually("the dead run's files are gone", async || Ok(!is_on_record(&run))).await?;
    assert!(backend::exists(&foreign.0).await?);
    Ok(())
}

pub(super) async fn a_sweep_leaves_corrupt_records_and_other_backends() -> Outcome {
    let next_run = Program::declare(next_run).await?;
    let container = idle().start().await?;
    let elsewhere = json!({ "pid": 999_999_999, "startedIso": LONG_AGO, "backend": "elsewhere" });
    let runs = [fabricate(elsewhere, container.name(), "")?, fabricate("{", container.name(), "")?];
    let swept = next_run.run().await;
    for run in runs {
        for extension in ["json", "sandboxes", "networks"] {
            fs::remove_file(file(&run, extension))?;
        }
    }
    swept?;
    assert!(container.is_running().await?);
    Ok(())
}
