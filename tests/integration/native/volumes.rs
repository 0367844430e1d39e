use rightsize::modules::Postgres;
use rightsize::{Container, ContainerBuilder};

use super::support::native;
use crate::support::{POSTGRES, REDIS, sh};

const VOLUME: &str = "/var/lib/postgresql/data";

fn with_a_volume() -> ContainerBuilder {
    Container::builder(POSTGRES).with_entrypoint(["sleep"]).with_command(["600"])
}

async fn describe(container: &Container) -> anyhow::Result<String> {
    let list = "find /var/lib/postgresql -exec stat -c '%n %u:%g %a' {} + | sort";
    sh(container, &format!("{list}; find {VOLUME} -type f | sort | xargs cat")).await
}

#[test]
fn an_unsynced_volume_holds_what_a_plain_one_does_through_a_restart_and_a_checkpoint() {
    native(async || {
        let plain = with_a_volume().start().await?;
        let unsynced = with_a_volume().with_unsynced_volumes().start().await?;
        assert_eq!(describe(&unsynced).await?, describe(&plain).await?);

        for container in [&plain, &unsynced] {
            sh(container, &format!("cd {VOLUME}; mkdir d; echo written >d/a; chmod 710 .")).await?;
            container.copy_content_to("copied", format!("{VOLUME}/b")).await?;
        }
        let expected = describe(&plain).await?;
        assert!(expected.ends_with("copiedwritten"), "{expected}");
        unsynced.restart().await?;
        assert_eq!(describe(&unsynced).await?, expected);

        let restored = Container::builder_from(&unsynced.checkpoint().await?);
        assert_eq!(describe(&restored.with_unsynced_volumes().start().await?).await?, expected);
        Ok(())
    });
}

#[test]
fn postgres_has_its_volume_mounted_only_while_it_never_syncs() {
    native(async || {
        let cases = [
            (Postgres::builder(), "1"),
            (Postgres::builder().with_command(["-c", "fsync=on"]), "0"),
            (Postgres::builder().with_env("POSTGRES_INITDB_ARGS", "--locale=C"), "0"),
        ];
        let count = format!("grep -c ' {VOLUME} ' /proc/mounts || true");
        for (builder, mounts) in cases {
            // The tmpfs keeps it from starting on a warm state's layer, where the volume is not empty.
            let postgres = builder.with_tmpfs("/scratch").start().await?;
            assert_eq!(sh(&postgres, &count).await?, mounts);
        }
        Ok(())
    });
}

/// `mv` would copy what it cannot rename, and the directory would then have another number.
#[test]
fn a_directory_can_be_renamed_after_a_restore_as_it_could_before() {
    native(async || {
        let mut container = Container::builder(REDIS).start().await?;
        sh(&container, "mkdir -p /data/0/a /srv/0/a; echo 1 | tee /data/0/a/f /srv/0/a/f").await?;
        for round in 0..2 {
            container = Container::builder_from(&container.checkpoint().await?).start().await?;
            let script = format!(
                "for top in /data /srv; do cd $top; before=$(stat -c %i {round}); mv {round} {next}
                 test $(stat -c %i {next}) = $before; ls; cat {next}/a/f; done",
                next = round + 1
            );
            assert_eq!(sh(&container, &script).await?, format!("{0}\n1\n{0}\n1", round + 1));
        }
        Ok(())
    });
}
