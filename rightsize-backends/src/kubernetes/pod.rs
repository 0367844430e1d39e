//! What a pod's status says, as far as the driver reads it.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::api::Metadata;
use super::manifest::WORKLOAD;
use crate::{Exit, State};

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Pod {
    pub(super) metadata: Metadata,
    pub(super) status: Status,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Status {
    phase: String,
    reason: String,
    message: String,
    #[serde(rename = "podIP")]
    pub(super) address: String,
    conditions: Vec<Detail>,
    init_container_statuses: Vec<Container>,
    container_statuses: Vec<Container>,
}

#[derive(Clone, Deserialize)]
pub(super) struct Container {
    pub(super) name: String,
    pub(super) image: String,
    #[serde(default)]
    pub(super) state: ContainerState,
}

#[derive(Clone, Default, Deserialize)]
pub(super) struct ContainerState {
    pub(super) waiting: Option<Detail>,
    pub(super) running: Option<IgnoredAny>,
    pub(super) terminated: Option<Detail>,
}

/// The part that conditions, states and events have in common.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Detail {
    pub(super) reason: String,
    pub(super) message: String,
    pub(super) exit_code: i32,
}

impl Pod {
    pub(super) fn containers(&self) -> impl Iterator<Item = &Container> {
        self.status.init_container_statuses.iter().chain(&self.status.container_statuses)
    }

    pub(super) fn is_running(&self, container: &str) -> bool {
        self.containers().any(|it| it.name == container && it.state.running.is_some())
    }

    pub(super) fn state(&self) -> State {
        match self.exit() {
            Some(exit) => State::Exited(exit),
            None if self.is_running(WORKLOAD) => State::Running,
            None => State::Created,
        }
    }

    pub(super) fn exit(&self) -> Option<Exit> {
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
    pub(super) fn rejection(&self) -> Option<String> {
        let Status { phase, reason, message, .. } = &self.status;
        (phase == "Failed" && !reason.is_empty()).then(|| format!("{reason}: {message}"))
    }

    pub(super) fn was_killed(&self) -> bool {
        self.rejection().is_some() || self.exit().is_some_and(|exit| exit.out_of_memory)
    }

    /// Why no node has room for it.
    pub(super) fn unschedulable(&self) -> Option<&Detail> {
        self.status.conditions.iter().find(|condition| condition.reason == "Unschedulable")
    }
}
