//! One container on the backend, as all its handles and background tasks share it.

use std::fmt::Display;
use std::sync::Arc;

use rightsize_backends::{Backend, ContainerSpec, Failure, FailureKind};

use super::lifecycle::Lifecycle;
use super::live::LiveOutput;
use super::ownership::Ownership;
use super::report::FinalReport;
use super::{Owner, Presentation, Readiness, Scope, diagnostics};
use crate::Error;
use crate::context::Connection;

/// Dropping it removes nothing. Each of its parts has a file, with the methods that use it.
pub(crate) struct Instance {
    pub(crate) connection: &'static Connection,
    pub(crate) spec: ContainerSpec,
    pub(crate) presentation: Presentation,
    pub(crate) readiness: Readiness,
    pub(crate) lifecycle: Lifecycle,
    pub(crate) ownership: Ownership,
    pub(super) final_report: FinalReport,
    pub(super) live_output: LiveOutput,
}

impl Instance {
    pub(crate) fn new(
        connection: &'static Connection,
        spec: ContainerSpec,
        presentation: Presentation,
        readiness: Readiness,
        owner: Owner,
    ) -> Arc<Self> {
        Arc::new(Self {
            connection,
            spec,
            presentation,
            readiness,
            lifecycle: Lifecycle::default(),
            ownership: Ownership::new(owner),
            final_report: FinalReport::default(),
            live_output: LiveOutput::default(),
        })
    }

    pub(crate) fn backend(&self) -> &'static dyn Backend {
        &*self.connection.backend
    }

    /// What messages call it: its fixture's name, if it has one.
    pub(crate) fn label(&self) -> String {
        self.presentation.fixture_label.as_ref().unwrap_or(&self.spec.name).clone()
    }

    /// Its label and its image, for a sentence.
    pub(super) fn description(&self) -> String {
        format!("container `{}` ({})", self.label(), self.presentation.image)
    }

    /// Makes a ready container known to the diagnostics and to the current test.
    pub(crate) fn register(self: &Arc<Self>) {
        diagnostics::RUNNING.add(self);
        if let Some(scope) = Scope::current() {
            scope.add_container(Arc::clone(self));
        }
    }

    pub(super) fn not_running(&self) -> Error {
        Error::NotRunning { container: self.label() }
    }

    /// For a call in which only the container can be what is not found. `verb` completes
    /// "cannot … container".
    pub(super) fn failed(&self, verb: impl Display, failure: Failure) -> Error {
        match failure.kind {
            FailureKind::NotRunning | FailureKind::NotFound => self.not_running(),
            _ => self.backend_error(verb, failure),
        }
    }

    /// Like [`failed`](Self::failed), but it keeps the backend's own words for every kind.
    pub(crate) fn backend_error(&self, verb: impl Display, failure: Failure) -> Error {
        let operation = format!("{verb} {}", self.description());
        self.connection.failed(operation, failure)
    }
}
