//! The containers that the cache knows of.

use super::backends;
use crate::cleanup::{Kind, Ledger};
use crate::container::Nameplate;
use crate::context::Connection;
use crate::start::reuse;
use crate::{Error, Result};

pub(super) struct Recorded {
    pub(super) name: String,
    pub(super) backend: String,
    pub(super) owner: Owner,
    endpoint: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Owner {
    Run {
        pid: u32,
    },
    /// A run that is over. It was killed, or `RIGHTSIZE_KEEP` has spared the container.
    Ended {
        pid: u32,
    },
    Reuse,
}

impl Recorded {
    /// Whether the connection leads to the engine or cluster that has it.
    pub(super) fn is_on(&self, connection: &Connection) -> bool {
        self.endpoint.is_none() || self.endpoint == connection.backend.endpoint()
    }

    pub(super) fn nameplate(&self) -> Nameplate {
        Nameplate::of(&self.name, &self.backend, self.endpoint.as_deref()).unwrap_or_default()
    }
}

/// The container of this name, or else the only one whose fixture has it.
pub(super) fn find(name: &str) -> Result<Recorded> {
    let (named, mut others): (Vec<_>, Vec<_>) =
        containers().into_iter().partition(|it| it.name == name);
    if let Some(container) = named.into_iter().next() {
        return Ok(container);
    }
    others.retain(|it| {
        it.nameplate().fixture.is_some_and(|fixture| fixture.eq_ignore_ascii_case(name))
    });
    if others.len() > 1 {
        let names: Vec<_> = others.iter().map(|it| &*it.name).collect();
        let problem = format!("fixture `{name}` has {} containers", names.len());
        return Err(Error::invalid(problem, format!("name one of `{}`", names.join("`, `"))));
    }
    let problem = format!("no container is named `{name}`");
    others.pop().ok_or_else(|| Error::invalid(problem, "`rightsize ps` lists them"))
}

/// Those of the selected backends: each run's in the order of their starts, then the reused ones.
pub(super) fn containers() -> Vec<Recorded> {
    let runs = Ledger::all().into_iter().filter_map(|ledger| Some((ledger.record()?, ledger)));
    let mut runs: Vec<_> = runs.collect();
    runs.sort_by_key(|(record, ledger)| (record.started_iso.clone(), ledger.id.clone()));
    let of_runs = runs.into_iter().flat_map(|(record, ledger)| {
        let pid = record.pid;
        let owner = if record.may_be_alive() { Owner::Run { pid } } else { Owner::Ended { pid } };
        ledger.names(Kind::Container).into_iter().map(move |name| Recorded {
            name,
            backend: backends::driver(&record.backend)
                .map_or(&*record.backend, |it| it.name())
                .to_owned(),
            owner,
            endpoint: record.endpoint.clone(),
        })
    });
    let reused = reuse::Entry::all().into_iter().map(|(_, entry)| Recorded {
        name: entry.name,
        backend: entry.backend,
        owner: Owner::Reuse,
        endpoint: entry.endpoint,
    });
    of_runs.chain(reused).filter(|container| backends::is_selected(&container.backend)).collect()
}
