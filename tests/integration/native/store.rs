use std::fs::{self, File};
use std::process::Stdio;
use std::time::Duration;

use futures_util::future::try_join_all;
use rightsize_backends::Driver;
use serde_json::json;

use super::images::{TestImage, architecture, file, files_of, gzip, layer, spec, zstd};
use super::support::{connect, isolated, rerun, stored};
use crate::support::{eventually, skip, unique};

#[test]
fn archives_and_layers_may_be_plain_gzip_or_zstd() {
    isolated(async |_| {
        let backend = connect().await?;
        for (round, compress) in [<[u8]>::to_vec, gzip, zstd].into_iter().enumerate() {
            let [a, b, c] = ["a", "b", "c"].map(|name| format!("d/{name}={round}"));
            let image = TestImage::of(&[&[&a], &[&b], &[&c]]).compressed();
            backend.load_images(file(&compress(&image.archive("test/packed:1")))).await?;
            assert_eq!(files_of(&*backend, "test/packed:1", "/d").await?, [a, b, c]);
        }
        assert_eq!(stored("layers").len(), 3, "a replaced image's layers go");
        Ok(())
    });
}

#[test]
fn a_bad_archive_is_refused_and_leaves_nothing() {
    isolated(async |_| {
        let backend = connect().await?;
        let good = TestImage::of(&[&["d/a=1"]]).archive("test/bad:1");
        let swapped = TestImage { layers: vec![layer(&["d/a=2"])], ..TestImage::of(&[&["d/a=1"]]) };
        let foreign = TestImage::with("s390x", json!({}), vec![]);
        let no_tar = TestImage::with(architecture(), json!({}), vec![vec![b'x'; 2048]]);
        for (archive, complaint) in [
            (swapped.archive("test/bad:1"), "does not match its digest"),
            (foreign.archive("test/bad:1"), "is for linux/s390x"),
            (no_tar.archive("test/bad:1"), "damaged"),
            (TestImage::of(&[]).archive("latest"), "names no image"),
            (good[..1000].to_vec(), "not an image archive"),
            (gzip(&good)[..100].to_vec(), "cannot decompress"),
            (Vec::new(), "not an image archive"),
        ] {
            let failure = backend.load_images(file(&archive)).await.unwrap_err();
            assert!(failure.message.contains(complaint), "{failure}");
        }
        assert!(["images", "layers", "staging"].iter().all(|kind| stored(kind).is_empty()));
        Ok(())
    });
}

#[test]
fn loads_and_prunes_can_race() {
    isolated(async |_| {
        let backend = connect().await?;
        try_join_all((0..8).map(async |n| {
            let (name, own) = (format!("test/race:{n}"), format!("d/own={n}"));
            TestImage::of(&[&["d/shared=1"], &[&own]]).load(&*backend, &name).await?;
            backend.prune_images().await?;
            assert_eq!(files_of(&*backend, &name, "/d").await?, [&own, "d/shared=1"]);
            anyhow::Ok(())
        }))
        .await?;
        assert_eq!(stored("layers").len(), 9);
        Ok(())
    });
}

#[test]
fn a_load_that_is_killed_midway_leaves_a_store_that_works() {
    const VICTIM: &str = "NATIVE_TEST_VICTIM";
    isolated(async |scratch| {
        let (backend, archive) = (connect().await?, scratch.join("image.tar"));
        if std::env::var_os(VICTIM).is_some() {
            return Ok(backend.load_images(File::open(archive)?).await?);
        }
        let entries: Vec<String> = (0..4000).map(|n| format!("d/{n}=x")).collect();
        let entries: Vec<&str> = entries.iter().map(String::as_str).collect();
        fs::write(&archive, TestImage::of(&[&entries]).archive("test/killed:1"))?;
        let mut victim = rerun(&[]).env(VICTIM, "1").stdout(Stdio::null()).spawn()?;
        eventually(Duration::from_secs(120), || {
            let has_begun = !stored("staging").is_empty() || !stored("layers").is_empty();
            has_begun.then_some(()).ok_or("nothing is being unpacked".into())
        });
        victim.kill()?;
        victim.wait()?;
        // Its helper is still unpacking.
        backend.prune_images().await?;
        assert!(stored("staging").is_empty());

        backend.load_images(File::open(archive)?).await?;
        assert_eq!(files_of(&*backend, "test/killed:1", "/d").await?.len(), entries.len());
        backend.prune_images().await?;
        assert!(stored("staging").is_empty());
        Ok(())
    });
}

#[test]
fn prune_takes_only_what_can_be_made_again_and_is_not_in_use() {
    isolated(async |_| {
        let backend = connect().await?;
        let names = ["test/loaded:1", "rightsize/binary:used", "rightsize/binary:idle"];
        for name in names {
            TestImage::of(&[&[&format!("d/name={name}")]]).load(&*backend, name).await?;
        }
        let user = spec(names[1]);
        backend.create(&user).await?;
        let freed = backend.prune_images().await;
        backend.remove(&user.name).await?;
        assert_eq!(freed?, names[2].len() as u64);
        for (name, stays) in names.into_iter().zip([true, true, false]) {
            assert_eq!(backend.find_image(&name.parse()?).await?.is_some(), stays, "{name}");
        }
        Ok(())
    });
}

#[test]
fn a_damaged_record_counts_as_absent() {
    isolated(async |_| {
        let (backend, image) = (connect().await?, TestImage::of(&[&["d/a=1"]]));
        image.load(&*backend, "test/damaged:1").await?;
        fs::write(&stored("images")[0], "{")?;
        assert!(backend.find_image(&"test/damaged:1".parse()?).await?.is_none());
        image.load(&*backend, "test/damaged:1").await?;
        assert_eq!(files_of(&*backend, "test/damaged:1", "/d").await?, ["d/a=1"]);
        Ok(())
    });
}

#[test]
fn the_docker_engines_images_are_followed_as_they_are_rebuilt() {
    isolated(async |_| {
        let docker = Driver::all().find(|driver| driver.name() == "docker").unwrap();
        let Ok(docker) = docker.connect().await else {
            skip("no Docker engine answers");
            return Ok(());
        };
        let (backend, name) = (connect().await?, unique("rightsize-tests/rebuilt") + ":1");
        for build in [unique("d/build=first"), unique("d/build=second")] {
            let archive = file(&TestImage::of(&[&[&build]]).archive(&name));
            docker
                .load_images(rightsize_backends::oci::image_archive::retag(&archive, &name)?)
                .await?;
            let found = backend.find_image(&name.parse()?).await;
            docker.remove_image(&name.parse()?).await?;
            assert!(found?.is_some());
            assert_eq!(files_of(&*backend, &name, "/d").await?, [build]);
        }
        assert!(backend.find_image(&name.parse()?).await?.is_some(), "the copy outlasts Docker's");
        Ok(())
    });
}

#[test]
fn a_name_is_never_a_path() {
    isolated(async |_| {
        let backend = connect().await?;
        TestImage::of(&[&["d/a=1"]]).load(&*backend, "test/safe:1").await?;
        for name in ["", ".", "..", "../layers", "a/", "/a"] {
            assert!(backend.remove(name).await.is_err(), "{name}");
            assert!(backend.remove_network(name).await.is_err(), "{name}");
        }
        backend.remove_checkpoint("docker.io/test/safe:1").await?;
        assert_eq!(files_of(&*backend, "test/safe:1", "/d").await?, ["d/a=1"]);
        Ok(())
    });
}

#[test]
fn the_layers_of_a_record_that_cannot_be_read_are_kept() {
    isolated(async |_| {
        let backend = connect().await?;
        TestImage::of(&[&["d/a=1"]]).load(&*backend, "test/unreadable:1").await?;
        let record = &stored("images")[0];
        let content = fs::read(record)?;
        fs::write(record, &content[..content.len() / 2])?;
        backend.prune_images().await?;
        fs::write(record, content)?;
        assert_eq!(files_of(&*backend, "test/unreadable:1", "/d").await?, ["d/a=1"]);
        Ok(())
    });
}
