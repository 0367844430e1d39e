use std::fs;

use rightsize::Container;

use super::images::{TestImage, file, files_of, layer, spec};
use super::support::{connect, isolated, native, run, stored};
use crate::support::{BUSYBOX, has_program, idle, sh, unique};

#[test]
fn upper_layers_replace_delete_and_hide() {
    isolated(async |_| {
        let backend = connect().await?;
        let lower =
            ["d/kept=1", "d/changed=1", "d/gone=1", "d/tree/a=1", "d/hidden/a=1", "d/new/a=1"];
        let upper = [
            "d/changed=2",
            "d/same=>d/changed",
            "d/.wh.gone=",
            "d/.wh.tree=",
            "d/hidden/b=2",
            "d/hidden/.wh..wh..opq=",
            "d/.wh.new=",
            "d/new/",
            "d/new/b=2",
        ];
        TestImage::of(&[&lower, &upper]).load(&*backend, "test/layers:1").await?;
        assert_eq!(
            files_of(&*backend, "test/layers:1", "/d").await?,
            ["d/changed=2", "d/hidden/b=2", "d/kept=1", "d/new/b=2", "d/same=2"]
        );
        Ok(())
    });
}

/// Root reads the engine's own directories, whose whiteouts differ by storage driver.
#[test]
fn the_engines_layers_arrive_as_its_own_containers_see_them() {
    isolated(async |scratch| {
        let dockerfile = format!(
            "FROM {BUSYBOX}\nRUN mkdir -p /d/hidden /d/tree; touch /d/gone /d/hidden/a /d/tree/a\n\
             RUN rm -r /d/gone /d/hidden /d/tree; mkdir /d/hidden; echo 1 >/d/hidden/b; ln /d/hidden/b /d/c\n\
             ENV WORD=kept"
        );
        fs::create_dir(scratch.join("context"))?;
        fs::write(scratch.join("context/Dockerfile"), dockerfile)?;
        let (context, name) = (scratch.join("context").display().to_string(), unique("test/built"));
        let script = "echo $WORD; find /d | sort; stat -c %h /d/c";
        if has_program("docker") {
            run(["docker", "build", "--no-cache", "--tag", &name, &context])?;
            let theirs = run(["docker", "run", "--rm", &name, "sh", "-c", script]);
            let ours = idle().with_image(name.as_str()).start().await;
            run(["docker", "rmi", &name])?;
            let ours = sh(&ours?, script).await?;
            assert_eq!(ours, theirs?.trim());
            assert!(ours.starts_with("kept") && !ours.contains("gone"), "{ours}");
        }
        Ok(())
    });
}

#[test]
fn an_image_may_have_127_layers_and_repeat_one() {
    isolated(async |_| {
        let backend = connect().await?;
        let entries: Vec<String> = (0..126).chain([0]).map(|n| format!("d/top={n}")).collect();
        let layers: Vec<[&str; 1]> = entries.iter().map(|entry| [entry.as_str()]).collect();
        let layers: Vec<&[&str]> = layers.iter().map(|layer| &layer[..]).collect();
        TestImage::of(&layers).load(&*backend, "test/deep:1").await?;
        assert_eq!(files_of(&*backend, "test/deep:1", "/d").await?, ["d/top=0"]);
        Ok(())
    });
}

#[test]
fn a_layer_cannot_write_outside_its_directory() {
    isolated(async |scratch| {
        let backend = connect().await?;
        let outside = scratch.join("outside");
        fs::create_dir(&outside)?;
        fs::write(outside.join("file"), "untouched")?;
        let at = outside.display();
        let attempts = [
            vec![format!("{at}/file=changed")],
            vec!["../../../../../outside/file=changed".to_owned()],
            vec![format!("link->{at}"), "link/file=changed".to_owned()],
            vec!["up->../../../../..".to_owned(), "up/outside/new=changed".to_owned()],
            vec![format!("link->{at}/file"), "link=changed".to_owned()],
            vec![format!("hard=>{at}/file"), "hard=changed".to_owned()],
            vec![format!("link->{at}"), "link/.wh.file=".to_owned()],
            vec!["d/.wh...=".to_owned(), ".wh...=".to_owned()],
        ];
        let mut loaded = 0;
        for attempt in &attempts {
            let entries: Vec<&str> = attempt.iter().map(String::as_str).collect();
            loaded +=
                usize::from(TestImage::of(&[&entries]).load(&*backend, "test/x:1").await.is_ok());
            assert_eq!(fs::read_to_string(outside.join("file"))?, "untouched", "{attempt:?}");
            assert_eq!(fs::read_dir(&outside)?.count(), 1, "{attempt:?}");
            assert!(stored("staging").is_empty());
        }
        assert!(loaded >= 4, "most of these are legal, and stay inside");
        Ok(())
    });
}

#[test]
fn a_checkpoint_survives_a_trip_to_an_empty_store() {
    isolated(async |_| {
        let backend = connect().await?;
        TestImage::of(&[&["d/base=1"]]).load(&*backend, "test/base:1").await?;
        let source = spec("test/base:1");
        backend.create(&source).await?;
        let added = layer(&["d/added=2"]);
        backend.copy_in(&source.name, file(&added)).await?;
        backend.capture(&source, "rightsize/checkpoint:a").await?;
        let artifact = backend.export_checkpoint("rightsize/checkpoint:a").await?;
        backend.remove(&source.name).await?;
        backend.remove_checkpoint("rightsize/checkpoint:a").await?;
        backend.remove_image(&"test/base:1".parse()?).await?;
        assert!(stored("layers").is_empty());

        backend.import_checkpoint(artifact, "rightsize/checkpoint:b").await?;
        let mut restored = spec("rightsize/checkpoint:b");
        restored.restores = true;
        backend.create(&restored).await?;
        let copied = [
            backend.copy_out(&restored.name, "/d/base").await.is_ok(),
            backend.copy_out(&restored.name, "/d/added").await.is_ok(),
        ];
        backend.remove(&restored.name).await?;
        assert_eq!(copied, [true, true]);
        Ok(())
    });
}

#[test]
fn a_checkpoint_keeps_what_was_deleted_or_replaced() {
    native(async || {
        let first = idle().start().await?;
        sh(&first, "mkdir -p /d/gone /d/new; touch /d/gone/a /d/new/a /d/file").await?;
        let second = Container::builder_from(&first.checkpoint().await?).start().await?;
        sh(&second, "rm -r /d/gone /d/new /d/file; mkdir /d/new; touch /d/new/b").await?;
        let third = Container::builder_from(&second.checkpoint().await?).start().await?;
        assert_eq!(sh(&third, "find /d").await?, "/d\n/d/new\n/d/new/b");
        Ok(())
    });
}
