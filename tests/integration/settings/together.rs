//! The settings that can share a container, which a boot in the emulator makes worth while.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Result, bail};
use rightsize::{Container, ContainerBuilder, Files, Network, Volume, Wait};
use tempfile::TempDir;

use self::Effect::{Engine, Guest, Host};
use super::refuses;
use crate::support::{BUSYBOX, free_port, sh, shell};

/// What the rows need of this machine.
pub(super) struct World {
    folder: TempDir,
    network: Network,
    volume: Volume,
    /// It greets each client.
    server: u16,
    free_port: u16,
}

pub(super) enum Effect {
    /// What a script prints in the container.
    Guest(&'static str, &'static str),
    /// What a field of `docker inspect` holds.
    Engine(&'static str, &'static str),
    Host(fn(&Container, &World) -> Result<bool>),
}

type Row = (&'static str, fn(ContainerBuilder, &World) -> ContainerBuilder, Effect);

const WORKLOAD: &str =
    "echo $0 >/tmp/word; pwd >/tmp/directory; readlink /proc/self/fd/0 >/tmp/stdin
    httpd -p 80 -h /www; httpd -p 81 -h /www; (sleep 1; touch /tmp/late) & exec sleep 6000";

pub(super) const CAN_MOUNT: &str =
    "echo $((0x$(awk '/CapEff/ {print $2}' /proc/1/status) >> 21 & 1))";

pub(super) const ROWS: &[Row] = &[
    ("with_image", |it, _| it.with_image(BUSYBOX), Guest("cat /www/index.html", "hello")),
    (
        "with_entrypoint",
        |it, _| it.with_entrypoint(["sh", "-c", WORKLOAD]),
        Guest("ls /tmp/word", "/tmp/word"),
    ),
    ("with_command", |it, _| it.with_command(["a b"]), Guest("cat /tmp/word", "a b")),
    ("with_workdir", |it, _| it.with_workdir("/here"), Guest("cat /tmp/directory", "/here")),
    ("with_env", |it, _| it.with_env("A", "1").with_env("B", "2"), Guest("echo $A", "1")),
    ("without_env", |it, _| it.without_env("B"), Guest("echo ${B-unset}", "unset")),
    (
        "with_defaults",
        |it, _| {
            it.with_defaults(shell("").with_env("A", "0").with_env("B", "0").with_env("F", "6"))
        },
        Guest("echo $A ${B-unset} $F", "1 unset 6"),
    ),
    ("with_default_password", |it, _| it.with_default_password("C", "3"), Guest("echo $C", "3")),
    (
        "with_adjustment",
        |it, _| it.with_adjustment(|it| Ok(it.with_env("D", "4"))),
        Guest("echo $D", "4"),
    ),
    (
        "with_image_adjustment",
        |it, _| it.with_image_adjustment(|it| Ok(it.with_env("E", "5"))),
        Guest("echo $E", "5"),
    ),
    (
        "with_exposed_port",
        |it, _| it.with_exposed_port(80),
        Host(|it, _| serves(it, it.mapped_port(80)?)),
    ),
    (
        "with_fixed_port",
        |it, world| it.with_fixed_port(world.free_port, 81),
        Host(|it, world| serves(it, world.free_port)),
    ),
    (
        "with_exposed_udp_port",
        |it, _| it.with_exposed_udp_port(53),
        Host(|it, _| Ok(UdpSocket::bind((it.host(), it.mapped_udp_port(53)?)).is_err())),
    ),
    (
        "with_fixed_udp_port",
        |it, world| it.with_fixed_udp_port(world.free_port, 54),
        Host(|it, world| Ok(UdpSocket::bind((it.host(), world.free_port)).is_err())),
    ),
    (
        "with_mapped_ports",
        |it, _| {
            it.with_mapped_ports(|it, ports| it.with_env("PORT", format!("{:?}", ports.tcp(80))))
        },
        Host(|it, _| Ok(it.env("PORT") == Some(&format!("Some({})", it.mapped_port(80)?)))),
    ),
    (
        "with_network",
        |it, world| it.with_network(&world.network),
        Host(|it, world| fetches(world, &it.internal_addr(80)?)),
    ),
    (
        "with_network_alias",
        |it, _| it.with_network_alias("web"),
        Host(|_, world| fetches(world, "web")),
    ),
    (
        "with_extra_network",
        |it, world| it.with_extra_network(&world.network, ["also"]),
        Host(|_, world| fetches(world, "also")),
    ),
    (
        "with_access_to_host",
        |it, world| {
            it.with_access_to_host(world.server).with_env("SERVER", world.server.to_string())
        },
        Guest("wget -qO- host.rightsize.internal:$SERVER", "greetings"),
    ),
    (
        "with_copy_file",
        |it, world| it.with_copy_file(world.folder.path().join("file"), "/copies/file"),
        Guest("cat /copies/file", "from the host"),
    ),
    (
        "with_copy_content",
        |it, _| it.with_copy_content("text", "/copies/text"),
        Guest("cat /copies/text", "text"),
    ),
    (
        "with_copy",
        |it, _| it.with_copy(Files::from_bytes("").with_mode(0o640), "/copies/mode"),
        Guest("stat -Lc %a /copies/mode", "640"),
    ),
    (
        "with_mount",
        |it, world| it.with_mount(&world.folder, "/mounted"),
        Guest("cat /mounted/file", "from the host"),
    ),
    (
        "with_read_only_mount",
        |it, world| it.with_read_only_mount(&world.folder, "/seen"),
        Guest("touch /seen/file || cat /seen/file", "from the host"),
    ),
    (
        "with_shared_volume",
        |it, world| it.with_shared_volume(&world.volume, "/shared"),
        Guest("echo written >/shared/note; ls /shared", "note"),
    ),
    (
        "with_read_only_volume",
        |it, world| it.with_read_only_volume(&world.volume, "/view"),
        Guest("touch /view/note || cat /view/note", "written"),
    ),
    (
        "with_anonymous_volume",
        |it, _| it.with_anonymous_volume("/own"),
        Guest("ls -d /own", "/own"),
    ),
    ("with_tmpfs", |it, _| it.with_tmpfs("/memory"), Guest("stat -fc %T /memory", "tmpfs")),
    (
        "with_tmpfs_mb",
        |it, _| it.with_tmpfs_mb("/small", 2),
        Guest("head -c 3000000 /dev/zero >/small/file || echo full", "full"),
    ),
    (
        "waiting_for",
        |it, _| it.waiting_for(Wait::for_command(["test", "-e", "/tmp/late"])),
        Guest("ls /tmp/late", "/tmp/late"),
    ),
    (
        "seed",
        |it, _| it.seed(async |it| Ok(it.copy_content_to("sown", "/tmp/seed").await?)),
        Guest("cat /tmp/seed", "sown"),
    ),
    (
        "require_isolation",
        |it, _| it.require_isolation(),
        Host(|it, _| {
            let boot = "/proc/sys/kernel/random/boot_id";
            Ok(rightsize::block_on(sh(it, &format!("cat {boot}")))?
                != fs::read_to_string(boot)?.trim())
        }),
    ),
    ("with_label", |it, _| it.with_label("team", "a 'b'"), Engine(".Config.Labels.team", "a 'b'")),
    (
        "with_host_user_namespace",
        |it, _| it.with_host_user_namespace(),
        // Podman reports its default as nothing.
        Engine(r#"or .HostConfig.UsernsMode (and (eq .HostConfig.Runtime "oci") "host")"#, "host"),
    ),
    ("with_hostname", |it, _| it.with_hostname("a").with_hostname("box"), Guest("hostname", "box")),
    (
        "with_hosts_entry",
        |it, _| it.with_hosts_entry("db", [192, 0, 2, 1]).with_hosts_entry("db", [192, 0, 2, 7]),
        Guest("awk '$2 == \"db\" {print $1}' /etc/hosts", "192.0.2.7"),
    ),
    (
        "with_ulimit",
        |it, _| {
            it.with_ulimit("nproc", 4000, 4000)
                .with_ulimit("nofile", 1, 2)
                .with_ulimit("NOFILE", 300, 400)
        },
        Guest("awk '/open files/ {print $4, $5}' /proc/1/limits", "300 400"),
    ),
    ("with_shm_size_mb", |it, _| it.with_shm_size_mb(3), Guest("stat -fc %b /dev/shm", "768")),
    ("with_cap_add", |it, _| it.with_cap_add("sys_admin"), Guest(CAN_MOUNT, "1")),
    (
        "with_cap_drop",
        |it, _| it.with_cap_drop("chown"),
        Guest("chown 1 /tmp || echo refused", "refused"),
    ),
    (
        "with_security_opt",
        |it, _| it.with_security_opt("no-new-privileges"),
        Guest("awk '/NoNewPrivs/ {print $2}' /proc/1/status", "1"),
    ),
    (
        "with_host_cgroup_namespace",
        |it, _| it.with_host_cgroup_namespace(false),
        Guest("cut -d: -f3 /proc/1/cgroup | sort -u", "/"),
    ),
    (
        "with_host_gateway",
        |it, _| it.with_host_gateway("engine"),
        Guest("grep -cw engine /etc/hosts", "1"),
    ),
    (
        "with_sysctl",
        |it, _| it.with_sysctl("net.core.somaxconn", "777"),
        Guest("cat /proc/sys/net/core/somaxconn", "777"),
    ),
    ("with_open_stdin", |it, _| it.with_open_stdin(), Guest("cut -c-4 /tmp/stdin", "pipe")),
];

fn serves(container: &Container, port: u16) -> Result<bool> {
    let (mut stream, mut page) = (TcpStream::connect((container.host(), port))?, String::new());
    stream.set_read_timeout(Some(Duration::from_secs(60)))?;
    stream.write_all(b"GET / HTTP/1.0\r\n\r\n")?;
    stream.read_to_string(&mut page)?;
    Ok(page.ends_with("hello\n"))
}

fn fetches(world: &World, address: &str) -> Result<bool> {
    let member = shell("wget -qO- $PEER");
    let member =
        member.with_env("PEER", address).with_network(&world.network).waiting_for(Wait::for_exit());
    Ok(rightsize::block_on(async { member.start().await?.logs().await })?.contains("hello"))
}

impl World {
    fn new() -> Result<Self> {
        let folder = TempDir::new()?;
        fs::write(folder.path().join("file"), "from the host")?;
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let server = listener.local_addr()?.port();
        thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let _ = client.read(&mut [0; 1024]);
                let _ = client.write_all(b"HTTP/1.0 200 OK\r\n\r\ngreetings");
            }
        });
        Ok(Self {
            folder,
            network: Network::new(),
            volume: Volume::empty(),
            server,
            free_port: free_port(9_000..10_000),
        })
    }
}

#[test]
fn each_is_observed_or_refused_by_name() -> Result<()> {
    let (world, mut rows) = (World::new()?, ROWS.iter().collect::<Vec<_>>());
    let container = loop {
        let builder =
            rows.iter().fold(Container::builder("replaced"), |it, (_, set, _)| set(it, &world));
        let error = match rightsize::block_on(builder.start()) {
            Ok(container) => break container,
            Err(error) => error,
        };
        let Some(refused) = rows.iter().position(|(method, ..)| refuses(&error, method)) else {
            bail!("no setting is named in: {error}");
        };
        rows.remove(refused);
    };
    for (method, _, effect) in rows {
        match effect {
            Guest(script, expected) => {
                assert_eq!(rightsize::block_on(sh(&container, script))?, *expected, "{method}");
            }
            Engine(field, expected) => {
                let inspect =
                    ["inspect", "--format", &format!("{{{{{field}}}}}"), container.name()];
                let output = Command::new("docker").args(inspect).output()?;
                assert_eq!(String::from_utf8(output.stdout)?.trim(), *expected, "{method}");
            }
            Host(is_observed) => assert!(is_observed(&container, &world)?, "{method}"),
        }
    }
    Ok(())
}
