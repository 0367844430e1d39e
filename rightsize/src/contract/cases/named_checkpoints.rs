//! Checkpoints that outlive their run, and their archives.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::prelude::*;

/// A name that only one case has. Its checkpoint goes on drop.
pub(super) struct Name(String);

impl Name {
    pub(super) fn new() -> Self {
        Self(format!("contract-{}", nonce()))
    }

    fn file(&self) -> PathBuf {
        cache_dir().join(format!("checkpoints/{}.json", self.0))
    }

    fn entry(&self, backend: &str, reference: &str) -> serde_json::Value {
        json!({
            "name": self.0, "ref": reference, "backend": backend,
            "createdIso": "2026-01-01T00:00:00Z",
            "spec": { "env": {}, "command": null, "exposedPorts": [], "memoryLimitMb": null },
        })
    }

    /// Records a checkpoint as another implementation would.
    pub(super) fn fabricate(&self, backend: &str, reference: &str) -> Outcome {
        Ok(write_atomically(&self.file(), self.entry(backend, reference).to_string().as_bytes())?)
    }

    async fn capture(&self, container: &Container, marker: &str) -> Outcome<Checkpoint> {
        container.copy_content_to(marker, "/marker").await?;
        Ok(container.checkpoint_named(self).await?)
    }

    async fn listed(&self) -> Outcome<usize> {
        let all = Checkpoint::list().await?;
        Ok(all.iter().filter(|checkpoint| checkpoint.name() == Some(&self.0)).count())
    }
}

impl AsRef<str> for Name {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl Drop for Name {
    fn drop(&mut self) {
        let name = self.0.clone();
        crate::host::runtime::block_until_done(async move { Checkpoint::remove(&name).await });
    }
}

async fn restored_marker(name: &Name) -> Outcome<String> {
    let checkpoint = Checkpoint::find(name).await?.ok_or("the checkpoint is not found")?;
    Container::builder_from(&checkpoint).start().await?.sh("cat /marker").await
}

pub(super) async fn a_name_has_one_json_file() -> Outcome {
    require!(checkpoint);
    let (name, container) = (Name::new(), web("up").with_env("A", "1").start().await?);
    let checkpoint = container.checkpoint_named(&name).await?;
    let entry: serde_json::Value = serde_json::from_slice(&fs::read(name.file())?)?;
    assert_eq!(entry["name"], name.0);
    assert_eq!(entry["ref"], checkpoint.reference());
    assert_eq!(entry["backend"], backend_name().await?);
    humantime::parse_rfc3339(entry["createdIso"].as_str().unwrap_or_default())?;
    assert_eq!(entry["spec"]["env"], json!({ "A": "1" }));
    assert_eq!(entry["spec"]["command"][0], "sh");
    assert_eq!(entry["spec"]["exposedPorts"], json!([80]));
    assert_eq!(entry["spec"].get("memoryLimitMb"), Some(&json!(null)));
    Ok(())
}

pub(super) async fn a_later_process_finds_lists_and_removes_it() -> Outcome {
    let earlier = Program::declare(async || {
        let container = idle().with_copy_content("earlier", "/marker").start().await?;
        tell(container.checkpoint_named(&argument()).await?.reference());
        Ok(())
    })
    .await?;
    require!(checkpoint);
    let name = Name::new();
    let reference = &earlier.with(&name.0).run().await?.told[0];
    assert_eq!(name.listed().await?, 1);
    assert_eq!(restored_marker(&name).await?, "earlier");

    assert!(Checkpoint::remove(&name).await?);
    assert!(!backend::has_checkpoint(reference).await?);
    assert!(Checkpoint::find(&name).await?.is_none());
    assert!(!Checkpoint::remove(&name).await?);
    Ok(())
}

pub(super) async fn a_second_capture_replaces_the_first() -> Outcome {
    require!(checkpoint);
    let (name, container) = (Name::new(), idle().start().await?);
    let old = Container::builder_from(&name.capture(&container, "old").await?).start().await?;
    name.capture(&container, "new").await?;
    assert_eq!(name.listed().await?, 1);
    assert_eq!(restored_marker(&name).await?, "new");
    assert_eq!(old.sh("cat /marker").await?, "old");
    Ok(())
}

pub(super) async fn a_failed_capture_keeps_the_old_checkpoint() -> Outcome {
    spy::rerun().await?;
    require!(checkpoint);
    let (name, container) = (Name::new(), idle().start().await?);
    name.capture(&container, "old").await?;
    spy::script().fail("capture", FailureKind::Other, "the disk is full");
    assert!(name.capture(&container, "new").await.is_err());
    spy::script().fail("has_checkpoint", FailureKind::Other, "connection refused");
    assert_mentions(failure(Checkpoint::find(&name).await), ["connection refused"]);
    assert_eq!(restored_marker(&name).await?, "old");
    Ok(())
}

pub(super) async fn a_stale_entry_is_cleaned_up() -> Outcome {
    require!(checkpoint);
    let (name, dir) = (Name::new(), tempdir()?);
    let checkpoint = idle().start().await?.checkpoint_named(&name).await?;
    backend::remove_checkpoint(checkpoint.reference()).await?;
    assert_eq!(name.listed().await?, 1, "listing probes nothing");
    assert!(Checkpoint::find(&name).await?.is_none());
    assert!(!name.file().exists());
    assert_fails!(checkpoint.export(dir.path().join("archive.tar")).await, CheckpointMissing);
    assert_fails!(Container::builder_from(&checkpoint).start().await, CheckpointMissing);
    Ok(())
}

pub(super) async fn a_corrupt_entry_stops_nothing() -> Outcome {
    let name = Name::new();
    for corrupt in [&b""[..], b"{\"name\":", b"[]", b"\xff\xfe"] {
        write_atomically(&name.file(), corrupt)?;
        assert_eq!(name.listed().await?, 0);
        assert!(Checkpoint::find(&name).await?.is_none());
        assert!(!name.file().exists());
    }
    Ok(())
}

pub(super) async fn an_export_is_imported_under_its_name() -> Outcome {
    require!(checkpoint);
    let (name, dir, container) = (Name::new(), tempdir()?, idle().start().await?);
    let archive = dir.path().join("new/archive.tar");
    name.capture(&container, "exported").await?.export(&archive).await?;

    let (mut members, mut manifest) = (Vec::new(), String::new());
    for entry in tar::Archive::new(File::open(&archive)?).entries()? {
        let mut entry = entry?;
        members.push(entry.path()?.display().to_string());
        if entry.path()? == Path::new("checkpoint.json") {
            entry.read_to_string(&mut manifest)?;
        }
    }
    assert_eq!(members, ["checkpoint.json", "artifact"]);
    assert!(manifest.starts_with(r#"{"rightsizeArchive":1,"#), "{manifest}");

    name.capture(&container, "to be replaced").await?;
    assert_eq!(Checkpoint::import(&archive).await?.name(), Some(name.as_ref()));
    assert_eq!(restored_marker(&name).await?, "exported");
    Ok(())
}

pub(super) async fn an_unnamed_export_is_imported_without_a_name() -> Outcome {
    require!(checkpoint);
    let (dir, container) = (tempdir()?, idle().with_copy_content("kept", "/marker").start().await?);
    let archive = dir.path().join("archive.tar");
    container.checkpoint().await?.export(&archive).await?;
    let imported = Checkpoint::import(&archive).await?;
    assert_eq!(imported.name(), None);
    assert_eq!(Container::builder_from(&imported).start().await?.sh("cat /marker").await?, "kept");
    Ok(())
}

pub(super) async fn a_bad_archive_is_refused() -> Outcome {
    require!(checkpoint);
    let (name, dir, backend) = (Name::new(), tempdir()?, backend_name().await?);
    let path = dir.path().join("archive.tar");
    let import = async |key: &str, value: serde_json::Value| {
        let mut manifest = name.entry(backend, "rightsize/checkpoint:absent");
        manifest["rightsizeArchive"] = json!(1);
        manifest[key] = value;
        let mut archive = tar::Builder::new(File::create(&path)?);
        for (member, content) in [("checkpoint.json", &*manifest.to_string()), ("artifact", "?")] {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            archive.append_data(&mut header, member, content.as_bytes())?;
        }
        archive.finish()?;
        Outcome::Ok(Checkpoint::import(&path).await)
    };
    assert_fails!(import("rightsizeArchive", json!(2)).await?, InvalidArchive);
    assert_fails!(import("name", json!("../escape")).await?, InvalidInput);
    assert_fails!(import("backend", json!("elsewhere")).await?, CheckpointMismatch);
    assert!(import("name", json!(name.0)).await?.is_err(), "the artifact is nonsense");
    fs::write(&path, "not a tar file")?;
    assert_fails!(Checkpoint::import(&path).await, InvalidArchive);
    assert!(!name.file().exists());
    Ok(())
}
