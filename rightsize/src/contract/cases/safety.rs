//! A container cannot write outside a copy's destination, nor fill the test's memory.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;

use tar::EntryType::{self, Directory, Link, Regular, Symlink};

use super::prelude::*;

const GIGABYTE: u64 = 1 << 30;

/// An archive with these paths and link targets, whatever tar's writer thinks of them.
fn forged(entries: &[(EntryType, &str, &str)]) -> Outcome<File> {
    let mut archive = tar::Builder::new(tempfile::tempfile()?);
    for &(kind, path, target) in entries {
        let content: &[u8] = if kind == Regular { b"forged" } else { b"" };
        let mut header = tar::Header::new_ustar();
        header.set_entry_type(kind);
        header.set_mode(0o777);
        header.set_size(content.len() as u64);
        header.set_path("overridden")?;
        header.set_cksum();
        let names = [("path", path), ("linkpath", target)];
        let names = names.iter().filter(|(_, name)| !name.is_empty());
        archive.append_pax_extensions(names.map(|(key, name)| (*key, name.as_bytes())))?;
        archive.append(&header, content)?;
    }
    let mut file = archive.into_inner()?;
    file.rewind()?;
    Ok(file)
}

fn assert_untouched(outside: &Path, attack: impl std::fmt::Debug) -> Outcome {
    assert_eq!(fs::read_to_string(outside.join("victim"))?, "safe", "{attack:?}");
    assert_eq!(fs::read_dir(outside)?.count(), 1, "{attack:?}");
    Ok(())
}

pub(super) async fn a_forged_archive_writes_nothing_outside_its_destination() -> Outcome {
    spy::rerun().await?;
    let (dir, container) = (tempdir()?, idle().start().await?);
    let outside = dir.path().join("outside");
    fs::create_dir(&outside)?;
    fs::write(outside.join("victim"), "safe")?;
    let (absolute, victim) = (outside.display().to_string(), outside.join("victim"));
    let victim = &victim.display().to_string();
    let root = (Directory, "out", "");
    let attacks: [&[_]; 10] = [
        &[root, (Regular, "out/../outside/victim", "")],
        &[root, (Regular, "../outside/victim", "")],
        &[root, (Regular, "outside/victim", "")],
        &[root, (Regular, victim, "")],
        &[root, (Symlink, "out/link", &absolute), (Regular, "out/link/victim", "")],
        &[root, (Symlink, "out/link", "../outside"), (Directory, "out/link/new", "")],
        &[root, (Symlink, "out/link", victim), (Regular, "out/link", "")],
        &[root, (Link, "out/link", victim), (Regular, "out/link", "")],
        &[root, (Symlink, "out/up", &absolute), (Link, "out/link", "out/up/victim")],
        &[(Symlink, "out", &absolute), (Regular, "out/victim", "")],
    ];
    for (index, attack) in attacks.into_iter().enumerate() {
        spy::script().archive = Some(forged(attack)?);
        let destination = dir.path().join(index.to_string());
        // Refusing the archive is as good as confining it.
        let _ = container.copy_file_from("/out", &destination).await;
        // A hard link to the victim would carry a later write to it.
        if destination.join("link").symlink_metadata().is_ok_and(|link| link.is_file()) {
            fs::write(destination.join("link"), "later")?;
        }
        assert_untouched(&outside, attack)?;
    }
    Ok(())
}

pub(super) async fn a_link_from_an_earlier_copy_leads_nowhere() -> Outcome {
    let (outside, destination, container) = (tempdir()?, tempdir()?, idle().start().await?);
    fs::write(outside.path().join("victim"), "safe")?;
    container.sh(&format!("mkdir /out; ln -s '{}' /out/link", outside.path().display())).await?;
    container.copy_file_from("/out", destination.path()).await?;
    container.sh("rm /out/link; mkdir /out/link; echo forged >/out/link/victim").await?;
    let _ = container.copy_file_from("/out", destination.path()).await;
    assert_untouched(outside.path(), "a directory over a link")
}

pub(super) async fn a_gigabyte_of_logs_takes_little_memory() -> Outcome {
    process::rerun_alone().await?;
    idle().start().await?;
    // Half in lines, and half with no line break at all.
    let flood = r#"line=$(printf %08191d 0); yes "$line" | head -n 65536
        yes "$line" | head -n 65536 | tr -d '\n'; printf '\nthe end\n'"#;
    let the_end = Wait::for_log_message("^the end$").within(Duration::from_secs(580));
    let logs = memory::within_64_mb(async {
        let container = shell(&format!("{flood}; {IDLE}")).waiting_for(the_end).start().await?;
        let _unread = container.follow_output().await?;
        Ok(container.logs().await?)
    })
    .await?;
    assert!(logs.ends_with("0\nthe end\n"));
    assert!((8 << 20..=16 << 20).contains(&logs.len()), "{} bytes were kept", logs.len());
    Ok(())
}

pub(super) async fn a_gigabyte_file_copies_both_ways_in_little_memory() -> Outcome {
    process::rerun_alone().await?;
    let container = idle().start().await?;
    // The temporary directory is often in memory.
    let dir = tempfile::tempdir_in(cache_dir())?;
    let (there, back) = (dir.path().join("there"), dir.path().join("back"));
    let mut file = File::create(&there)?;
    file.seek(SeekFrom::Start(GIGABYTE - 3))?;
    file.write_all(b"end")?;
    memory::within_64_mb(async {
        container.copy_file_to(&there, "/big").await?;
        Ok(container.copy_file_from("/big", &back).await?)
    })
    .await?;
    let (mut file, mut end) = (File::open(back)?, String::new());
    file.seek(SeekFrom::Start(GIGABYTE - 3))?;
    file.read_to_string(&mut end)?;
    assert_eq!(end, "end");
    Ok(())
}

pub(super) async fn a_command_that_never_stops_writing_is_cut_off() -> Outcome {
    let container = idle().start().await?;
    assert_mentions(failure(container.exec(["cat", "/dev/zero"]).await), ["256 MiB"]);
    assert!(container.succeeds("true").await?);
    Ok(())
}
