//! Bounds on a container's memory, disk and network.

use super::prelude::*;

fn write_mb(path: &str, megabytes: u32) -> String {
    format!("dd if=/dev/zero of={path} bs=1M count={megabytes}")
}

pub(super) async fn the_memory_limit_is_enforced() -> Outcome {
    let started = idle().with_memory_limit_mb(128).start().await;
    if !capabilities().await?.memory_limit {
        return refused(started);
    }
    let container = started?;
    let fill_buffer = |megabytes| format!("dd if=/dev/zero of=/dev/null bs={megabytes}M count=1");
    assert!(container.succeeds(&fill_buffer(16)).await?);
    // A backend may kill the whole container, and then the command has no result.
    assert!(!container.succeeds(&fill_buffer(256)).await.unwrap_or(false));
    Ok(())
}

pub(super) async fn a_disk_limit_boots_and_binds_where_it_can() -> Outcome {
    let container = web("up").with_disk_limit_mb(256).start().await?;
    assert_eq!(get(&container, 80).await?, "up");
    require!(disk_limit);
    assert!(!container.succeeds(&write_mb("/big", 300)).await?);
    Ok(())
}

pub(super) async fn a_tmpfs_root_boots_and_binds_where_it_can() -> Outcome {
    let container = web("up").with_tmpfs_root_mb(32).start().await?;
    assert_eq!(get(&container, 80).await?, "up");
    require!(tmpfs_root);
    assert!(!container.succeeds(&write_mb("/big", 48)).await?);
    Ok(())
}

pub(super) async fn ports_answer_with_the_network_disabled() -> Outcome {
    let started = web("up").with_network_disabled().start().await;
    if !crate::capabilities().await?.network_disabled {
        assert_fails!(started, Unsupported);
        return Ok(());
    }
    assert_eq!(get(&started?, 80).await?, "up");
    Ok(())
}

pub(super) async fn a_tmpfs_is_open_to_all_and_has_its_size() -> Outcome {
    let builder = idle().with_user("65534").with_tmpfs("/scratch").with_tmpfs_mb("/small", 2);
    let container = builder.start().await?;
    container.sh("grep ' /scratch tmpfs ' /proc/mounts").await?;
    container.sh("cp /bin/true /scratch; /scratch/true").await?;
    assert!(container.succeeds(&write_mb("/small/file", 1)).await?);
    assert!(!container.succeeds(&write_mb("/small/file", 3)).await?);
    Ok(())
}

pub(super) async fn limits_that_contradict_each_other_are_refused() -> Outcome {
    for builder in [
        idle().with_disk_limit_mb(512).with_tmpfs_root_mb(64),
        idle().with_memory_limit_mb(128).with_tmpfs_root_mb(256),
        idle().with_network_disabled().with_network(&Network::new()),
    ] {
        assert_fails!(builder.start().await, InvalidInput);
    }
    Ok(())
}
