use std::fs;

use anyhow::Result;
use rightsize::{Container, Error, Signal, Wait};
use rustix::process::{self, Pid};

use super::support::{Wrapper, microsandbox, msb_home};
use crate::support::{idle, sh, shell};

/// Kills the process that this test has had started for its container, known by its arguments.
fn kill(marks: &[&str], container: &Container) -> Result<()> {
    let is_it = |entry: &fs::DirEntry| {
        let line = fs::read_to_string(entry.path().join("cmdline")).unwrap_or_default();
        let words: Vec<_> = line.split('\0').collect();
        marks.iter().all(|it| words.contains(it)) && words.contains(&container.name())
    };
    let entry = fs::read_dir("/proc")?.flatten().find(is_it).expect("the process runs");
    let id = Pid::from_raw(entry.file_name().to_string_lossy().parse()?).unwrap();
    Ok(process::kill_process(id, process::Signal::KILL)?)
}

#[test]
fn a_start_and_a_removal_take_one_call_of_msb_each_and_the_rest_none() {
    Wrapper::around(async |msb| {
        let container = shell("echo ready; exec httpd -f").with_exposed_port(80).start().await?;
        assert_eq!(msb.calls(), ["--version", "create"]);
        container.copy_content_to("copied", "/file").await?;
        assert_eq!(sh(&container, "cat /file").await?, "copied");
        container.restart().await?;
        assert_eq!(container.logs().await?, "ready\nready\n");
        container.stop().await?;
        assert_eq!(msb.calls(), ["rm"]);
        assert!(!msb_home().join("sandboxes").join(container.name()).exists());
        Ok(())
    });
}

#[test]
fn an_exit_has_its_true_code_and_ends_what_the_workload_left_behind() {
    microsandbox(async || {
        // Each start does what the one before has been told. `sleep` holds the output open.
        let script = "ls /scratch; sleep 6000 & echo ready; until [ -e /scratch/go ]; do sleep 0.2; done; . /scratch/go";
        let container =
            shell(script).with_tmpfs("/scratch").waiting_for(Wait::for_log_message("ready"));
        let container = container.start().await?;
        assert_eq!(container.exec(["sh", "-c", "kill -ABRT $$"]).await?.exit_code(), 134);
        for (ending, code) in [("exit 255", 255), ("kill -SEGV $$", 139), ("kill -KILL $$", 137)] {
            container.copy_content_to(ending, "/scratch/next").await?;
            // The exit may well end the command too.
            let _ = container.exec(["mv", "/scratch/next", "/scratch/go"]).await;
            assert_eq!(container.wait_for_exit().await?, code, "{ending}");
            container.resume().await?;
        }
        assert!(sh(&container, "ps").await?.matches("  sleep 6000").count() <= 1);
        container.signal(Signal::Terminate).await?;
        assert_eq!(container.wait_for_exit().await?, 143);
        assert_eq!(container.logs().await?, "ready\n".repeat(4));
        Ok(())
    });
}

#[test]
fn a_pause_costs_a_workload_neither_output_nor_a_signal() {
    microsandbox(async || {
        let counter = shell("trap 'exit 7' HUP; while echo $((n += 1)); do :; done");
        let container = counter.waiting_for(Wait::for_log_message("100")).start().await?;
        container.checkpoint().await?;
        container.pause().await?;
        container.signal(Signal::Hangup).await?;
        container.unpause().await?;
        assert_eq!(container.wait_for_exit().await?, 7);
        let numbers: Vec<u64> = container.logs().await?.lines().flat_map(str::parse).collect();
        assert!(numbers.len() >= 100 && numbers.windows(2).all(|pair| pair[0] + 1 == pair[1]));
        Ok(())
    });
}

#[test]
fn running_out_of_memory_is_named() {
    microsandbox(async || {
        let glutton =
            shell("exec dd if=/dev/zero of=/dev/null bs=64M count=1").with_memory_limit_mb(16);
        let error = glutton.with_exposed_port(80).start().await.unwrap_err().to_string();
        assert!(error.contains("137") && error.contains("out of memory"), "{error}");
        Ok(())
    });
}

#[test]
fn no_call_boots_a_machine_that_has_died() {
    Wrapper::around(async |msb| {
        let container = idle().start().await?;
        msb.calls();
        kill(&["machine"], &container)?;
        assert_eq!(container.wait_for_exit().await?, 137);
        assert!(matches!(container.exec(["true"]).await, Err(Error::NotRunning { .. })));
        assert!(matches!(container.copy_content_to("", "/a").await, Err(Error::NotRunning { .. })));
        container.stop().await?;
        assert_eq!(msb.calls(), ["rm"]);
        Ok(())
    });
}

#[test]
fn a_container_whose_supervisor_is_killed_has_exited_and_is_still_removed() {
    microsandbox(async || {
        let container = shell("echo said; sleep 6000").waiting_for(Wait::for_log_message("said"));
        let container = container.start().await?;
        kill(&["rightsize-microsandbox"], &container)?;
        assert_eq!(container.wait_for_exit().await?, 137);
        assert_eq!(container.logs().await?, "said\n");
        container.stop().await?;
        let left = ["sandboxes", "rightsize/containers"]
            .map(|it| msb_home().join(it).join(container.name()));
        assert!(!left.iter().any(|it| it.exists()));
        Ok(())
    });
}
