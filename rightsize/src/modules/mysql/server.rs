//! The container that runs the server, and its login.

use std::io;
use std::ops::Deref;

use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use super::client::Client;
use super::{MySql, clock, forks, memory, settings};
use crate::modules::scripts::{Scripts, outcome};
use crate::modules::support::{answering, or_env, or_password, read_variable_files};
use crate::{Container, ContainerBuilder, Error, Result};

pub(super) const PORT: u16 = 3306;
pub(super) const USER: &str = "MYSQL_USER";
pub(super) const PASSWORD: &str = "MYSQL_PASSWORD";
pub(super) const ROOT_PASSWORD: &str = "MYSQL_ROOT_PASSWORD";
pub(super) const DATABASE: &str = "MYSQL_DATABASE";

/// A handle, and what sets its server apart from the other kind.
pub(super) trait Flavor: Deref<Target = Container> + Clone + Send + Sync + 'static {
    const IMAGE: &str;
    const SERVER: &str;
    const CLIENT: &str;
    const SETTINGS: &[&str];
    /// These change no data, and stay out of a reused server's hash.
    const UNHASHED: &[&str] = &[];
    const DUMP: &[&str];

    fn wrap(server: MySql) -> Self;
}

pub(super) fn defaults<Server: Flavor>(scripts: &Scripts) -> ContainerBuilder {
    let builder = Container::builder(Server::IMAGE)
        .with_exposed_port(PORT)
        .waiting_for(answering("the server's greeting", PORT, probe::<Server>))
        .with_adjustment({
            let scripts = scripts.clone();
            move |builder| adjust::<Server>(builder, &scripts)
        })
        .with_warm_start_check(async |server| {
            clock::examine_entrypoint(&server).await?;
            memory::describe(&Client::of::<Server>(&server)).await
        });
    if scripts.is_empty() {
        return builder;
    }
    let scripts = scripts.clone();
    builder.with_warm_start_rehearsal(move |server, twins| {
        clock::rehearse::<Server>(scripts.clone(), server, twins)
    })
}

fn adjust<Server: Flavor>(
    builder: ContainerBuilder,
    scripts: &Scripts,
) -> Result<ContainerBuilder> {
    let builder = normalise_login(builder)?;
    check_login(&builder)?;
    outcome::check_database(&scripts.read()?, builder.env(DATABASE).unwrap_or_default())?;
    let builder = settings::tune(builder, Server::SETTINGS);
    Ok(builder.with_image_adjustment(|it| Ok(settings::with_options(it, Server::UNHASHED))))
}

/// Leaves the login in the variables that both images read.
fn normalise_login(mut builder: ContainerBuilder) -> Result<ContainerBuilder> {
    for name in [USER, PASSWORD, ROOT_PASSWORD, DATABASE] {
        let mariadb_name = name.replace("MYSQL", "MARIADB");
        builder = read_variable_files(builder, [name, &mariadb_name])?;
        if let Some(value) = builder.env(&mariadb_name).map(str::to_owned) {
            builder = builder.without_env(mariadb_name).with_env(name, value);
        }
    }
    builder = match builder.env(PASSWORD).map(str::to_owned) {
        Some(password) => or_env(builder, ROOT_PASSWORD, &password),
        None => or_password(builder, ROOT_PASSWORD, "test").with_default_password(PASSWORD, "test"),
    };
    builder = or_env(or_env(builder, USER, "test"), DATABASE, "test");
    // The images make `root` anyway, and fail if they are asked to.
    Ok(if builder.env(USER) == Some("root") { builder.with_env(USER, "") } else { builder })
}

/// MySQL's image puts these into SQL as they are.
fn check_login(builder: &ContainerBuilder) -> Result<()> {
    let [user, password, root_password, database] =
        [USER, PASSWORD, ROOT_PASSWORD, DATABASE].map(|name| builder.env(name).unwrap_or_default());
    let is_plain = |it: char| it.is_alphanumeric() || "_-".contains(it);
    if database.is_empty() || database.starts_with('-') || !database.chars().all(is_plain) {
        let problem = format!("`{}` cannot name the database", database.escape_debug());
        return Err(Error::invalid(problem, "use letters, digits and `_`, with `-` between them"));
    }
    if password.is_empty() || root_password.is_empty() {
        return Err(Error::invalid("the password is empty", "leave it unset, and it is `test`"));
    }
    let breaks_sql = |it: char| it.is_control() || r#"'"\"#.contains(it);
    if [user, password, root_password].iter().any(|text| text.contains(breaks_sql)) {
        let problem = "the user or password has a quote, a backslash or a control character";
        return Err(Error::invalid(problem, "leave those out, since the image cannot take them"));
    }
    Ok(())
}

/// During its set-up the server does not listen on TCP at all.
async fn probe<Server: Flavor>(container: Container, mut stream: TcpStream) -> io::Result<()> {
    let mut packet = [0; 5];
    stream.read_exact(&mut packet).await?;
    // Its length, its number, and the protocol's version where a refusal has 255.
    if !matches!(packet, [_, _, _, 0, 10]) {
        return Err(io::Error::other("the answer is no greeting"));
    }
    // A test may have changed the password since, so a failure means nothing.
    let _ = forks::log_each_account_in(&Client::of::<Server>(&container)).await;
    Ok(())
}
