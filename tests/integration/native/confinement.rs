use std::fs;

use super::support::{connect, isolated_under, native};
use crate::support::{has_program, idle, not_applicable, sh, unique};

#[test]
fn root_has_dockers_capabilities_without_mknod() {
    native(async || {
        const DOCKERS: u64 = 0xa804_25fb;
        const MKNOD: u64 = 1 << 27;
        let container = idle().start().await?;
        let sets = sh(&container, "grep -h ^Cap /proc/[0-9]*/status 2>/dev/null || true").await?;
        let held = sets.lines().map(|line| u64::from_str_radix(&line[8..], 16).unwrap());
        assert_eq!(held.fold(0, |all, set| all | set), DOCKERS & !MKNOD);
        for forbidden in ["mount -t tmpfs none /tmp", "hostname other", "mknod /tmp/null c 1 3"] {
            assert!(sh(&container, forbidden).await.is_err(), "{forbidden}");
        }
        Ok(())
    });
}

#[test]
fn the_machines_files_processes_and_environment_are_out_of_sight() {
    native(async || {
        let file = tempfile::NamedTempFile::new()?;
        let (path, container) = (file.path().display(), idle().start().await?);
        for root in ["", "/..", "/proc/1/root", "/proc/1/cwd", "/proc/self/cwd/.."] {
            sh(&container, &format!("test -d {root}/bin; test ! -e {root}{path}")).await?;
        }
        assert_eq!(sh(&container, "echo /proc/[0-9]* | wc -w").await?.parse::<u32>()? / 10, 0);
        assert_eq!(
            sh(&container, "cd /proc/1/fd; echo *; cd /proc/2/fd; echo *").await?,
            "0 1 2\n0 1 2"
        );
        assert!(!sh(&container, "cat /proc/1/environ; env").await?.contains("RIGHTSIZE_BACKEND"));
        Ok(())
    });
}

#[test]
fn the_kernels_file_systems_are_there_and_read_only_where_they_should_be() {
    native(async || {
        let container = idle().with_user("65534").start().await?;
        let devices = "for it in null zero full random urandom tty ptmx; do test -c /dev/$it; done
            echo > /dev/null; echo > /dev/shm/file; head -c 4 /dev/urandom | wc -c > /dev/stdout";
        assert_eq!(sh(&container, devices).await?, "4");
        let mounts = sh(&container, "cat /proc/mounts").await?;
        assert!(mounts.contains(" /proc/sys proc ro,") && mounts.contains(" /sys sysfs ro,"));
        assert_eq!(sh(&container, "ls /sys/firmware; cat /sys/class/net/eth0/mtu").await?, "1500");
        Ok(())
    });
}

#[test]
fn the_machine_sees_no_mount_and_no_interface() {
    native(async || {
        let network = rightsize::Network::new();
        let container =
            idle().with_network(&network).with_tmpfs(unique("/scratch")).start().await?;
        assert!(!fs::read_to_string("/proc/self/mountinfo")?.contains(container.name()));
        assert!(!fs::read_to_string("/proc/net/fib_trie")?.contains(" 10.213."));
        Ok(())
    });
}

#[test]
fn a_memory_limit_is_shown_to_the_guest_or_refused() {
    native(async || {
        let started = idle().with_memory_limit_mb(64).start().await;
        if !rightsize::capabilities().await?.memory_limit {
            assert!(matches!(started, Err(rightsize::Error::Unsupported { .. })));
            not_applicable("the backend lacks `memory_limit`, so only its refusal is checked");
            return Ok(());
        }
        let limit = "cd /sys/fs/cgroup; cat memory.max || cat memory/memory.limit_in_bytes";
        assert_eq!(sh(&started?, limit).await?, (64 << 20).to_string());
        Ok(())
    });
}

#[test]
fn forbidden_user_namespaces_are_named_with_their_remedy() {
    if !has_program("unshare") {
        return;
    }
    // The limit is that of a namespace of the test's own.
    let forbid = r#"echo 0 > /proc/sys/user/max_user_namespaces && exec "$0" "$@""#;
    isolated_under(&["unshare", "--map-root-user", "sh", "-c", forbid], async |_| {
        let failure = connect().await.err().unwrap();
        assert!(failure.message.starts_with("cannot make a user namespace"), "{failure}");
        assert!(failure.hint.unwrap().contains("sudo sysctl "));
        Ok(())
    });
}
