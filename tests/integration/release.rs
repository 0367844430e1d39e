//! What the first release has stored still opens. Each record here is as that release wrote it, but
//! for its names, ports and digests.

use std::fs::{self, File};
use std::path::Path;

use anyhow::Result;
use rightsize::{Checkpoint, Container, block_on};
use rightsize_backends::host::{cache_dir, sha256};
use rightsize_backends::{Backend, ContainerSpec, Driver};

use crate::reuse::{Cache, web};
use crate::support::{assert_mentions, backend, idle, is_under_test, sh, unique};

const CHECKPOINT: &str = r#""name":"NAME","ref":"rightsize/checkpoint:NAME","backend":"BACKEND","createdIso":"2026-12-30T02:08:49Z","spec":{"env":{"ID":"release"},"command":["sleep","600"],"exposedPorts":[],"memoryLimitMb":null}"#;

const LEDGER: &str = r#"{"pid":10113,"startedIso":"2026-12-30T02:08:44Z","backend":"BACKEND","endpoint":"ENDPOINT","stamp":"BOOT/1","namespace":"NAMESPACE"}"#;

const REUSE: &str = r#"{"name":"NAME","image":"busybox:1.36","ports":{"80":PORT},"createdIso":"2026-12-30T02:08:45Z","backend":"BACKEND"}"#;

const NATIVE_IMAGE: &str = r#"{"name":"NAME","id":"sha256:LAYER","origin":"Archive","layers":["LAYER"],"config":{"Entrypoint":[],"Cmd":["sleep","600"],"Env":["PATH=/bin","ID=release"],"User":"","Volumes":{},"WorkingDir":null,"StopSignal":null,"Healthcheck":null}}"#;

fn filled(record: &str, values: &[(&str, &str)]) -> String {
    let record = record.replace("BACKEND", backend());
    values.iter().fold(record, |record, (blank, value)| record.replace(blank, value))
}

fn store(path: &Path, content: &str) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap())?;
    Ok(fs::write(path, content)?)
}

fn connect() -> Result<std::sync::Arc<dyn Backend>> {
    let name = backend();
    Ok(block_on(Driver::all().find(|driver| driver.name() == name).unwrap().connect())?)
}

#[test]
fn a_checkpoint_and_its_archive_are_restored() -> Result<()> {
    let (name, driver, source) = (unique("release"), connect()?, block_on(idle().start())?);
    block_on(sh(&source, "echo kept >/file"))?;
    let (mut spec, reference) = (ContainerSpec::default(), format!("rightsize/checkpoint:{name}"));
    spec.name = source.name().to_owned();
    block_on(driver.capture(&spec, &reference))?;
    let fields = filled(CHECKPOINT, &[("NAME", &name)]);
    store(&cache_dir().join(format!("checkpoints/{name}.json")), &format!("{{{fields}}}"))?;

    let (archive, record) = (tempfile::NamedTempFile::new()?, tempfile::NamedTempFile::new()?);
    fs::write(&record, format!(r#"{{"rightsizeArchive":1,{fields}}}"#))?;
    let mut members = tar::Builder::new(archive.as_file());
    members.append_file("checkpoint.json", &mut File::open(&record)?)?;
    members.append_file("artifact", &mut block_on(driver.export_checkpoint(&reference))?)?;
    members.finish()?;

    block_on(async {
        let restore = async |checkpoint| {
            sh(&Container::builder_from(&checkpoint).start().await?, "echo $ID $(cat /file)").await
        };
        assert_eq!(restore(Checkpoint::find(&name).await?.unwrap()).await?, "release kept");
        Checkpoint::remove(&name).await?;
        assert_eq!(restore(Checkpoint::import(&archive).await?).await?, "release kept");
        Ok(Checkpoint::remove(&name).await.map(drop)?)
    })
}

#[test]
fn a_reused_container_is_adopted_and_a_dead_runs_ledger_is_reaped() -> Result<()> {
    let cache = Cache::new();
    let (first, hash) = (cache.run(&[]), web(&cache.id).reuse_hash()?);
    let record = filled(REUSE, &[("NAME", &first.name), ("PORT", &first.port.to_string())]);
    store(&cache.path().join(format!("reuse/{hash}.json")), &record)?;

    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id")?;
    let namespace = fs::read_link("/proc/self/ns/pid")?.display().to_string();
    let endpoint = connect()?.endpoint().unwrap();
    let record = filled(
        LEDGER,
        &[("ENDPOINT", &endpoint), ("BOOT", boot.trim()), ("NAMESPACE", &namespace)],
    );
    let (ledger, left) = (cache.path().join("runs/36ce5cff.json"), unique("rz-36ce5cff"));
    store(&ledger, &record)?;
    store(&ledger.with_extension("sandboxes"), &format!("{left}\n"))?;
    let report = cache.rightsize(&["prune", "--keep-images"]).output()?.stdout;
    assert_mentions(String::from_utf8(report)?, [format!("removed container {left}")]);

    assert_eq!(cache.run(&[]), first);
    Ok(())
}

#[test]
fn a_native_image_runs() -> Result<()> {
    if !is_under_test("native") {
        return Ok(());
    }
    let (name, driver) = (format!("docker.io/test/{}:1", unique("release")), connect()?);
    let root = cache_dir().join("native").join(format!("v1-{}", driver.endpoint().unwrap()));
    let layer = sha256(&name);
    // The collector takes a layer for garbage until a record names it.
    let record = filled(NATIVE_IMAGE, &[("NAME", &name), ("LAYER", &layer)]);
    store(&root.join(format!("images/{}.json", sha256(&name))), &record)?;
    let busybox = block_on(idle().start())?;
    block_on(busybox.copy_file_from("/bin", root.join("layers").join(&layer).join("bin")))?;

    let said = block_on(async { sh(&Container::builder(&name).start().await?, "echo $ID").await });
    block_on(driver.remove_image(&name.parse()?))?;
    assert_eq!(said?, "release");
    Ok(())
}
