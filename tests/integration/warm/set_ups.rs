//! Whatever a set-up does to a container, the next start has it too.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use rightsize::{Container, ContainerBuilder, Files, Wait};

use crate::support::{REDIS, assert_mentions, assert_omits, sh, shell, unique};

const SERVER: &str =
    "trap 'exit $(cat /code 2>/dev/null)' TERM; mkdir -p /state; echo up; sleep 600 & wait";

/// No earlier run has cached it.
fn server() -> ContainerBuilder {
    shell(SERVER)
        .with_env("RUN", unique("run"))
        .waiting_for(Wait::for_log_message("up"))
        .with_warm_start("/state")
}

/// Counts its runs. It does not look at the script's exit code.
fn seeded(builder: ContainerBuilder, script: &str) -> (ContainerBuilder, Arc<AtomicU8>) {
    let (runs, script) = (Arc::new(AtomicU8::new(0)), script.to_owned());
    let counter = Arc::clone(&runs);
    let seed = |guest: Container| async move {
        counter.fetch_add(1, Relaxed);
        Ok(guest.exec(["sh", "-c", &script]).await.map(drop)?)
    };
    (builder.seed(seed), runs)
}

#[rightsize::test]
async fn what_a_seed_does_is_there_each_time_and_cached_where_a_state_holds_it() -> Result<()> {
    let copy = || server().with_copy(Files::from_bytes("old").writable(), "/copy");
    // That image's `/data` is a volume.
    let volume = || server().with_image(REDIS);
    let read_only = server().with_copy_content("fixed", "/new/fixed");
    let cases = [
        (
            server(),
            "echo far >/tmp/far; echo near >/state/near",
            "cat /tmp/far /state/near",
            "far\nnear",
            true,
        ),
        (server(), "echo more >>/www/index.html", "cat /www/index.html", "hello\nmore", true),
        (
            server(),
            "chown 7:8 /www; chmod 711 /www; stat -c %u:%g /www >/state/owner",
            "stat -c %u:%g /www | cmp - /state/owner; stat -c %a /www",
            "711",
            true,
        ),
        (
            server(),
            "cd /state; echo 1 >a; ln a b; ln -s a c",
            "stat -c %h /state/b; readlink /state/c",
            "2\na",
            true,
        ),
        (volume(), "echo kept >/data/file", "cat /data/file", "kept", true),
        (read_only, "echo beside >/new/file", "cat /new/fixed /new/file", "fixedbeside", true),
        (copy(), "echo new >/copy", "cat /copy", "new", true),
        (copy(), "rm /copy", "test -e /copy || echo gone", "gone", false),
        (server(), "rm /www/index.html", "ls /www", "", false),
        (server(), "rm -r /www; mkdir /www", "ls /www", "", false),
        (server(), "echo 1 >/code; echo unsaved >/state/file", "cat /state/file", "unsaved", false),
        (server(), "echo half >/state/file; false", "cat /state/file", "half", false),
        (server(), "echo shared >/dev/shm/file", "cat /dev/shm/file", "shared", false),
        (server(), "echo 192.0.2.1 far >>/etc/hosts", "grep -c far /etc/hosts", "1", false),
        (server(), "httpd", "pidof httpd | wc -w", "1", false),
        (
            server(),
            "sleep 601 >/dev/null 2>&1 & echo $! >/state/pid",
            "kill -0 $(cat /state/pid) && echo alive",
            "alive",
            false,
        ),
        (server(), "mkfifo /dev/pipe", "ls /dev/pipe", "/dev/pipe", false),
        (server(), "echo other >/etc/hostname", "cat /etc/hostname", "other", false),
        (
            server().with_tmpfs("/scratch"),
            "echo brief >/scratch/file",
            "cat /scratch/file",
            "brief",
            false,
        ),
    ];
    for (builder, seed, question, answer, is_cached) in cases {
        let (builder, runs) = seeded(builder, seed);
        let builder = builder.with_seed_key("v1");
        for _ in 0..2 {
            assert_eq!(sh(&builder.clone().start().await?, question).await?, answer, "{seed}");
        }
        assert_eq!(runs.load(Relaxed) == 1, is_cached, "{seed}");
    }
    Ok(())
}

#[rightsize::test]
async fn a_workload_does_not_meet_the_files_of_its_earlier_start() -> Result<()> {
    let script =
        "trap exit TERM; mkdir -p /state; echo listen >>/etc/app.conf; echo loading >/state/status
                  sleep 0.5; echo serving >/state/status; touch /tmp/ready; sleep 600 & wait";
    let builder = shell(script)
        .with_env("RUN", unique("run"))
        .waiting_for(Wait::for_command(["test", "-e", "/tmp/ready"]))
        .with_warm_start("/state");
    for _ in 0..2 {
        let guest = builder.clone().start().await?;
        assert_eq!(sh(&guest, "cat /state/status /etc/app.conf").await?, "serving\nlisten");
    }
    Ok(())
}

/// As a fork does that a busy machine keeps from its `exec`, it stays runnable under its parent's
/// name. It goes on once some more processes have come and gone in the container.
const SLOW_FORK: &str = "
    count() { read -r _ _ _ _ last </proc/loadavg; }
    count; until=$((last + 20)); while [ $last -lt $until ]; do count; done";

#[rightsize::test]
async fn a_process_that_is_still_starting_is_not_taken_for_lost() -> Result<()> {
    let script = format!(
        "trap exit TERM; (mkdir /state && {{ {SLOW_FORK}; }}; exec sleep 600) & echo up; wait"
    );
    let builder = server().with_command(["sh", "-c", &script]);
    let builder = builder.waiting_for(Wait::for_command(["test", "-e", "/state"]));
    let (builder, runs) = seeded(builder.with_seed_key("v1"), "true");
    builder.clone().start().await?;
    builder.start().await?;
    assert_eq!(runs.load(Relaxed), 1);
    Ok(())
}

#[rightsize::test]
async fn a_server_that_never_rests_is_cached() -> Result<()> {
    let script = "trap exit TERM; mkdir -p /state; echo up; while :; do :; done";
    let builder = server().with_command(["sh", "-c", script]);
    let (builder, runs) = seeded(builder.with_seed_key("v1"), "true");
    builder.clone().start().await?;
    builder.start().await?;
    assert_eq!(runs.load(Relaxed), 1);
    Ok(())
}

/// Each module's fixture has the same name, key and place of its seed, and the same settings.
macro_rules! namesake {
    ($module:ident) => {
        mod $module {
            rightsize::containers! {
                pub(super) Named: rightsize::Container = super::naming(stringify!($module));
            }
        }
    };
}
namesake!(orders);
namesake!(users);

fn naming(name: &str) -> ContainerBuilder {
    seeded(server().without_env("RUN"), &format!("echo {name} >/state/name")).0.with_seed_key("v1")
}

#[rightsize::test]
async fn fixtures_of_one_name_each_have_their_own_state(
    orders: &orders::Named,
    users: &users::Named,
) -> Result<()> {
    assert_eq!(sh(orders, "cat /state/name").await?, "orders");
    assert_eq!(sh(users, "cat /state/name").await?, "users");
    Ok(())
}

#[rightsize::test]
async fn a_key_covers_the_seeds_before_it_or_else_those_after_it() -> Result<()> {
    // Each `s` is a seed and each `k` a key. Then comes how often each seed runs in two starts.
    for (calls, expected) in [("sks", [1, 2]), ("ssk", [1, 1]), ("kss", [1, 1]), ("sksk", [1, 1])] {
        let (mut builder, mut counters) = (server(), Vec::new());
        for call in calls.chars() {
            if call == 'k' {
                builder = builder.with_seed_key("v1");
            } else {
                let runs;
                (builder, runs) = seeded(builder, "true");
                counters.push(runs);
            }
        }
        builder.clone().start().await?;
        builder.start().await?;
        assert!(
            counters.iter().map(|runs| runs.load(Relaxed)).eq(expected),
            "{calls}: {counters:?}"
        );
    }
    Ok(())
}

#[rightsize::test]
async fn two_seeds_with_one_key_each_have_their_own_state() -> Result<()> {
    let keyed = server().with_seed_key("v1");
    let one = keyed.clone().seed(async |it| Ok(sh(&it, "touch /state/one").await.map(drop)?));
    let other = keyed.seed(async |it| Ok(sh(&it, "touch /state/other").await.map(drop)?));
    assert_eq!(sh(&one.start().await?, "ls /state").await?, "one");
    assert_eq!(sh(&other.start().await?, "ls /state").await?, "other");
    Ok(())
}

#[rightsize::test]
async fn a_seed_that_has_been_mended_takes_effect_and_is_cached() -> Result<()> {
    let base = server().with_seed_key("v1");
    let mut runs = Vec::new();
    for script in ["false", "touch /state/mended", "touch /state/again"] {
        let (builder, counter) = seeded(base.clone(), script);
        builder.start().await?;
        runs.push(counter.load(Relaxed));
    }
    assert_eq!(runs, [1, 1, 0]);
    Ok(())
}

#[rightsize::test]
async fn seed_files_are_a_key_that_follows_their_content_even_during_a_start() -> Result<()> {
    let (folder, elsewhere) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let rows = elsewhere.path().join("rows");
    std::os::unix::fs::symlink(&rows, folder.path().join("link"))?;
    let (read, runs) = (rows.clone(), Arc::new(AtomicU8::new(0)));
    let counter = Arc::clone(&runs);
    let builder = server().with_seed_files(folder.path()).seed(|guest| async move {
        counter.fetch_add(1, Relaxed);
        if fs::read_to_string(&read)? == "soon edited" && counter.load(Relaxed) == 3 {
            fs::write(&read, "edited")?;
        }
        Ok(guest.copy_content_to(fs::read(&read)?, "/state/rows").await?)
    });
    for (content, seen, runs_so_far) in [
        ("first", "first", 1),
        ("first", "first", 1),
        ("second", "second", 2),
        ("soon edited", "edited", 3),
        ("soon edited", "soon edited", 4),
    ] {
        fs::write(&rows, content)?;
        assert_eq!(sh(&builder.clone().start().await?, "cat /state/rows").await?, seen);
        assert_eq!(runs.load(Relaxed), runs_so_far, "{content}");
    }
    let missing = server().with_seed_files("no-such-folder").start().await.unwrap_err();
    assert_mentions(missing, ["seed files", "no-such-folder"]);
    Ok(())
}

#[rightsize::test]
async fn a_checked_command_gives_its_output_or_fails_with_it() -> Result<()> {
    let guest = crate::support::idle().start().await?;
    assert_eq!(guest.exec(["echo", "fine"]).await?.check()?, "fine\n");
    let script = "echo so far; echo no such table >&2; exit 3 # secret";
    let error = guest.exec(["sh", "-c", script]).await?.check().unwrap_err();
    assert_mentions(&error, ["`sh` exited with code 3", "so far", "no such table"]);
    assert_omits(error, ["secret"]);
    Ok(())
}
