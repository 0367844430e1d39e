//! The options beyond the contract: each works, or is refused by name.

use std::net::{TcpListener, TcpStream};
use std::process::Command;

use anyhow::Result;
use rightsize::{Container, ContainerBuilder, Error, Wait};

use crate::support::{BUSYBOX, backend, idle, is_podman, not_applicable, sh, unique};

type Setting = fn(ContainerBuilder) -> ContainerBuilder;

/// Starts it, or gives `None` where `method` is rightly refused.
async fn start(method: &str, builder: ContainerBuilder) -> Result<Option<Container>> {
    if rightsize::capabilities().await?.engine_options {
        return Ok(Some(builder.start().await?));
    }
    let error = builder.start().await.unwrap_err();
    assert!(matches!(error, Error::Unsupported { .. }), "{error}");
    assert!(error.to_string().contains(&format!("`{method}`")), "{error}");
    not_applicable("the backend lacks `engine_options`, so only its refusal is checked");
    Ok(None)
}

const CAN_MOUNT: &str = "echo $((0x$(awk '/CapEff/ {print $2}' /proc/1/status) >> 21 & 1))";

#[rightsize::test]
async fn a_privileged_container_may_mount_and_write_to_sys() -> Result<()> {
    assert_ne!(idle().with_privileged().reuse_hash()?, idle().reuse_hash()?);
    if backend() == "docker" && !is_podman() && !engine_can_give_privileges()? {
        // The Podman pass checks it then, since Podman gives the capabilities that the machine has.
        not_applicable("this engine refuses `docker run --privileged` too");
        return Ok(());
    }
    if let Some(guest) = start("with_privileged", idle().with_privileged()).await? {
        assert_eq!(sh(&guest, CAN_MOUNT).await?, "1");
        assert_eq!(
            sh(&guest, "awk '$2 == \"/sys\" {print $4}' /proc/mounts | cut -c-2").await?,
            "rw"
        );
        assert_eq!(sh(&idle().start().await?, CAN_MOUNT).await?, "0");
    }
    Ok(())
}

/// An older Docker asks its runtime for every capability, even for one that the machine lacks.
fn engine_can_give_privileges() -> Result<bool> {
    let run =
        Command::new("docker").args(["run", "--rm", "--privileged", BUSYBOX, "true"]).output()?;
    Ok(!String::from_utf8_lossy(&run.stderr).contains("unable to apply caps"))
}

#[rightsize::test]
async fn the_guest_sees_each_option() -> Result<()> {
    let cases: [(&str, Setting, &str, &str); 10] = [
        ("with_hostname", |it| it.with_hostname("a").with_hostname("box"), "hostname", "box"),
        (
            "with_hosts_entry",
            |it| it.with_hosts_entry("db", [192, 0, 2, 1]).with_hosts_entry("db", [192, 0, 2, 7]),
            "awk '$2 == \"db\" {print $1}' /etc/hosts",
            "192.0.2.7",
        ),
        (
            "with_ulimit",
            |it| it.with_ulimit("nofile", 1, 2).with_ulimit("NOFILE", 300, 400),
            "awk '/open files/ {print $4, $5}' /proc/1/limits",
            "300 400",
        ),
        ("with_shm_size_mb", |it| it.with_shm_size_mb(3), "stat -fc %b /dev/shm", "768"),
        ("with_cap_add", |it| it.with_cap_add("sys_admin"), CAN_MOUNT, "1"),
        ("with_cap_drop", |it| it.with_cap_drop("all"), "chown 1 /tmp || echo refused", "refused"),
        (
            "with_security_opt",
            |it| it.with_security_opt("no-new-privileges"),
            "awk '/NoNewPrivs/ {print $2}' /proc/1/status",
            "1",
        ),
        (
            "with_read_only_root",
            |it| it.with_read_only_root(),
            "touch /a || echo refused",
            "refused",
        ),
        (
            "with_host_cgroup_namespace",
            |it| it.with_host_cgroup_namespace(false),
            "cut -d: -f3 /proc/1/cgroup | sort -u",
            "/",
        ),
        ("with_open_stdin", |it| it.with_open_stdin(), "readlink /proc/1/fd/0 | cut -c-4", "pipe"),
    ];
    for (method, set, script, expected) in cases {
        if let Some(container) = start(method, set(idle())).await? {
            assert_eq!(
                container.exec(["sh", "-c", script]).await?.stdout().trim(),
                expected,
                "{method}"
            );
        }
        assert_ne!(set(idle()).reuse_hash()?, idle().reuse_hash()?, "{method}");
    }
    Ok(())
}

#[rightsize::test]
async fn the_engine_records_the_options_that_a_guest_cannot_see() -> Result<()> {
    let cases: [(&str, Setting, &str, &str); 2] = [
        ("with_label", |it| it.with_label("team", "a 'b'"), ".Config.Labels.team", "a 'b'"),
        (
            "with_host_user_namespace",
            |it| it.with_host_user_namespace(),
            ".HostConfig.UsernsMode",
            "host",
        ),
    ];
    for (method, set, field, expected) in cases {
        let Some(container) = start(method, set(idle())).await? else { continue };
        let inspect = ["inspect", "--format", &format!("{{{{{field}}}}}"), container.name()];
        let output = Command::new("docker").args(inspect).output()?;
        assert_eq!(String::from_utf8(output.stdout)?.trim(), expected);
    }
    Ok(())
}

#[rightsize::test]
async fn a_named_volume_outlasts_its_containers() -> Result<()> {
    let name = unique("volume");
    let count = ["sh", "-c", "echo >>/data/starts; wc -l </data/starts"];
    let builder =
        idle().with_volume(&name, "/data").with_command(count).waiting_for(Wait::for_exit());
    let mut counts = String::new();
    for _ in 0..2 {
        let Some(container) = start("with_volume", builder.clone()).await? else { return Ok(()) };
        counts += &container.logs().await?;
    }
    let removal = Command::new("docker").args(["volume", "rm", &name]).output()?;
    assert_eq!((&*counts, removal.status.success()), ("1\n2\n", true));
    Ok(())
}

#[rightsize::test]
async fn a_value_that_makes_no_sense_is_refused_on_every_backend() {
    let cases: [(Setting, &str); 5] = [
        (|it| it.with_label("dev.rightsize.run_id", "x"), "cannot be the key of a label"),
        (|it| it.with_hosts_entry("a:b", [127, 0, 0, 1]), "`a:b` is not a host name"),
        (|it| it.with_shm_size_mb(1 << 40), "not bytes"),
        (|it| it.with_ulimit("nofile", -1, 9), "above its hard one"),
        (|it| it.with_fixed_port(0, 80), "0 is not a port"),
    ];
    for (set, complaint) in cases {
        let error = set(idle()).start().await.unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
}

#[rightsize::test]
async fn a_fixed_port_is_used_or_named_as_taken() -> Result<()> {
    // Below the ports that rightsize and the kernel hand out, so that nobody else takes it.
    let holder = (10_000..20_000).find_map(|port| TcpListener::bind(("127.0.0.1", port)).ok());
    let port = holder.as_ref().unwrap().local_addr()?.port();
    let server = idle().with_command(["httpd", "-f"]).with_fixed_port(port, 80);
    let error = server.clone().start().await.unwrap_err().to_string();
    assert!(error.contains(&format!("host port {port} is taken")), "{error}");

    drop(holder);
    let server = server.start().await?;
    assert_eq!(server.mapped_port(80)?, port);
    TcpStream::connect((server.host(), port))?;
    Ok(())
}

#[rightsize::test]
async fn a_variable_can_be_taken_back() -> Result<()> {
    let builder = idle().with_env("A", "1").with_env("B", "2").without_env("A");
    let builder = builder.with_command(["sh", "-c", "echo ${A-unset} $B"]);
    assert_eq!(builder.waiting_for(Wait::for_exit()).start().await?.logs().await?, "unset 2\n");
    Ok(())
}
