//! Containers that outlive their run, for the next one to adopt.

use std::path::PathBuf;

use super::prelude::*;

/// A definition that only one case has. What it leaves behind goes on drop.
struct Reused {
    nonce: String,
    entry: PathBuf,
    container: backend::Removal,
}

impl Reused {
    fn new() -> Outcome<Self> {
        let nonce = nonce();
        let hash = definition(&nonce).reuse_hash()?;
        let entry = cache_dir().join(format!("reuse/{hash}.json"));
        Ok(Self { nonce, entry, container: backend::Removal(format!("rz-reuse-{}", &hash[..12])) })
    }

    fn name(&self) -> &str {
        &self.container.0
    }

    fn enable(&self, user: &Program) -> Program {
        user.with(&self.nonce).env("RIGHTSIZE_REUSE", "true")
    }
}

impl Drop for Reused {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.entry);
    }
}

fn definition(nonce: &str) -> ContainerBuilder {
    let seed = |container: Container| async move { container.sh("echo >>/seeds").await.map(drop) };
    web("up").with_env("NONCE", nonce).seed(seed).with_seed_key("once")
}

/// Tells the container's name, its port, and how many processes have used it.
async fn user() -> Outcome {
    let container = definition(&argument()).with_reuse().start().await?;
    assert_eq!(get(&container, 80).await?, "up");
    assert_eq!(container.sh("wc -l </seeds").await?, "1");
    tell(container.name());
    tell(container.mapped_port(80)?);
    tell(container.sh("echo >>/users; wc -l </users").await?);
    Ok(container.stop().await?)
}

pub(super) async fn the_hash_matches_the_vectors() -> Outcome {
    let redis = Container::builder("redis:7-alpine").with_exposed_port(6379);
    let alpine = || Container::builder("alpine:3.19");
    let vectors = [
        (
            redis.with_env("B", "2").with_env("A", "1"),
            "799aad5a3338ce3d36999c7ff2733d4673c0592d417563f334544693ec1907a5",
        ),
        (
            alpine()
                .with_env("M", "a\n\"é/\\\u{1}")
                .with_command(["sleep", "120"])
                .with_exposed_port(443)
                .with_exposed_port(80)
                .with_memory_limit_mb(512),
            "540c8f41f355efa83213e2b2f606dc6e2ffb8915330911a0ee28c05282e7c79c",
        ),
        (
            alpine().with_copy_content("a", "/a.txt"),
            "ea1eb6f2b96c2619ad27936ed6444d934b99c4a098c9dda3b78b08f25616058f",
        ),
        (
            alpine().with_disk_limit_mb(2048).with_network_disabled(),
            "843283deef92df9189c82a86c4195c86b73398b437af7ae72dd22720217d2b2f",
        ),
    ];
    for (builder, hash) in vectors {
        assert_eq!(builder.reuse_hash()?, hash);
    }
    Ok(())
}

pub(super) async fn every_setting_that_changes_the_container_changes_the_hash() -> Outcome {
    let dir = tempdir()?;
    let mut hashes = vec![idle().with_copy_file(dir.path(), "/tree").reuse_hash()?];
    fs::write(dir.path().join("new"), "")?;
    for builder in [
        idle(),
        idle().with_copy_file(dir.path(), "/tree"),
        idle().with_entrypoint(["env"]),
        idle().with_user("nobody"),
        idle().with_workdir("/etc"),
        idle().with_mount(dir.path(), "/mnt"),
        idle().with_tmpfs("/mnt"),
        idle().with_tmpfs_root_mb(64),
        idle().with_exposed_port(53),
        idle().with_exposed_udp_port(53),
        idle().with_seed_key("v1"),
        idle().with_copy(Files::from_bytes(""), "/file"),
        idle().with_copy(Files::from_bytes("").with_mode(0o700), "/file"),
    ] {
        let hash = builder.reuse_hash()?;
        assert!(!hashes.contains(&hash), "setting {} is not hashed", hashes.len());
        hashes.push(hash);
    }
    assert_eq!(idle().waiting_for(Wait::for_exit()).with_reuse().reuse_hash()?, hashes[1]);
    Ok(())
}

pub(super) async fn reuse_needs_both_the_call_and_the_variable() -> Outcome {
    let user = Program::declare(user).await?;
    let unasked = Program::declare(async || {
        tell(definition(&argument()).start().await?.name());
        Ok(())
    })
    .await?;
    let reused = Reused::new()?;
    for program in [user.with(&reused.nonce), reused.enable(&unasked)] {
        let name = &program.run().await?.told[0];
        assert_ne!(name, reused.name());
        backend::assert_gone(name).await?;
    }
    assert!(!reused.entry.exists());
    Ok(())
}

pub(super) async fn an_equal_definition_adopts_the_running_container() -> Outcome {
    let user = Program::declare(user).await?;
    let reused = Reused::new()?;
    let first = reused.enable(&user).run().await?.told;
    let port = &*first[1];
    assert_eq!(first, [reused.name(), port, "1"]);
    assert_eq!(reused.enable(&user).run().await?.told, [reused.name(), port, "2"]);

    let entry: serde_json::Value = serde_json::from_slice(&fs::read(&reused.entry)?)?;
    assert_eq!(entry["name"], reused.name());
    assert_eq!(entry["image"], BUSYBOX);
    assert_eq!(entry["ports"], json!({ "80": port.parse::<u16>()? }));
    Ok(())
}

pub(super) async fn processes_that_start_at_once_get_one_container() -> Outcome {
    let user = Program::declare(user).await?;
    let reused = Reused::new()?;
    let user = reused.enable(&user);
    try_join!(user.run(), user.run(), user.run())?;
    assert_eq!(user.run().await?.told[2], "4");
    Ok(())
}

pub(super) async fn a_lost_container_or_a_corrupt_entry_gives_a_new_one() -> Outcome {
    let user = Program::declare(user).await?;
    let reused = Reused::new()?;
    let user = reused.enable(&user);
    user.run().await?;
    backend::remove(reused.name()).await?;
    assert_eq!(user.run().await?.told[2], "1");
    fs::write(&reused.entry, "{ torn")?;
    assert_eq!(user.run().await?.told[2], "1");
    Ok(())
}

pub(super) async fn a_reused_container_cannot_join_a_network() -> Outcome {
    process::rerun([("RIGHTSIZE_REUSE", "1".as_ref())]).await?;
    assert_fails!(idle().with_reuse().with_network(&Network::new()).start().await, ReuseConflict);
    Ok(())
}
