//! The settings that need containers of their own. Each row gives whether it has seen the effect.

use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, ensure};
use rightsize::{
    Container, ContainerBuilder, Error, Network, PullPolicy, Signal, Subnet, Wait, block_on,
    capabilities,
};

use super::refuses;
use super::together::CAN_MOUNT;
use crate::reuse::Cache;
use crate::support::{BUSYBOX, REDIS, backend, idle, is_podman, not_applicable, sh, shell, unique};

const SERVER: &str =
    "trap exit TERM; mkdir -p /state; cp -n /proc/sys/kernel/random/uuid /state/token
    echo up; sleep 600 & wait";

type Row = (&'static str, fn() -> Result<bool>);

pub(super) const ROWS: &[Row] = &[
    ("with_user", || Ok(run(idle().with_user("7:8"), "echo $(id -u):$(id -g)")? == "7:8")),
    ("with_read_only_root", || {
        Ok(run(idle().with_read_only_root(), "touch /a || echo no")? == "no")
    }),
    ("with_privileged", privileged),
    ("with_volume", volume),
    ("with_unsynced_volumes", unsynced_volumes),
    ("with_network_disabled", network_disabled),
    ("with_memory_limit_mb", || {
        let guest = block_on(idle().with_memory_limit_mb(128).start())?;
        // A backend may kill the whole container, and then the command has no result.
        Ok(block_on(sh(&guest, "dd if=/dev/zero of=/dev/null bs=256M count=1")).is_err())
    }),
    // The contract has these two boot everywhere, so they alone may be without effect.
    ("with_disk_limit_mb", || {
        let full = "head -c 200000000 /dev/zero >/file || echo full";
        Ok((run(idle().with_disk_limit_mb(128), full)? == "full")
            == block_on(capabilities())?.disk_limit)
    }),
    ("with_tmpfs_root_mb", || {
        let full = "head -c 40000000 /dev/zero >/file || echo full";
        Ok((run(idle().with_tmpfs_root_mb(32), full)? == "full")
            == block_on(capabilities())?.tmpfs_root)
    }),
    ("with_startup_timeout", || {
        let never = idle().waiting_for(Wait::for_log_message("never"));
        let outcome = block_on(never.with_startup_timeout(Duration::from_millis(70)).start());
        let scaled = rightsize::scale_timeout(Duration::from_millis(70));
        Ok(matches!(outcome, Err(Error::WaitTimeout { timeout, .. }) if timeout == scaled))
    }),
    ("with_pull_policy", || {
        let absent = Container::builder("127.0.0.1:1/absent:1").with_pull_policy(PullPolicy::Never);
        Ok(complaint(absent).to_lowercase().contains("never"))
    }),
    ("with_platform", || {
        let foreign = idle().with_platform("linux/s390x").with_pull_policy(PullPolicy::Never);
        Ok(complaint(foreign).contains("s390x"))
    }),
    ("with_fixed_address", || {
        let network = Network::in_subnet(Subnet::new([198, 18, 78, 0].into(), 24));
        Ok(run(idle().with_fixed_address(&network, [198, 18, 78, 9]), "hostname -i")?
            == "198.18.78.9")
    }),
    ("with_init", || {
        let workload = shell("echo $$").with_init().waiting_for(Wait::for_exit());
        Ok(block_on(async { workload.start().await?.logs().await })?.trim().parse::<u32>()? > 1)
    }),
    ("with_display_name", || {
        let failing = shell("exit 3").waiting_for(Wait::for_log_message("never"));
        Ok(complaint(failing.with_display_name("migrator")).starts_with("container `migrator`"))
    }),
    ("allow_completion", || {
        let job = shell("true").waiting_for(Wait::for_log_message("never"));
        Ok(block_on(async { job.allow_completion().start().await?.wait_for_exit().await })? == 0)
    }),
    ("with_restart_if", || {
        let asked = Arc::new(AtomicU32::new(0));
        let count = Arc::clone(&asked);
        let failing = shell("exit 3").waiting_for(Wait::for_log_message("never"));
        complaint(failing.with_restart_if(move |_| count.fetch_add(1, Relaxed) == 0));
        Ok(asked.load(Relaxed) == 2)
    }),
    ("with_checkpoint", checkpoint),
    ("with_reuse", || {
        let cache = Cache::new();
        Ok(cache.run(&[]).name == cache.run(&[]).name)
    }),
    // A test must not be able to tell these, but for a random value.
    ("with_warm_start", || is_cached(|it| it)),
    ("with_seed_key", || is_cached(|it| it.seed(new_token).with_seed_key("v1"))),
    ("with_seed_files", || is_cached(|it| it.seed(new_token).with_seed_files("Cargo.toml"))),
    ("with_warm_start_layer", || is_cached(ContainerBuilder::with_warm_start_layer)),
    ("with_warm_start_signal", || {
        let script =
            format!("trap 'exit 0' USR1; {}", SERVER.replace("trap exit", "trap 'exit 1'"));
        let server = server().with_command(["sh", "-c", &script]);
        Ok(differs(server.with_warm_start_signal(Signal::User1))?
            != block_on(capabilities())?.changes)
    }),
    ("with_warm_start_exclusion", || {
        differs(server().with_warm_start_exclusion(|path| path == Path::new("/state/token")))
    }),
    ("with_warm_start_check", || {
        differs(server().with_warm_start_check(async |_| Err("no".into())))
    }),
    ("with_warm_start_rehearsal", || {
        let refused = server().with_warm_start_rehearsal(async |_, _| Err("no".into()));
        differs(refused.seed(new_token).with_seed_key("v1"))
    }),
];

fn run(builder: ContainerBuilder, script: &str) -> Result<String> {
    block_on(async { sh(&builder.start().await?, script).await })
}

fn complaint(builder: ContainerBuilder) -> String {
    block_on(builder.start()).err().map(|error| error.to_string()).unwrap_or_default()
}

/// No earlier run has cached it.
fn server() -> ContainerBuilder {
    shell(SERVER)
        .with_env("RUN", unique("run"))
        .waiting_for(Wait::for_log_message("up"))
        .with_warm_start("/state")
}

async fn new_token(guest: Container) -> Result<(), rightsize::BoxError> {
    Ok(guest.copy_content_to(unique("token"), "/state/token").await?)
}

fn differs(builder: ContainerBuilder) -> Result<bool> {
    Ok(run(builder.clone(), "cat /state/token")? != run(builder, "cat /state/token")?)
}

fn is_cached(set: fn(ContainerBuilder) -> ContainerBuilder) -> Result<bool> {
    Ok(differs(set(server()))? != block_on(capabilities())?.changes)
}

fn privileged() -> Result<bool> {
    // An older Docker asks its runtime for every capability, even for one that the machine lacks.
    let is_beyond_engine = || {
        let run =
            Command::new("docker").args(["run", "--rm", "--privileged", BUSYBOX, "true"]).output();
        run.is_ok_and(|run| String::from_utf8_lossy(&run.stderr).contains("unable to apply caps"))
    };
    if backend() == "docker" && !is_podman() && is_beyond_engine() {
        // The Podman pass checks it then, since Podman gives the capabilities that the machine has.
        not_applicable("this engine refuses `docker run --privileged` too");
        return Ok(true);
    }
    let script = format!("{CAN_MOUNT}; awk '$2 == \"/sys\" {{print $4}}' /proc/mounts | cut -c-2");
    Ok(run(idle().with_privileged(), &script)? == "1\nrw" && run(idle(), &script)? == "0\nro")
}

fn volume() -> Result<bool> {
    let name = unique("volume");
    let count =
        || run(idle().with_volume(&name, "/data"), "echo >>/data/starts; wc -l </data/starts");
    let counts = [count()?, count()?];
    let removal = Command::new("docker").args(["volume", "rm", &name]).output()?;
    Ok(counts == ["1", "2"] && removal.status.success())
}

fn unsynced_volumes() -> Result<bool> {
    if backend() != "native" {
        not_applicable("only the native backend makes use of `with_unsynced_volumes`");
        return Ok(true);
    }
    let (redis, count) = (Container::builder(REDIS), "grep -c ' /data ' /proc/mounts || true");
    Ok(run(redis.clone().with_unsynced_volumes(), count)? == "1" && run(redis, count)? == "0")
}

fn network_disabled() -> Result<bool> {
    let web = || shell("httpd -f -h /www").with_exposed_port(80);
    let closed = block_on(web().with_network_disabled().start())?;
    TcpStream::connect((closed.host(), closed.mapped_port(80)?))?;
    let neighbour = block_on(web().start())?;
    let address = block_on(sh(&neighbour, "hostname -i | tr ' ' '\\n' | grep -v : | head -n 1"))?;
    let own = block_on(sh(&closed, "hostname -i"))?;
    // A backend may give every container that is on no network the same address.
    let fetch = format!("timeout 3 wget -qO- {address} || echo nothing");
    let reaches_nothing = own.contains(&address) || block_on(sh(&closed, &fetch))? == "nothing";
    let name = closed.name().to_owned();
    drop(closed);
    if backend() == "docker" {
        let networks = Command::new("docker").args(["network", "ls"]).output()?.stdout;
        ensure!(!String::from_utf8(networks)?.contains(&format!("{name}-")), "its network is left");
    }
    Ok(reaches_nothing)
}

/// What is set before it wins, as what is set after it does.
fn checkpoint() -> Result<bool> {
    if !block_on(capabilities())?.checkpoint {
        not_applicable("the backend has no checkpoint to give `with_checkpoint`");
        return Ok(true);
    }
    let source =
        block_on(idle().with_env("A", "old").with_env("B", "old").with_workdir("/old").start())?;
    block_on(sh(&source, "echo kept >/file"))?;
    let other = block_on(block_on(idle().with_env("B", "other").start())?.checkpoint())?;
    let before = Container::builder_from(&other).with_env("A", "new").with_workdir("/new");
    let restored = before.with_checkpoint(&block_on(source.checkpoint())?);
    Ok(run(restored, "echo $(cat /file) $A $B $(pwd)")? == "kept new old /new")
}

#[test]
fn each_is_observed_or_refused_by_name() {
    for (method, is_observed) in ROWS {
        match is_observed() {
            Ok(is_observed) => assert!(is_observed, "`{method}` has no effect"),
            Err(error) => {
                assert!(
                    error.downcast_ref().is_some_and(|it| refuses(it, method)),
                    "{method}: {error}"
                );
            }
        }
    }
}
