//! Running waits against the clock and against the container's exit.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::try_join_all;
use rightsize_backends::{Exit, Protocol};
use tokio::time::{Instant, sleep, timeout};

use super::readiness::healthcheck_command;
use super::{Kind, Verdict, Wait, hints, log, port};
use crate::container::Instance;
use crate::container::lines::without_colours;
use crate::host::{lock, runtime, scale_timeout};
use crate::{Container, Error, Exec, Result};

/// However short the timeout, the first probe gets this long.
const FIRST_PROBE: Duration = Duration::from_secs(1);

/// A command that hangs once must not use up the whole wait. This is Docker's limit for a check.
const COMMAND_LIMIT: Duration = Duration::from_secs(30);

/// Pauses are a twentieth of the time waited so far, so a late answer costs at most 5% more.
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

impl Container {
    /// Waits for a condition, for as long as the startup timeout or [`Wait::within`] allows.
    pub async fn wait_for(&self, wait: Wait) -> Result<()> {
        self.instance().ensure_present()?;
        pass(self, vec![wait]).await
    }
}

pub(crate) async fn until_ready(container: &Container) -> Result<()> {
    let readiness = &container.instance().readiness;
    match pass(container, readiness.waits.clone()).await {
        Err(Error::Exited { exit_code: 0, .. }) if readiness.may_complete => Ok(()),
        outcome => outcome,
    }
}

async fn pass(container: &Container, waits: Vec<Wait>) -> Result<()> {
    let ports = container.instance().spec.ports.iter().filter(|it| it.protocol == Protocol::Tcp);
    let exposed: Vec<u16> = ports.map(|port| port.guest).collect();
    waits.iter().try_for_each(|wait| wait.check(&exposed))?;
    let watches: Vec<Watch> = (waits.into_iter().flat_map(|wait| with_port(wait, &exposed)))
        .map(|wait| Watch { container: container.clone(), wait, reason: Mutex::default() })
        .collect();
    runtime::run_cancellable(
        async move { try_join_all(watches.iter().map(Watch::run)).await.map(drop) },
    )
    .await
}

/// Names the port of a wait that leaves it open. A port wait becomes one for each.
fn with_port(wait: Wait, exposed: &[u16]) -> Vec<Wait> {
    match (&wait.kind, wait.port) {
        (Kind::Port, None) => exposed.iter().map(|&port| wait.clone().for_port(port)).collect(),
        (Kind::Http(_), None) => vec![wait.for_port(exposed[0])],
        _ => vec![wait],
    }
}

struct Watch {
    container: Container,
    wait: Wait,
    /// Why the condition did not hold at the last look.
    reason: Mutex<Option<String>>,
}

impl Watch {
    fn instance(&self) -> &Arc<Instance> {
        self.container.instance()
    }

    async fn run(&self) -> Result<()> {
        let limit = self.wait.timeout.unwrap_or(self.instance().readiness.timeout);
        let limit = scale_timeout(limit);
        let mut watch = std::pin::pin!(self.watch());
        let mut outcome = timeout(limit, &mut watch).await;
        if outcome.is_err() && lock(&self.reason).is_none() {
            let first_look = async {
                while lock(&self.reason).is_none() {
                    sleep(SHORTEST_PAUSE).await
                }
            };
            tokio::select! {
                late = timeout(scale_timeout(FIRST_PROBE).saturating_sub(limit), &mut watch) => outcome = late,
                () = first_look => {}
            }
        }
        match outcome {
            Ok(outcome) => outcome,
            Err(_) => Err(self.timed_out(limit).await),
        }
    }

    async fn watch(&self) -> Result<()> {
        let exit = match &self.wait.kind {
            Kind::Exit => {
                self.note("it is still running".to_owned());
                return self.exit().await.map(drop);
            }
            // The output ends with the workload, and its last lines count.
            Kind::Log(pattern) => {
                let times = self.wait.times.unwrap_or(1);
                if log::follow(self.instance(), pattern, times, |why| self.note(why)).await? {
                    return Ok(());
                }
                self.exit().await?
            }
            _ => tokio::select! {
                biased;
                passed = self.poll() => return passed,
                exit = self.exit() => exit?,
            },
        };
        Err(self.exited(exit).await)
    }

    async fn poll(&self) -> Result<()> {
        let began = Instant::now();
        while let Err(reason) = self.probe().await? {
            self.note(reason);
            let longest = scale_timeout(LONGEST_PAUSE);
            sleep((began.elapsed() / 20).min(longest).max(SHORTEST_PAUSE)).await;
        }
        Ok(())
    }

    async fn probe(&self) -> Result<Verdict> {
        let Self { container, wait, .. } = self;
        let port = wait.port.unwrap_or_default();
        Ok(match &wait.kind {
            Kind::Port => port::probe(container, port).await,
            Kind::Http(http) => http.probe(container, port).await,
            Kind::Command(command) => succeeds(container, command).await,
            Kind::Healthcheck => {
                succeeds(container, &healthcheck_command(&self.instance().readiness.healthcheck)?)
                    .await
            }
            Kind::Condition(condition) => (condition.check)(container.clone()).await,
            Kind::Log(_) | Kind::Exit => unreachable!("these are followed, not probed"),
        })
    }

    fn note(&self, reason: String) {
        *lock(&self.reason) = Some(reason);
    }

    async fn exit(&self) -> Result<Exit> {
        let instance = self.instance();
        let exit = instance.backend().wait(&instance.spec.name).await;
        instance.ensure_present()?;
        exit.map_err(|failure| instance.failed("wait for", failure))
    }

    async fn exited(&self, exit: Exit) -> Error {
        let instance = self.instance();
        let logs = instance.tail().await.unwrap_or_default();
        let memory = exit
            .out_of_memory
            .then(|| "it ran out of memory; raise `with_memory_limit_mb`".to_owned());
        let hints = memory.into_iter().chain(hints::of(instance, &logs).await);
        let hint = hints.reduce(|hint, more| hint + "\n" + &more);
        Error::Exited {
            container: instance.label(),
            image: instance.presentation.image.as_str().into(),
            exit_code: exit.code,
            condition: self.wait.to_string().into(),
            logs: logs.into(),
            hint,
        }
    }

    async fn timed_out(&self, timeout: Duration) -> Error {
        let instance = self.instance();
        let reason = lock(&self.reason).take();
        let unanswered = match self.wait.kind {
            Kind::Log(_) => "there is none so far",
            _ => "the first attempt has not ended",
        };
        let logs = instance.tail().await.unwrap_or_default();
        let hint = (port::hint(instance, self.wait.port).await.into_iter())
            .chain(hints::of(instance, &logs).await)
            .reduce(|hint, more| hint + "\n" + &more)
            .unwrap_or_else(|| {
                let setter = self.wait.timeout.map_or("with_startup_timeout", |_| "within");
                format!("if it is only slow, raise `{setter}` or `RIGHTSIZE_TIMEOUT_SCALE`")
            });
        Error::WaitTimeout {
            container: instance.label(),
            image: instance.presentation.image.as_str().into(),
            condition: self.wait.to_string().into(),
            timeout,
            reason: reason.as_deref().unwrap_or(unanswered).into(),
            logs: logs.into(),
            hint: hint.into(),
        }
    }
}

async fn succeeds(container: &Container, command: &[String]) -> Verdict {
    let exec = Exec::new(command).with_timeout(COMMAND_LIMIT);
    let output = container.probe_with(exec).await.map_err(|error| error.to_string())?;
    if output.exit_code() == 0 {
        return Ok(());
    }
    let last_line = output.stdout().lines().chain(output.stderr().lines()).last();
    let said = last_line
        .map(|line| format!(" and said `{:.200}`", without_colours(line)))
        .unwrap_or_default();
    Err(format!("it exited with code {}{said}", output.exit_code()))
}
