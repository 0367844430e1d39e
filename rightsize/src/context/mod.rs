//! This process's part in a run: its backend, its run id and its runner.

pub(crate) mod choice;
mod connection;
mod run;

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rightsize_backends::Labels;
use tokio::sync::OnceCell;

#[cfg(feature = "cli")]
pub(crate) use self::connection::staging_directory;
pub(crate) use self::connection::{Connection, REUSED_PREFIX, is_backend};
pub(crate) use self::run::{LONGEST_RUN, Run};
use crate::host::process::Process;
use crate::host::{self, Reaper, Settings};

/// This layer's state.
pub(crate) struct Context {
    settings: &'static Settings,
    /// The connection, or why each backend that was tried is not usable.
    connection: OnceCell<Result<Connection, Vec<String>>>,
    process_id: String,
    runner: Option<Process>,
    containers_named: AtomicU64,
}

pub(crate) fn context() -> &'static Context {
    static CONTEXT: LazyLock<Context> = LazyLock::new(|| Context::new(host::settings()));
    &CONTEXT
}

impl Context {
    fn new(settings: &'static Settings) -> Self {
        Self {
            settings,
            connection: OnceCell::new(),
            process_id: host::random_hex(8),
            runner: if settings.run_is_process { None } else { run::find_runner() },
            containers_named: AtomicU64::new(0),
        }
    }

    /// The run id in this process's container names.
    pub(crate) fn process_id(&self) -> &str {
        &self.process_id
    }

    /// The `cargo` or `cargo nextest` that has started this process.
    pub(crate) fn runner(&self) -> Option<&Process> {
        self.runner.as_ref()
    }

    /// The same in every process of this run, and in no other run.
    pub(crate) fn run_mark(&self) -> String {
        match &self.runner {
            Some(runner) => format!("{}/{}", runner.pid, runner.stamp),
            None => self.process_id.clone(),
        }
    }

    pub(crate) fn next_container_name(&self) -> String {
        format!("rz-{}-{}", self.process_id, self.containers_named.fetch_add(1, Relaxed))
    }

    /// What marks the container, network or checkpoint of this name as this process's.
    pub(crate) fn labels(&self, connection: &Connection, name: &str) -> Labels {
        let mut labels =
            Labels::from([("dev.rightsize.run_id".to_owned(), self.process_id.clone())]);
        if self.settings.reaper != Reaper::Off {
            labels.extend(connection.backend.orphan_labels(name));
        }
        labels
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(name: &str, value: &str) -> &'static Context {
        let settings = Settings::read(|asked| (asked == name).then(|| value.to_owned()));
        Box::leak(Box::new(Context::new(Box::leak(Box::new(settings)))))
    }

    #[test]
    fn each_context_numbers_its_own_containers() {
        let [one, other] = [(); 2].map(|()| with("RIGHTSIZE_RUN", "process"));
        assert_eq!(one.next_container_name(), format!("rz-{}-0", one.process_id()));
        assert_eq!(one.next_container_name(), format!("rz-{}-1", one.process_id()));
        assert_eq!(other.next_container_name(), format!("rz-{}-0", other.process_id()));
        assert_ne!(one.run_mark(), other.run_mark());
    }

    #[test]
    fn a_backend_that_is_not_built_in_is_named_and_nothing_is_connected() {
        let context = with("RIGHTSIZE_BACKEND", "Mainframe");
        let error = crate::block_on(context.connect()).err().unwrap().to_string();
        assert!(error.contains("`RIGHTSIZE_BACKEND=mainframe` names no backend"), "{error}");
        assert!(context.existing_connection().is_none());
    }
}
