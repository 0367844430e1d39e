//! A way into a running container that does not lead through the side that started it.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use futures_util::TryStreamExt;
use rightsize_backends::{Backend, Captured, ExecSpec, LogRange, State};
use tokio::runtime::Handle;

use crate::engine::Engine;
use crate::run;

/// Docker is asked through its own command. Our other backends have none, so their driver is.
pub(crate) enum Inspector<'a> {
    Docker(&'a Engine),
    Driver(Arc<dyn Backend>),
}

pub(crate) struct Guest<'a> {
    pub(crate) inspector: &'a Inspector<'a>,
    pub(crate) name: &'a str,
}

impl Guest<'_> {
    pub(crate) fn is_running(&self) -> Result<bool> {
        Ok(match self.inspector {
            Inspector::Docker(engine) => {
                engine.inspect("container", self.name)?["State"]["Running"] == true
            }
            Inspector::Driver(driver) => block_on(driver.state(self.name))? == Some(State::Running),
        })
    }

    /// `None` where containers have no labels.
    pub(crate) fn labels(&self) -> Result<Option<BTreeMap<String, String>>> {
        let Inspector::Docker(engine) = self.inspector else { return Ok(None) };
        Ok(serde_json::from_value(
            engine.inspect("container", self.name)?["Config"]["Labels"].take(),
        )?)
    }

    /// The guest ports that the engine has published. A driver publishes only those it is given.
    pub(crate) fn published_ports(&self) -> Result<Vec<String>> {
        let Inspector::Docker(engine) = self.inspector else { return Ok(Vec::new()) };
        let container = engine.inspect("container", self.name)?;
        let ports = container["NetworkSettings"]["Ports"].as_object().into_iter().flatten();
        Ok(ports.filter(|(_, hosts)| !hosts[0].is_null()).map(|(port, _)| port.clone()).collect())
    }

    /// The output of a shell script that must succeed.
    pub(crate) fn sh(&self, user: &str, script: &str) -> Result<String> {
        let words = ["sh", "-ec", script];
        match self.inspector {
            Inspector::Docker(engine) => {
                run::output(engine.docker().args(["exec", "--user", user, self.name]).args(words))
            }
            Inspector::Driver(driver) => {
                let (mut spec, mut output) = (ExecSpec::default(), Captured::default());
                (spec.command, spec.user) =
                    (words.map(str::to_owned).into(), Some(user.to_owned()));
                let code = block_on(driver.exec(self.name, &spec, &mut output))?;
                ensure!(
                    code == 0,
                    "`{script}` failed: {}",
                    String::from_utf8_lossy(&output.stderr)
                );
                Ok(String::from_utf8(output.stdout)?)
            }
        }
    }

    /// Its stdout and its stderr.
    pub(crate) fn logs(&self) -> Result<[String; 2]> {
        let streams = match self.inspector {
            Inspector::Docker(engine) => {
                let output = engine.docker().args(["logs", self.name]).output()?;
                ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
                [output.stdout, output.stderr]
            }
            Inspector::Driver(driver) => block_on(async {
                let (mut chunks, mut all) =
                    (driver.logs(self.name, LogRange::All).await?, Captured::default());
                while let Some((stream, bytes)) = chunks.try_next().await? {
                    all.push(stream, &bytes)?;
                }
                anyhow::Ok([all.stdout, all.stderr])
            })?,
        };
        Ok(streams.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }
}

pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> T {
    Handle::current().block_on(future)
}
