//! Bind mounts, volumes, secrets, configs and tmpfs.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixListener;

use anyhow::Result;

use super::Project;
use crate::support::sh;

#[tokio::test]
async fn a_service_has_private_copies_and_its_own_volumes() -> Result<()> {
    let project = Project::new(
        r#"
services:
  app:
    <<: *idle
    volumes: [./data:/data, ./data:/view:ro, ./my.cnf:/etc/my.cnf, ./absent:/absent, state:/state]
    tmpfs: ["/memory:size=1m"]
    secrets: [password, { source: token, target: renamed, mode: 0400 }]
    configs: [motd]
volumes: { state: }
secrets: { password: { file: my.cnf }, token: { environment: TOKEN } }
configs: { motd: { content: "hello $$" } }
"#,
    );
    let project = project.with("data/file", "one ").with("my.cnf", "two ");
    fs::set_permissions(project.path().join("my.cnf"), Permissions::from_mode(0o640))?;
    let stack = project.builder().with_variable("TOKEN", "three ").start().await?;
    let app = stack.service("app")?;

    let read = sh(app, "cat /view/file /run/secrets/password /run/secrets/renamed /motd").await?;
    assert_eq!(read, "one two three hello $");
    assert_eq!(
        sh(app, "stat -Lc %a /etc/my.cnf /run/secrets/renamed /motd | xargs").await?,
        "640 400 444"
    );
    assert_eq!(sh(app, "stat -fc %T /memory").await?, "tmpfs");
    let writable = "for path in /data/file /view/file /etc/my.cnf /motd /absent/new /state/new; do
        (echo >>$path) && echo $path; done | xargs";
    assert_eq!(sh(app, writable).await?, "/data/file /etc/my.cnf /absent/new /state/new");

    assert_eq!(fs::read_to_string(project.path().join("data/file"))?, "one ");
    assert_eq!(fs::read_to_string(project.path().join("my.cnf"))?, "two ");
    assert!(!project.path().join("absent").exists());
    Ok(())
}

#[tokio::test]
async fn a_bound_folder_is_as_a_mount_would_be() -> Result<()> {
    let project = Project::new(
        r#"
services:
  certify: { <<: *idle, user: "7", command: sh -c 'echo signed >/out/cert', volumes: [./certs:/out] }
  app:
    <<: *idle
    depends_on: { certify: { condition: service_completed_successfully } }
    volumes: [./certs:/certs:ro, ./site:/usr/bin, /usr/bin/kept, ./empty:/www]
"#,
    );
    let project = project.with("certs/old", "").with("site/page", "").with("site/kept/stale", "");
    let stack = project.builder().start().await?;
    let files =
        sh(stack.service("app")?, "cat /certs/cert; find /usr/bin /www | sort | xargs").await?;
    assert_eq!(files, "signed\n/usr/bin /usr/bin/kept /usr/bin/page /www");
    Ok(())
}

#[tokio::test]
async fn a_file_within_a_shared_folder_is_its_services_own_and_links_stay_links() -> Result<()> {
    let project = Project::new(
        "
services:
  one: { <<: *idle, volumes: [./app:/app, ./one:/app/config] }
  other: { <<: *idle, volumes: [./app:/app, ./other:/app/config] }
  plain: { <<: *idle, volumes: [./app:/app] }
",
    );
    let project = project.with("app/config", "plain").with("one", "one").with("other", "other");
    symlink("..", project.path().join("app/up"))?;
    let _socket = UnixListener::bind(project.path().join("app/socket"))?;
    let stack = project.builder().start().await?;
    for (name, container) in stack.services() {
        let seen = sh(
            container,
            "printf ! >>/app/config; echo $(cat /app/config; readlink /app/up; ls /app)",
        );
        assert_eq!(seen.await?, format!("{name}!.. config up"));
    }
    assert_eq!(fs::read_to_string(project.path().join("one"))?, "one");
    Ok(())
}

#[tokio::test]
async fn a_file_within_a_read_only_folder_is_mounted_or_refused() -> Result<()> {
    let project = Project::new(
        "
services:
  app: { <<: *idle, volumes: [./app:/app:ro, ./own:/app/config] }
",
    );
    let project = project.with("app/config", "plain").with("own", "own");
    let started = project.builder().start().await;
    if rightsize::backend_name().await? == "microsandbox" {
        let error = started.unwrap_err().to_string();
        assert!(error.contains("`/app/config` within the read-only `/app`"), "{error}");
    } else {
        let script = "printf ! >>/app/config; cat /app/config";
        assert_eq!(sh(started?.service("app")?, script).await?, "own!");
    }
    Ok(())
}
