//! `rightsize prune`.

use std::fs;

use rightsize_backends::{Driver, Failure};

use super::{Outcome, backends, records, say};
use crate::cleanup::{Kind, Ledger, sweep};
use crate::context::{Connection, is_backend};
use crate::host::{self, json, settings};
use crate::start::{reuse, warm};

/// One failure stops nothing else, so both are gathered.
#[derive(Default)]
struct Report {
    done: Vec<String>,
    failures: Vec<String>,
}

pub(super) async fn prune(reused: bool, keep_images: bool) -> Outcome {
    let mut report = Report::default();
    // First, so that the layers that backends have made of them go with the images.
    let warm_bytes = warm::evict(0);
    for name in Driver::all().map(Driver::name).filter(|name| backends::is_selected(name)) {
        // A backend that tests use only on request is not contacted on the off chance.
        if Driver::automatic().all(|driver| driver.name() != name) && !is_needed(name, reused) {
            continue;
        }
        let connection = match backends::connect(name).await {
            Ok(connection) => connection,
            Err(error) => {
                report.failures.extend(is_needed(name, reused).then(|| error.to_string()));
                continue;
            }
        };
        report.remove_ended_runs(&connection).await?;
        report.remove_orphans(&connection).await;
        if reused {
            report.remove_reused(&connection).await?;
        }
        if !keep_images {
            match connection.backend.prune_images().await {
                Ok(bytes) => report.freed(bytes, &format!("{name} images")),
                Err(failure) => report.failures.push(format!("cannot remove images: {failure}")),
            }
        }
    }
    report.freed(warm_bytes, "warm starts");
    report.print()
}

/// Few machines have every backend, so one that is not usable is an error only if it has work.
fn is_needed(backend: &str, reused: bool) -> bool {
    let is_due = |container: &records::Recorded| match container.owner {
        records::Owner::Run { .. } => false,
        records::Owner::Ended { .. } => true,
        records::Owner::Reuse => reused,
    };
    settings().backend.is_some()
        || records::containers().iter().any(|it| is_backend(&it.backend, backend) && is_due(it))
}

fn listed(ledgers: &[Ledger]) -> Vec<String> {
    let of_kind = |kind: Kind| {
        let names = ledgers.iter().flat_map(move |ledger| ledger.names(kind));
        names.map(move |name| format!("{} {name}", kind.noun()))
    };
    Kind::ALL.into_iter().flat_map(of_kind).collect()
}

impl Report {
    async fn remove_ended_runs(&mut self, connection: &Connection) -> Outcome {
        let (ledgers, _locks) = sweep::claim_dead_runs(connection).await?;
        let before = listed(&ledgers);
        sweep::reap_claimed(connection, &ledgers).await;
        let after = listed(&ledgers);
        let removed = before.iter().filter(|thing| !after.contains(thing));
        self.done.extend(removed.map(|thing| format!("removed {thing}")));
        self.failures.extend(after.iter().map(|thing| {
            format!("cannot remove {thing}\nhint: prune again when nothing else uses it")
        }));
        Ok(())
    }

    async fn remove_orphans(&mut self, connection: &Connection) {
        let removals = match sweep::reap_orphans(connection).await {
            Ok(removals) => removals,
            Err(why) => return self.failures.push(format!("cannot list what runs left: {why}")),
        };
        for (kind, name, outcome) in removals {
            self.note_removal(kind, &name, outcome);
        }
    }

    async fn remove_reused(&mut self, connection: &Connection) -> Outcome {
        for (path, name) in reuse::ever_started() {
            let _lock = host::lock_file(path.with_extension("lock")).await?;
            let outcome = connection.backend.remove(&name).await;
            if outcome.is_ok() {
                let entry: Option<reuse::Entry> = json::read(&path);
                if entry.is_none_or(|entry| entry.is_on(connection)) {
                    let _ = fs::remove_file(path);
                }
                connection.remove_staged(&name);
                if reuse::Entry::all().iter().all(|(_, entry)| entry.name != name) {
                    host::remove_staged(&name);
                }
            }
            self.note_removal(Kind::Container, &name, outcome);
        }
        Ok(())
    }

    fn note_removal(&mut self, kind: Kind, name: &str, outcome: Result<bool, Failure>) {
        let thing = format!("{} {name}", kind.noun());
        match outcome {
            Ok(existed) => self.done.extend(existed.then(|| format!("removed {thing}"))),
            Err(why) => self.failures.push(format!("cannot remove {thing}: {why}")),
        }
    }

    fn freed(&mut self, bytes: u64, of: &str) {
        if bytes > 0 {
            self.done.push(format!("freed {:.1} MB of {of}", bytes as f64 / 1e6));
        }
    }

    fn print(self) -> Outcome {
        self.done.iter().try_for_each(|line| say!("{line}"))?;
        if !self.failures.is_empty() {
            return Err(self.failures.join("\nerror: ").into());
        }
        if self.done.is_empty() {
            say!("nothing to remove")?;
        }
        Ok(())
    }
}
