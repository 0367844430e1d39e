//! Machines that are set up otherwise than ours. Each test makes its own, in a mount namespace.

use anyhow::Result;

use super::support::{connect, has_busybox, isolated_under, run};
use crate::support::{assert_mentions, has_program, idle, not_applicable, sh};

/// Runs a test as root of a machine that `script` has prepared, or else through `wrapper`.
fn on_a_machine(script: &str, wrapper: &[&str], test: impl AsyncFnOnce() -> Result<()>) {
    if run(["id", "-u"]).unwrap().trim() != "0" {
        return not_applicable("only root can prepare the machine");
    }
    let script = format!("{script}; exec \"$@\"");
    if has_program("unshare") {
        let wrapper = [&["unshare", "--mount", "sh", "-ec", &script, "sh"], wrapper].concat();
        isolated_under(&wrapper, async |_| test().await);
    }
}

#[test]
fn a_user_namespace_starts_whatever_the_machines_access_times_are() {
    let as_wsl =
        "mount -o remount,bind,noatime /proc; mount -o remount,bind,strictatime,nodiratime /sys";
    on_a_machine(as_wsl, &["unshare", "--map-root-user"], async || {
        if has_busybox().await? {
            let mounts = sh(&idle().start().await?, "grep ' /proc ' /proc/mounts").await?;
            assert_mentions(mounts, ["noatime"]);
        }
        Ok(())
    });
}

#[test]
fn a_cache_that_cannot_hold_an_overlay_makes_the_backend_unusable() {
    let script = r#"cd "$NATIVE_TEST_SCRATCH"; mkdir lower upper work "$RIGHTSIZE_CACHE_DIR"
        mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work none "$RIGHTSIZE_CACHE_DIR""#;
    on_a_machine(script, &[], async || {
        assert_mentions(connect().await.err().unwrap(), ["cannot mount", "`RIGHTSIZE_CACHE_DIR`"]);
        Ok(())
    });
}

/// AppArmor goes by the path that the kernel has for a program, which `exe` shows.
#[test]
fn a_program_runs_under_another_path_than_the_machine_has_a_profile_for() {
    let script = r#"cd "$NATIVE_TEST_SCRATCH"; mkdir -p etc/apparmor.d; touch etc/apparmor.d/bin.readlink
        mount -t overlay -o lowerdir=etc:/etc none /etc; mount -t tmpfs none /sys/module
        mkdir -p /sys/module/apparmor/parameters; echo Y >/sys/module/apparmor/parameters/enabled"#;
    on_a_machine(script, &[], async || {
        if has_busybox().await? {
            let container = idle().start().await?;
            container.restart().await?;
            let output = container.exec(["/bin/readlink", "/proc/self/exe"]).await?;
            assert_eq!(output.check()?, "/bin/.readlink\n");
        }
        Ok(())
    });
}
