use std::fs;

use super::runs::Answer;
use super::support::{Cache, Expect};
use crate::support::{assert_mentions, backend, unique};

#[test]
fn a_checkpoint_is_listed_exported_removed_and_imported() {
    let (cache, name) = (Cache::new(), unique("cli"));
    let reference = cache.run("capture", &name).answer();
    // It is handled by the backend that captured it, whichever one tests would use now.
    let checkpoint = |action: &str| {
        cache.rightsize(&format!("checkpoint {action}")).env_remove("RIGHTSIZE_BACKEND").succeeds()
    };
    let [listed] = &cache.json("checkpoint list")[..] else { panic!("expected one checkpoint") };
    assert_eq!(
        [&listed["name"], &listed["backend"], &listed["ref"]],
        [&name, backend(), &reference]
    );
    let created = listed["createdIso"].as_str().unwrap();
    assert_mentions(&checkpoint("list"), ["CREATED", &name, &reference, created]);

    checkpoint(&format!("export {name} out/db.tar"));
    assert_eq!(checkpoint(&format!("remove {name}")), format!("removed checkpoint {name}\n"));
    assert!(cache.names("checkpoint list").is_empty());

    assert_eq!(checkpoint("import out/db.tar"), format!("imported checkpoint {name}\n"));
    assert_eq!(cache.run("restore", &name).answer(), name);
}

#[test]
fn removal_frees_what_the_backend_stored() {
    let (cache, name) = (Cache::new(), unique("cli"));
    cache.run("capture", &name).answer();
    let record = cache.path(&format!("checkpoints/{name}.json"));
    let saved = fs::read(&record).unwrap();
    cache.rightsize("checkpoint remove").arg(&name).env_remove("RIGHTSIZE_BACKEND").succeeds();
    assert!(!record.exists());

    fs::write(&record, saved).unwrap();
    let error = cache.rightsize(&format!("checkpoint export {name} db.tar")).exits_with(1);
    assert_mentions(&error, ["no longer exists"]);
    assert!(!cache.path("db.tar").exists());
}

#[test]
fn bad_names_and_files_are_named() {
    let cache = Cache::new();
    fs::write(cache.path("notes.txt"), "not an archive").unwrap();
    for (arguments, complaint) in [
        ("checkpoint export absent db.tar", "`absent`"),
        ("checkpoint remove absent", "`absent`"),
        ("checkpoint remove ../escape", "`../escape`"),
        ("checkpoint import absent.tar", "`absent.tar`"),
        ("checkpoint import notes.txt", "`notes.txt` is not a checkpoint archive"),
    ] {
        assert_mentions(&cache.rightsize(arguments).exits_with(1), [complaint]);
    }
}
