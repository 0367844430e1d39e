//! `rightsize run`. The servers are this process's, so its keeper removes them if it is killed.
//!
//! It stays as the command's parent, so that the servers are gone when it returns.

#[cfg_attr(unix, path = "child_unix.rs")]
#[cfg_attr(not(unix), path = "child_windows.rs")]
mod child;
mod plan;
mod servers;

use std::future::pending;
use std::io::ErrorKind;
use std::process::ExitCode;

use futures_util::future::{join_all, select_all, try_join_all};
use tokio::process::Command;

use self::child::Signals;
pub(super) use self::plan::{Plan, Scripts};
pub(super) use self::servers::Module;
use self::servers::{Server, Wanted};
use super::{Outcome, say};
use crate::container::{Scope, run_user_code};
use crate::{Compose, ComposeBuilder, Container, Resource};

/// As a shell has them.
const NOT_EXECUTABLE: u8 = 126;
const NOT_FOUND: u8 = 127;

pub(super) async fn run(plan: Plan) -> Outcome<ExitCode> {
    let modules =
        try_join_all(plan.servers.iter().map(|(module, image)| start(&plan, *module, image)));
    let (mut servers, stack) = tokio::try_join!(modules, start_stack(&plan))?;
    let services = stack.iter().flat_map(Compose::services);
    servers.extend(services.map(|(_, it)| Server { container: it.clone(), variables: Vec::new() }));
    let status = match plan.command.split_first() {
        None => hold(&servers).await,
        Some((program, arguments)) => {
            run_command(Command::new(program).args(arguments), &servers).await
        }
    };
    // What cannot be removed now is left to the keeper.
    join_all(servers.iter().map(|server| server.container.stop())).await;
    join_all(stack.iter().map(ComposeBuilder::stop)).await;
    status
}

async fn start_stack(plan: &Plan) -> Outcome<Option<Compose>> {
    let Some((first, more)) = plan.compose_paths.split_first() else { return Ok(None) };
    let builder = more.iter().fold(Compose::builder(first), ComposeBuilder::with_file);
    let builder = plan.profiles.iter().fold(builder, ComposeBuilder::with_profile);
    let stack = run_user_code(async move || Ok(builder.keep_host_ports().start().await?)).await?;
    if plan.command.is_empty() {
        let names: Vec<_> = stack.services().map(|(name, _)| name).collect();
        eprintln!("ready: {}", names.join(", "));
    }
    Ok(Some(stack))
}

/// As a fixture of the module's name, by which `ps`, `logs` and `exec` then know it.
async fn start(plan: &Plan, module: Module, image: &Option<String>) -> Outcome<Server> {
    let host_port = plan.ports.iter().find(|(other, _)| *other == module).map(|(_, port)| *port);
    let wanted = Wanted { module, image: image.clone(), host_port, scripts: plan.scripts.clone() };
    let scope = Scope::of_fixture(module_path!(), module.facts().flag);
    run_user_code(async move || Ok(Scope::around(Some(scope), wanted.start()).await?)).await
}

async fn hold(servers: &[Server]) -> Outcome<ExitCode> {
    let mut signals = Signals::catch()?;
    for (name, value) in servers.iter().flat_map(|server| &server.variables) {
        say!("{name}={value}")?;
    }
    let exits = servers.iter().map(|server| Box::pin(death_of(&server.container)));
    tokio::select! {
        () = signals.any() => Ok(ExitCode::SUCCESS),
        (_, index, _) = select_all(exits) => {
            Err(servers[index].container.instance().report().await.unwrap_or_default().into())
        }
    }
}

/// A job's success is none.
async fn death_of(container: &Container) {
    if matches!(container.wait_for_exit().await, Ok(0))
        && container.instance().readiness.may_complete
    {
        pending().await
    }
}

async fn run_command(command: &mut Command, servers: &[Server]) -> Outcome<ExitCode> {
    for (name, value) in servers.iter().flat_map(|server| &server.variables) {
        command.env(name, value);
        // It would belong to the user's real keys.
        if *name == "AWS_ACCESS_KEY_ID" {
            command.env_remove("AWS_SESSION_TOKEN");
        }
    }
    match child::run(command, Signals::catch()?).await {
        Ok(status) => Ok(status),
        Err(error) => {
            eprintln!("error: cannot run `{}`: {error}", command.as_std().get_program().display());
            Ok(if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { NOT_EXECUTABLE }.into())
        }
    }
}
