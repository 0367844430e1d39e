use std::fs::{self, File};
use std::time::{Duration, Instant};

use rightsize::{Container, Network, Wait};
use rightsize_backends::State;
use rustix::fs::FallocateFlags;

use super::support::{connect, has_single_id, native, processes_with, run, stored, supervisor_of};
use crate::support::{BUSYBOX, CLEANUP, eventually, idle, sh, unique};

fn wait_until_none_has(word: &str) {
    eventually(Duration::from_secs(30), || match processes_with(word) {
        left if left.is_empty() => Ok(()),
        left => Err(format!("{left:?} still run")),
    });
}

fn has_files(name: &str) -> bool {
    stored("containers").iter().any(|path| path.ends_with(name))
}

#[test]
fn orphans_are_reaped() {
    native(async || {
        let container = idle().start().await?;
        let orphan = sh(&container, "sleep 600 & echo $!").await?;
        let gone = format!("kill {orphan}; while test -e /proc/{orphan}; do usleep 1000; done");
        sh(&container, &format!("timeout 30 sh -c '{gone}'")).await.map(drop)
    });
}

#[test]
fn pid_1_passes_on_signals_and_output() {
    native(async || {
        let script = "trap 'exit 7' USR1; echo ready; while :; do sleep 1 & wait; done";
        let user = if has_single_id().await? { "0" } else { "65534" };
        let container = (Container::builder(BUSYBOX).with_user(user))
            .with_command(["sh", "-c", script])
            .waiting_for(Wait::for_log_message("ready"))
            .start()
            .await?;
        sh(&container, "echo aside > /proc/1/fd/1").await?;
        // The exit may well end the command too.
        let _ = container.exec(["sh", "-c", "kill -USR1 1"]).await;
        assert_eq!(container.wait_for_exit().await?, 7);
        assert_eq!(container.logs().await?, "ready\naside\n");
        Ok(())
    });
}

#[test]
fn no_signal_is_blocked_or_ignored_at_the_start() {
    native(async || {
        let container = idle().start().await?;
        let masks = container.exec(["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]).await?;
        assert_eq!(masks.stdout(), "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
        Ok(())
    });
}

#[test]
fn a_commands_background_child_may_go_on_writing() {
    native(async || {
        let container = idle().start().await?;
        let child = "read go < /go; head -c 1000000 /dev/zero; echo $? > /done";
        sh(&container, &format!("mkfifo /go /done; sh -c '{child}' &")).await?;
        assert_eq!(sh(&container, "echo > /go; timeout 30 cat /done").await?, "0");
        Ok(())
    });
}

#[test]
fn removal_leaves_no_process_and_no_file() {
    native(async || {
        let (mark, network) = (unique("mark"), Network::new());
        let container = idle().with_network(&network).start().await?;
        sh(&container, &format!("setsid sh -c 'sleep 600; :' {mark} & mkdir -m 0 /locked")).await?;
        let name = container.name().to_owned();
        assert!(has_files(&name) && !processes_with(network.name()).is_empty());
        container.stop().await?;
        network.close().await?;
        assert!(!has_files(&name) && processes_with(&mark).is_empty());
        wait_until_none_has(&name);
        wait_until_none_has(network.name());
        Ok(())
    });
}

#[test]
fn thousands_of_files_that_have_reached_the_disk_go_in_time() {
    native(async || {
        let container = idle().start().await?;
        let name = container.name().to_owned();
        let directory = stored("containers").into_iter().find(|it| it.ends_with(&name)).unwrap();
        for number in 0..6000 {
            // Unlike a write, this gives it blocks at once. Some disks are slow to take those back.
            let file = File::create(directory.join(format!("file-{number}")))?;
            rustix::fs::fallocate(file, FallocateFlags::empty(), 0, 8192)?;
        }
        let began = Instant::now();
        container.stop().await?;
        assert!(began.elapsed() < CLEANUP && !has_files(&name), "{:?}", began.elapsed());
        Ok(())
    });
}

#[test]
fn a_container_dies_with_its_supervisor_even_after_a_change_of_user() {
    native(async || {
        let mark = unique("mark");
        let mut builder = (Container::builder(BUSYBOX).with_user("65534"))
            .with_command(["sh", "-c", "echo ready; sleep 600; :", &mark])
            .waiting_for(Wait::for_log_message("ready"));
        if rightsize::capabilities().await?.memory_limit {
            builder = builder.with_memory_limit_mb(64);
        }
        let container = builder.start().await?;
        let directory = stored("containers").into_iter().find(|it| it.ends_with(container.name()));
        let cgroup = fs::read_link(directory.unwrap().join("cgroup"));
        assert!(!processes_with(&mark).is_empty());

        run(["sh", "-c", &format!("kill -KILL {}", supervisor_of(&container))])?;
        wait_until_none_has(&mark);
        let state = connect().await?.state(container.name()).await?;
        assert!(matches!(state, Some(State::Exited(exit)) if exit.code == 137));
        assert_eq!(container.logs().await?, "ready\n");
        container.stop().await?;
        assert!(!has_files(container.name()) && !cgroup.is_ok_and(|path| path.exists()));
        Ok(())
    });
}

#[test]
fn restarts_and_commands_leak_nothing_in_the_supervisor() {
    native(async || {
        let container = idle().with_exposed_udp_port(7).with_access_to_host(9).start().await?;
        let supervisor = supervisor_of(&container);
        let held = || {
            ["fd", "task"]
                .map(|it| fs::read_dir(format!("/proc/{supervisor}/{it}")).unwrap().count())
        };
        let before = held();
        for _ in 0..20 {
            container.restart().await?;
            sh(&container, "true").await?;
        }
        eventually(Duration::from_secs(30), || match held() {
            [files, threads] if files <= before[0] && threads <= before[1] => Ok(()),
            now => Err(format!("from {before:?} to {now:?}")),
        });
        Ok(())
    });
}

#[test]
fn deleting_the_cache_ends_containers_and_networks() {
    crate::native::support::isolated(async |_| {
        if crate::native::support::has_busybox().await? {
            let network = rightsize::Network::new();
            let container = idle().with_network(&network).start().await?;
            for kind in ["containers", "networks"] {
                // An ordinary user may not be able to delete the rest.
                let directory = crate::native::support::stored(kind).pop().unwrap();
                std::fs::remove_file(directory.join("socket"))?;
            }
            wait_until_none_has(container.name());
            wait_until_none_has(network.name());
        }
        Ok(())
    });
}
