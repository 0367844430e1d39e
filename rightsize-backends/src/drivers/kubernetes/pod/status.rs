//! What a pod's status says, as far as the driver reads it.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::manifest::WORKLOAD;
use crate::drivers::kubernetes::cluster::api::Metadata;
use crate::{Exit, State};

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Pod {
    pub(crate) metadata: Metadata,
    pub(crate) status: Status,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Status {
    phase: String,
    reason: String,
    message: String,
    #[serde(rename = "podIP")]
    pub(crate) address: String,
    conditions: Vec<Detail>,
    init_container_statuses: Vec<Container>,
    container_statuses: Vec<Container>,
}

#[derive(Clone, Deserialize)]
pub(crate) struct Container {
    pub(crate) name: String,
    pub(crate) image: String,
    #[serde(default)]
    pub(crate) state: ContainerState,
}

#[derive(Clone, Default, Deserialize)]
pub(crate) struct ContainerState {
    pub(crate) waiting: Option<Detail>,
    pub(crate) running: Option<IgnoredAny>,
    pub(crate) terminated: Option<Detail>,
}

/// The part that conditions, states and events have in common.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Detail {
    pub(crate) reason: String,
    pub(crate) message: String,
    pub(crate) exit_code: i32,
}

impl Pod {
    pub(crate) fn containers(&self) -> impl Iterator<Item = &Container> {
        self.status.init_container_statuses.iter().chain(&self.status.container_statuses)
    }

    pub(crate) fn is_running(&self, container: &str) -> bool {
        self.containers().any(|it| it.name == container && it.state.running.is_some())
    }

    pub(crate) fn state(&self) -> State {
        match self.exit() {
            Some(exit) => State::Exited(exit),
            None if self.is_running(WORKLOAD) => State::Running,
            None => State::Created,
        }
    }

    pub(crate) fn exit(&self) -> Option<Exit> {
        let workload = self.containers().find(|container| container.name == WORKLOAD);
        match workload.and_then(|workload| workload.state.terminated.as_ref()) {
            Some(end) => {
                Some(Exit { code: end.exit_code, out_of_memory: end.reason == "OOMKilled" })
            }
            None => {
                (self.status.phase == "Failed").then_some(Exit { code: 137, out_of_memory: false })
            }
        }
    }

    /// Why its node has evicted it or turned it down.
    pub(crate) fn rejection(&self) -> Option<String> {
        let Status { phase, reason, message, .. } = &self.status;
        (phase == "Failed" && !reason.is_empty()).then(|| format!("{reason}: {message}"))
    }

    pub(crate) fn was_killed(&self) -> bool {
        self.rejection().is_some() || self.exit().is_some_and(|exit| exit.out_of_memory)
    }

    /// Why no node has room for it.
    pub(crate) fn unschedulable(&self) -> Option<&Detail> {
        self.status.conditions.iter().find(|condition| condition.reason == "Unschedulable")
    }
}
