use std::io::Read;

use anyhow::Result;
use rightsize::modules::{Postgres, Redis};
use rightsize::{Container, Exec, Wait};
use serde_json::json;

use super::images::{TestImage, architecture, layer};
use super::support::{connect, has_single_id, native};
use crate::support::{BUSYBOX, has_program, idle, sh, shell, unique};

/// BusyBox's programs as a layer.
async fn busybox_layer() -> Result<Vec<u8>> {
    let (container, mut layer) = (idle().start().await?, Vec::new());
    sh(&container, "mkdir -p /lib /lib64; tar -cf /tmp/layer bin lib lib64").await?;
    let archive = connect().await?.copy_out(container.name(), "/tmp/layer").await?;
    tar::Archive::new(archive).entries()?.next().unwrap()?.read_to_end(&mut layer)?;
    Ok(layer)
}

#[test]
fn an_image_decides_its_user_environment_directories_and_stop_signal() {
    native(async || {
        let accounts =
            layer(&["etc/passwd=app:x:70:71::/home/app:/bin/sh", "etc/group=ops:x:72:app"]);
        let script = r#"trap 'echo quit; exit' QUIT; ls -d /data
            echo "$(id -u):$(id -g) $HOME $PWD $A $0"; while :; do sleep 1 & wait; done"#;
        let config = json!({
            "Entrypoint": ["sh", "-c", script], "Cmd": ["argument"], "Env": ["A=b=c"],
            "User": "app", "WorkingDir": "/srv/app", "Volumes": { "/data": {} },
            "StopSignal": "SIGQUIT", "Healthcheck": { "Test": ["CMD", "true"] },
        });
        let (backend, name) = (connect().await?, unique("test/configured") + ":1");
        let image = TestImage::with(architecture(), config, vec![busybox_layer().await?, accounts]);
        image.load(&*backend, &name).await?;
        let builder = Container::builder(name.as_str()).waiting_for(Wait::for_healthcheck());
        let container = builder.waiting_for(Wait::for_log_message("argument")).start().await;
        backend.remove_image(&name.parse()?).await?;

        let container = container?;
        if !has_single_id().await? {
            assert_eq!(sh(&container, "id -G").await?, "71 72");
        }
        container.halt().await?;
        assert_eq!(container.logs().await?, "/data\n70:71 /home/app /srv/app b=c argument\nquit\n");
        Ok(())
    });
}

#[test]
fn a_user_that_the_image_lacks_is_refused_by_name() {
    native(async || {
        let error = idle().with_user("stranger").start().await.unwrap_err().to_string();
        assert!(error.contains("the image has no user `stranger`"), "{error}");
        Ok(())
    });
}

#[test]
fn a_command_runs_as_any_user_without_roots_capabilities() {
    native(async || {
        let container = idle().start().await?;
        let script = "id -u; id -g; grep CapEff /proc/self/status";
        let output =
            container.exec_with(Exec::new(["sh", "-c", script]).with_user("70:71")).await?;
        assert_eq!(output.stdout(), "70\n71\nCapEff:\t0000000000000000\n");
        Ok(())
    });
}

#[test]
fn owners_are_kept_where_there_are_ids_for_them() {
    native(async || {
        let container = idle().start().await?;
        let owner = sh(&container, "touch /file; chown 70:71 /file; stat -c %u:%g /file").await?;
        assert_eq!(owner, if has_single_id().await? { "0:0" } else { "70:71" });
        Ok(())
    });
}

#[test]
fn an_entrypoint_can_prepare_as_root_and_step_down() {
    native(async || {
        let script = r#"if [ "$(id -u)" = 0 ]; then
                mkdir /data && chown nobody /data && exec su -s /bin/sh -c "$0" nobody
            fi
            touch /data/file && echo "$(id -u) $(stat -c %u /data)""#;
        let builder = Container::builder(BUSYBOX).with_entrypoint(["sh", "-c", script, script]);
        let container = builder.waiting_for(Wait::for_exit()).start().await?;
        assert_eq!(container.logs().await?, "65534 65534\n");
        Ok(())
    });
}

#[test]
fn the_modules_servers_run() {
    native(async || {
        let (postgres, redis) =
            tokio::try_join!(Postgres::builder().start(), Redis::builder().start())?;
        let query = r#"psql -U "$POSTGRES_USER" -d "$POSTGRES_DB" -Atc 'select 6 * 7'"#;
        assert_eq!(sh(&postgres, query).await?, "42");
        assert_eq!(sh(&redis, "redis-cli save").await?, "OK");
        Ok(())
    });
}

/// As Valkey's image does.
#[test]
fn an_entrypoint_can_step_down_behind_an_init() {
    native(async || {
        if has_program("tini-static") {
            let redis = Redis::builder()
                .with_copy_file("/usr/bin/tini-static", "/sbin/tini")
                .with_entrypoint(["/sbin/tini", "--", "docker-entrypoint.sh"])
                .with_command(["redis-server"]);
            let redis = redis.start().await?;
            redis.restart().await?;
            assert_eq!(sh(&redis, "redis-cli save; pidof redis-server | wc -w").await?, "OK\n1");
        }
        Ok(())
    });
}

#[test]
fn the_hint_about_ids_is_for_a_container_that_has_tried_to_switch_users() {
    native(async || {
        for (script, has_tried) in [("su -s /bin/sh -c true nobody; false", true), ("false", false)]
        {
            let failing = shell(script).waiting_for(Wait::for_log_message("never"));
            let error = failing.start().await.unwrap_err().to_string();
            assert_eq!(
                error.contains("`newuidmap`"),
                has_tried && has_single_id().await?,
                "{error}"
            );
        }
        Ok(())
    });
}
