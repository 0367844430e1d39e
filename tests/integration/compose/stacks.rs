//! What a stack has, and that stacks do not meet.

use std::net::TcpStream;
use std::process::Command;

use anyhow::Result;
use rightsize::capabilities;

use super::{Project, started};
use crate::support::{assert_mentions, backend, free_port, idle, not_applicable, sh};

#[tokio::test]
async fn a_service_has_its_settings_and_all_its_names() -> Result<()> {
    let project = Project::new(
        r#"
services:
  web:
    <<: *web
    container_name: site
    hostname: box
    ports: ["80:80"]
    networks: { default: { aliases: [www] } }
  client:
    <<: *idle
    user: "7:8"
    working_dir: /here
    env_file: client.env
    environment: { GREETING: "${WORD}", OWN: wins }
    links: ["web:linked"]
"#,
    );
    let project = project.with(".env", "WORD=unused").with("client.env", "OWN=loses\nEXTRA=1");
    let stack = project.builder().with_variable("WORD", "a $b").start().await?;
    let client = stack.service("client")?;
    let settings = sh(client, "echo $(id -u):$(id -g) $PWD $GREETING $OWN $EXTRA").await?;
    assert_eq!(settings, "7:8 /here a $b wins 1");
    let pages = sh(client, "for name in web site box www linked; do wget -qO- $name; done").await?;
    assert_eq!(pages.lines().collect::<Vec<_>>(), ["hello"; 5]);
    TcpStream::connect(stack.service("web")?.mapped_addr(80)?)?;
    assert_mentions(stack.service("db").unwrap_err(), ["`db`", "`client`, `web`"]);
    Ok(())
}

#[tokio::test]
async fn two_stacks_of_one_file_share_nothing_and_leave_nothing() -> Result<()> {
    let project = Project::new(
        r#"
services:
  web: { <<: *web, container_name: site, ports: ["8080:80"], volumes: ["pages:/www"] }
  writer: { <<: *idle, volumes: ["pages:/www"] }
volumes:
  pages: { name: compose-test-pages }
"#,
    );
    let (one, other) = tokio::try_join!(project.builder().start(), project.builder().start())?;
    sh(one.service("writer")?, "echo changed >/www/index.html").await?;
    for (stack, page) in [(&one, "changed"), (&other, "hello")] {
        assert_eq!(sh(stack.service("writer")?, "wget -qO- site").await?, page);
    }
    let visitor = idle().with_network(other.network()).start().await?;
    assert_eq!(sh(&visitor, "wget -qO- web").await?, "hello");

    let names = [one.service("web")?.name(), one.service("writer")?.name(), one.network().name()]
        .map(str::to_owned);
    drop(one);
    for (kind, names) in [("containers", &names[..2]), ("networks", &names[2..])] {
        let left =
            Command::new(env!("CARGO_BIN_EXE_ask-backend")).arg(kind).args(names).output()?;
        assert_eq!((left.status.success(), &*String::from_utf8(left.stdout)?), (true, ""));
    }
    Ok(())
}

#[tokio::test]
async fn a_service_reaches_only_those_on_its_networks() -> Result<()> {
    let project = Project::new(
        "
services:
  proxy: { <<: *web, networks: [front] }
  app: { <<: *web, networks: [front, back] }
  db: { <<: *web, networks: [back] }
networks: { front: , back: }
",
    );
    let stack = project.builder().start().await?;
    for (service, expected) in [("proxy", "proxy app"), ("app", "proxy app db"), ("db", "app db")] {
        let fetches = ["proxy", "app", "db"].map(|name| {
            let limit = if expected.contains(name) { "" } else { "timeout 2" };
            format!("{limit} wget -qO- {name} >&2 && echo {name};")
        });
        let reached = format!("({}) | xargs", fetches.concat());
        assert_eq!(sh(stack.service(service)?, &reached).await?, expected);
    }
    Ok(())
}

#[tokio::test]
async fn the_builder_chooses_and_changes_services() -> Result<()> {
    let project = Project::new(
        r#"
services:
  app: { build: ./missing, command: sleep 6000, depends_on: [db], environment: { A: file, B: file, C: file } }
  db: *idle
  tool: { <<: *idle, profiles: [tools] }
  refused: { <<: *idle, network_mode: host, profiles: [other] }
"#,
    );
    let project = project.with("tests.yaml", "services: { app: { environment: { C: later } } }");
    let own = "own".to_owned();
    let builder = (project.builder().with_file(project.path().join("tests.yaml")))
        .with_service("app", |app| app.with_image("busybox:1.36").with_env("A", &own))
        .with_service("app", |app| app.without_env("B"));
    let stack = builder.clone().only_services(["app"]).start().await?;
    assert_eq!(started(&stack), ["app", "db"]);
    assert_eq!(sh(stack.service("app")?, "echo $A ${B-unset} $C").await?, "own unset later");
    assert_eq!(started(&builder.clone().only_services(["tool"]).start().await?), ["tool"]);
    assert_eq!(started(&builder.with_profile("tools").start().await?), ["app", "db", "tool"]);
    Ok(())
}

#[tokio::test]
async fn host_ports_are_kept_on_request() -> Result<()> {
    let port = free_port(7_000..8_000);
    let project = Project::new(
        r#"
services:
  web: { <<: *web, ports: ["${PORT}:80"], environment: ["URL=http://localhost:${PORT}/"] }
"#,
    );
    let builder = project.builder().with_variable("PORT", port.to_string());
    let refusal = builder.clone().start().await.unwrap_err();
    assert_mentions(refusal, ["compose.yaml:4: `services.web.environment.URL`", "keep_host_ports"]);
    assert_eq!(
        builder.clone().keep_host_ports().start().await?.service("web")?.mapped_port(80)?,
        port
    );

    let for_itself = builder
        .clone()
        .with_service("web", |web| web.with_env("URL", format!("http://localhost:{port}/")));
    assert_ne!(for_itself.start().await?.service("web")?.mapped_port(80)?, port);

    let stack = builder.with_service("web", |web| {
        web.without_env("URL")
            .with_mapped_ports(|web, ports| web.with_env("URL", format!("{:?}", ports.tcp(80))))
    });
    let stack = stack.start().await?;
    let web = stack.service("web")?;
    assert_eq!(sh(web, "echo $URL").await?, format!("Some({})", web.mapped_port(80)?));
    Ok(())
}

#[tokio::test]
async fn an_image_is_built_for_each_service_that_names_it() -> Result<()> {
    let dockerfile =
        "FROM busybox:1.36 AS first\nARG WORD\nRUN echo $WORD >/word\nFROM busybox:1.36";
    let project = Project::new(
        r#"
services:
  app:
    image: compose-test-app
    build: { context: app, dockerfile: Test.Dockerfile, target: first, args: [WORD=built] }
    command: sleep 6000
  worker: { image: compose-test-app, command: sleep 6000 }
  inline:
    build: { context: app, dockerfile_inline: "FROM busybox:1.36\nCOPY word /word" }
    command: sleep 6000
"#,
    );
    let project = project.with("app/Test.Dockerfile", dockerfile).with("app/word", "built");
    let stack = project.builder().only_services(["worker", "inline"]).start().await?;
    assert_eq!(started(&stack), ["inline", "worker"]);
    for (_, container) in stack.services() {
        assert_eq!(sh(container, "cat /word").await?, "built");
    }
    Ok(())
}

#[tokio::test]
async fn the_engines_options_are_honoured_or_refused() -> Result<()> {
    let project = Project::new(
        r#"
services:
  app:
    <<: *idle
    cap_drop: [CHOWN]
    read_only: true
    mem_limit: 100m
    shm_size: 3m
    ulimits: { nofile: { soft: 300, hard: 400 } }
    sysctls: [net.core.somaxconn=777]
    extra_hosts: ["db:192.0.2.7", "engine:host-gateway"]
    volumes: [/data]
"#,
    );
    if !capabilities().await?.engine_options {
        assert_mentions(project.complaint().await, ["compose.yaml:", "`services.app.", backend()]);
        not_applicable("the backend has no engine's options to observe");
        return Ok(());
    }
    // The limits are the workload's, since runc can lose a race to set those of an exec.
    let script = "touch /data/file; chown 1 /data/file || touch /file || echo refused
        awk '/open files/ {print $4, $5}' /proc/1/limits
        cat /proc/sys/net/core/somaxconn; stat -fc %b /dev/shm; grep -cwE 'db|engine' /etc/hosts
        cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes || true";
    let seen = sh(project.builder().start().await?.service("app")?, script).await;
    assert_eq!(
        seen?.lines().collect::<Vec<_>>(),
        ["refused", "300 400", "777", "768", "2", "104857600"]
    );
    Ok(())
}

#[tokio::test]
async fn fixed_addresses_are_kept_for_their_services() -> Result<()> {
    let project = Project::new(
        "
services:
  aside: { <<: *idle, networks: [other] }
  early: *idle
  late:
    <<: *web
    ports: [80]
    depends_on: { early: { condition: service_healthy } }
    networks: { default: { ipv4_address: 198.18.79.2 } }
networks:
  default: { ipam: { config: [{ subnet: 198.18.79.0/24, gateway: 198.18.79.1 }] } }
  other: { ipam: { config: [{ subnet: 198.18.80.0/24 }] } }
",
    );
    if !capabilities().await?.fixed_addresses {
        assert_mentions(project.complaint().await, ["`networks.default.ipam.config`", backend()]);
        not_applicable("the backend has no fixed addresses to observe");
        return Ok(());
    }
    let look = async || {
        let stack = project.builder().start().await?;
        sh(stack.service("early")?, "hostname -i; wget -qO- 198.18.79.2").await
    };
    assert_eq!(tokio::try_join!(look(), look()).map(<[_; 2]>::from)?, ["198.18.79.3\nhello"; 2]);
    Ok(())
}
