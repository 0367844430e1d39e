//! What a stack cannot honour is named before anything starts.

use super::Project;
use crate::support::{assert_mentions, assert_omits};

#[tokio::test]
async fn each_names_the_file_the_line_the_key_and_a_way_round() {
    for (setting, top_level, key, remedy) in [
        ("network_mode: host", "", "services.app.network_mode", "publish its ports"),
        ("pid: host", "", "services.app.pid", "!reset"),
        ("cpus: 2, tty: true", "", "services.app.cpus", "nor is `tty`"),
        ("working_dir: here", "", "services.app.working_dir", "begin it with `/`"),
        ("tmpfs: /a, volumes: [./compose.yaml:/a/b]", "", "services.app.volumes", "`:ro`"),
        ("deploy: { replicas: 2 }", "", "services.app.deploy.replicas", "a service for each"),
        ("deploy: { resources: { limits: { pids: 9 } } }", "", "limits.pids", "!reset"),
        ("volumes: [/proc:/host]", "", "services.app.volumes", "with_mount"),
        (
            "volumes: [{ type: bind, source: nil, target: /a }]",
            "",
            "volumes.source",
            "check the path",
        ),
        (
            "volumes: [data:/a]",
            "volumes: { data: { external: true } }",
            "volumes.data.external",
            "own",
        ),
        ("networks: { default: { ipv4_address: 192.0.2.1 } }", "", "ipv4_address", "`subnet`"),
        (
            "networks: [net]",
            "networks: { net: { internal: true } }",
            "networks.net.internal",
            "!reset",
        ),
        ("volumes: [data:/a]", "volumes: { data: { driver: nfs } }", "data.driver", "`local`"),
        ("networks: [net]", "networks: { net: { driver: overlay } }", "net.driver", "`bridge`"),
        (
            "networks: [net]",
            "networks: { net: { ipam: { driver: x } } }",
            "ipam.driver",
            "`default`",
        ),
        ("container_name: other", "", "services.other", "its own"),
        ("tmpfs: /a:uid=7", "", "services.app.tmpfs", "any user"),
        (
            "secrets: [key]",
            "secrets: { key: { environment: UNSET_KEY } }",
            "secrets.key.environment",
            "with_variable",
        ),
        ("entrypoint: migrate && serve", "", "services.app.entrypoint", r#""sh", "-c""#),
        ("restart: sometimes", "", "services.app.restart", "unless-stopped"),
        ("build: { context: ., ssh: [default] }", "", "services.app.build.ssh", "!reset"),
    ] {
        let yaml =
            format!("\nservices:\n  app: {{ <<: *idle, {setting} }}\n  other: *idle\n{top_level}");
        let complaint = Project::new(&yaml).complaint().await;
        let line = if !top_level.is_empty() {
            6
        } else if key == "services.other" {
            5
        } else {
            4
        };
        assert_mentions(&complaint, [&format!("compose.yaml:{line}:"), &format!("{key}`"), remedy]);
        assert_omits(complaint, ["failed to start"]);
    }
}

#[tokio::test]
async fn a_name_that_the_file_lacks_is_answered_with_those_that_it_has() {
    let project = Project::new("\nservices: { app: *idle, db: { <<: *idle, profiles: [data] } }");
    for builder in
        [project.builder().only_services(["web"]), project.builder().with_service("web", |it| it)]
    {
        assert_mentions(builder.start().await.unwrap_err(), ["no service `web`", "`app`, `db`"]);
    }
}
