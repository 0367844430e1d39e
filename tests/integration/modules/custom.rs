//! Modules that are written with the public hooks.

use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rightsize::modules::{Fork, Forkable, Postgres, PostgresModule};
use rightsize::{BoxError, Container, ContainerBuilder, Error, Module, PullPolicy, Wait};

use super::{Outcome, sql};
use crate::support::{idle, sh, shell, unique};

/// A module that is nothing but its defaults.
#[derive(Clone)]
struct Defaults(ContainerBuilder);

impl Module for Defaults {
    type Handle = Container;

    fn defaults(&self) -> ContainerBuilder {
        self.0.clone()
    }

    fn handle(&self, container: Container) -> Container {
        container
    }
}

fn module(defaults: ContainerBuilder) -> ContainerBuilder<Defaults> {
    ContainerBuilder::for_module(Defaults(defaults))
}

fn with_seed<M: Module<Handle = Container>>(
    builder: ContainerBuilder<M>,
    script: &'static str,
) -> ContainerBuilder<M> {
    builder.seed(move |guest| async move { Ok(sh(&guest, script).await.map(drop)?) })
}

#[rightsize::test]
async fn the_defaults_of_a_built_in_module_bring_its_adjustments() -> Outcome {
    let built_in = PostgresModule::default();
    let builder = module(built_in.defaults()).with_env("POSTGRES_PASSWORD", "mine");
    let postgres: Postgres = built_in.handle(builder.start().await?);
    assert_eq!(sql(&postgres.url(), "show max_connections").await?, "500");
    Ok(())
}

#[rightsize::test]
async fn an_adjustment_sees_the_users_settings_and_may_refuse_them() -> Outcome {
    let builder = module(idle().with_env("NAME", "default").with_adjustment(|builder| {
        match builder.env("NAME").unwrap().to_owned() {
            name if name.is_empty() => Err(Error::invalid("no name", "give one")),
            name => Ok(builder.with_env("GREETING", format!("hello {name}"))),
        }
    }));
    let guest = builder.clone().with_env("NAME", "user").start().await?;
    assert_eq!(sh(&guest, "echo $GREETING").await?, "hello user");
    let error = builder.with_env("NAME", "").start().await.unwrap_err();
    assert_eq!(error.to_string(), "no name\nhint: give one");
    Ok(())
}

#[rightsize::test]
async fn a_modules_seed_runs_before_the_users() -> Outcome {
    let builder = module(with_seed(idle(), "echo module >>/seeds"));
    let guest = with_seed(builder, "echo user >>/seeds").start().await?;
    assert_eq!(sh(&guest, "cat /seeds").await?, "module\nuser");
    Ok(())
}

#[test]
fn a_seed_key_stands_only_for_the_seeds_of_its_own_side() {
    fn keyed<M: Module<Handle = Container>>(
        builder: ContainerBuilder<M>,
        key: Option<&str>,
    ) -> ContainerBuilder<M> {
        key.into_iter().fold(with_seed(builder, "true"), ContainerBuilder::with_seed_key)
    }
    let hash = |modules, users| keyed(module(keyed(idle(), modules)), users).reuse_hash().unwrap();
    assert_ne!(hash(Some("a"), Some("u")), hash(Some("b"), Some("u")));
    assert_ne!(hash(Some("a"), Some("u")), hash(Some("a"), Some("v")));
}

#[rightsize::test]
async fn a_warm_state_holds_no_seed_of_a_side_without_a_key() -> Outcome {
    let count = "mkdir -p /state; cat /proc/sys/kernel/random/uuid >>/state/seeds";
    for (module_has_key, expected) in [(true, [true, false]), (false, [false, false])] {
        let (mut defaults, key) = (with_seed(cacheable(), count), unique("seed"));
        if module_has_key {
            defaults = defaults.with_seed_key(&key);
        }
        let mut builder = with_seed(module(defaults), count);
        if !module_has_key {
            builder = builder.with_seed_key(&key);
        }
        let first = sh(&builder.clone().start().await?, "cat /state/seeds").await?;
        let second = sh(&builder.start().await?, "cat /state/seeds").await?;
        assert!(first.lines().zip(second.lines()).map(|(one, other)| one == other).eq(expected));
    }
    Ok(())
}

#[rightsize::test]
async fn an_http_wait_goes_to_the_port_of_whoever_has_set_it() -> Outcome {
    let script = "mkdir /a /b; touch /a/modules /b/users; httpd -p 81 -h /b; httpd -f -h /a";
    let defaults = shell(script).with_exposed_port(80).waiting_for(Wait::for_http("/modules"));
    let builder = module(defaults).with_exposed_port(81).waiting_for(Wait::for_http("/users"));
    let server = builder.with_startup_timeout(Duration::from_secs(30)).start().await?;
    Ok(server.wait_for(Wait::for_http("/users")).await?)
}

#[test]
fn an_adjustment_cannot_slip_a_seed_under_the_users_key() {
    let builder = module(idle().with_adjustment(|builder| Ok(with_seed(builder, "true"))));
    let error = with_seed(builder, "true").with_seed_key("user").reuse_hash().unwrap_err();
    assert!(error.to_string().contains("outside `with_adjustment`"), "{error}");
}

/// Only a server that ends on its stop signal is cached.
fn cacheable() -> ContainerBuilder {
    shell("trap exit TERM; echo up; sleep 600 & wait")
        .waiting_for(Wait::for_log_message("up"))
        .with_warm_start("/state")
}

fn verdict(can_be_cached: bool) -> Outcome<String> {
    if can_be_cached { Ok(String::new()) } else { Err("it is not to be cached".into()) }
}

#[rightsize::test]
async fn a_warm_state_follows_its_check_and_its_exclusions() -> Outcome {
    for (can_be_cached, seeds_run, files) in [(true, 1, "rows"), (false, 2, "log\nrows")] {
        let runs = Arc::new(AtomicU8::new(0));
        let counter = Arc::clone(&runs);
        let defaults = cacheable()
            .with_warm_start_check(move |_| async move { verdict(can_be_cached) })
            .with_warm_start_exclusion(|path| path == Path::new("/state/log"));
        let builder = module(defaults).with_seed_key(unique("seed")).seed(|guest| async move {
            counter.fetch_add(1, Relaxed);
            Ok(sh(&guest, "mkdir -p /state/log; touch /state/rows /state/log/1").await.map(drop)?)
        });
        builder.clone().start().await?;
        assert_eq!(sh(&builder.start().await?, "ls /state").await?, files);
        assert_eq!(runs.load(Relaxed), seeds_run);
    }
    Ok(())
}

#[rightsize::test]
async fn a_warm_state_belongs_to_its_exclusions() -> Outcome {
    let builder = with_seed(cacheable(), "mkdir /state; touch /state/a /state/b")
        .with_seed_key(unique("seed"));
    let without_a = builder.clone().with_warm_start_exclusion(|path| path.ends_with("a"));
    let without_b = builder.clone().with_warm_start_exclusion(|path| path.ends_with("b"));
    for (builder, files) in [(without_a, "b"), (without_b, "a"), (builder, "a\nb")] {
        builder.clone().start().await?;
        assert_eq!(sh(&builder.start().await?, "ls /state").await?, files);
    }
    Ok(())
}

#[rightsize::test]
async fn a_warm_state_of_another_builder_is_no_way_round_a_check() -> Outcome {
    let seed = "mkdir /state; cat /proc/sys/kernel/random/uuid >/state/token";
    let builder = with_seed(cacheable(), seed).with_seed_key(unique("seed"));
    let cached = builder.clone().with_warm_start_check(async |_| verdict(true)).start().await?;
    let never_cached = builder.with_warm_start_check(async |_| verdict(false)).start().await?;
    assert_ne!(
        sh(&never_cached, "cat /state/token").await?,
        sh(&cached, "cat /state/token").await?
    );
    Ok(())
}

#[rightsize::test]
async fn what_is_set_with_the_mapped_ports_is_honoured_or_refused() -> Outcome {
    let too_late: [fn(ContainerBuilder) -> ContainerBuilder; 4] = [
        |it| it.with_image("another"),
        |it| it.with_pull_policy(PullPolicy::Always),
        |it| it.with_seed_key("key"),
        |it| with_seed(it, "true"),
    ];
    for set in too_late {
        let error = idle().with_mapped_ports(move |it, _| set(it)).start().await.unwrap_err();
        assert!(error.to_string().contains("outside `with_mapped_ports`"), "{error}");
    }
    let isolated = idle().with_mapped_ports(|it, _| it.require_isolation()).start().await;
    let is_isolated = rightsize::capabilities().await?.hardware_isolated;
    assert_eq!(matches!(isolated, Err(Error::IsolationRequired { .. })), !is_isolated);
    let failing = shell("exit 3").waiting_for(Wait::for_log_message("never"));
    let labelled = failing.with_mapped_ports(|it, _| it.with_display_name("late")).start().await;
    let error = labelled.unwrap_err().to_string();
    assert!(error.starts_with("container `late`"), "{error}");
    let named = idle().with_mapped_ports(|it, _| it.with_hostname("late")).start().await;
    if rightsize::capabilities().await?.host_names {
        assert_eq!(sh(&named?, "hostname").await?, "late");
    } else {
        assert!(matches!(named, Err(Error::Unsupported { .. })), "{named:?}");
    }
    Ok(())
}

/// A server whose databases are directories.
#[derive(Clone)]
struct Directories(Container);

impl Deref for Directories {
    type Target = Container;

    fn deref(&self) -> &Container {
        &self.0
    }
}

impl Forkable for Directories {
    fn port(&self) -> u16 {
        80
    }

    fn url_at(&self, address: &str, database: &str) -> String {
        format!("http://{address}/{database}")
    }

    async fn create_fork(&self) -> Result<String, BoxError> {
        let made = self.exec(["sh", "-c", "cd /forks && mktemp -d XXXXXX"]).await?;
        Ok(made.check()?.trim().to_owned())
    }

    async fn remove_fork(&self, name: &str) -> Result<(), BoxError> {
        let script = r#"if rm /busy; then exit 1; fi; rmdir "/forks/$0""#;
        Ok(self.exec(["sh", "-c", script, name]).await?.check().map(drop)?)
    }
}

async fn directories(script: &str) -> Outcome<Directories> {
    let server = idle().with_exposed_port(80).with_command(["httpd", "-f"]).start().await?;
    sh(&server, script).await?;
    Ok(Directories(server))
}

#[rightsize::test]
async fn a_users_fork_is_made_and_goes_with_its_last_clone() -> Outcome {
    let server = directories("mkdir /forks").await?;
    let database = Fork::of(server.clone()).start().await?;
    assert_eq!(sh(&server, "ls /forks").await?, database.name());
    assert_eq!(database.url(), format!("http://{}/{}", server.mapped_addr(80)?, database.name()));
    drop(database);
    assert_eq!(sh(&server, "ls /forks").await?, "");
    Ok(())
}

#[rightsize::test]
async fn a_removal_that_fails_is_tried_again() -> Outcome {
    let server = directories("mkdir /forks").await?;
    let database = Fork::of(server.clone()).start().await?;
    sh(&server, "touch /busy").await?;
    drop(database);
    assert_eq!(sh(&server, "ls /forks").await?, "");
    Ok(())
}

#[rightsize::test]
async fn a_failed_fork_gives_its_cause_though_it_held_the_servers_last_handle() -> Outcome {
    let error = Fork::of(directories("true").await?).start().await.unwrap_err();
    assert!(format!("{:#}", anyhow::Error::from(error)).contains("can't cd to /forks"));
    Ok(())
}

#[rightsize::test]
async fn a_fork_that_the_test_could_not_reach_is_not_left_on_its_server() -> Outcome {
    let server = Directories(idle().start().await?);
    sh(&server, "mkdir /forks").await?;
    let error = Fork::of(server.clone()).start().await.unwrap_err();
    assert!(format!("{:#}", anyhow::Error::from(error)).contains("port 80"));
    assert_eq!(sh(&server, "ls /forks").await?, "");
    Ok(())
}
