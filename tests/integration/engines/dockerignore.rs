//! What a build is sent, beside what `docker build` sends.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use rightsize::Image;

use super::support::{Expect, context, on_docker, output_in, write};
use crate::support::{BUSYBOX, unique};

const LIST: &str = "cd /c; find . -mindepth 1 -exec stat -c '%n %a %u %F' {} + | sort";
const FILES: [&str; 7] = ["a/a/a", "a/b.md", "a/b/c", "ab/a.md", "b.md", "c", "é (1)+"];

fn planted(name: &str, rules: &str, roots: impl Iterator<Item = String>) -> std::path::PathBuf {
    let dockerfile = format!("FROM {BUSYBOX}\nCOPY . /c");
    let root = context(name, &[("Dockerfile", &dockerfile), (".dockerignore", rules)]);
    for directory in roots {
        for file in FILES {
            write(&root.join(&directory), file, "");
        }
    }
    root
}

#[track_caller]
fn assert_same_as_docker(root: &Path) -> String {
    let tag = unique("rightsize-tests/context");
    let docker = |arguments: &[&str]| {
        Command::new("docker")
            .args(arguments)
            .env("DOCKER_BUILDKIT", "0")
            .current_dir(root)
            .succeeds()
    };
    // Without the cache, it shares no image with ours.
    docker(&["build", "--no-cache", "--tag", &tag, "."]);
    let theirs = docker(&["run", "--rm", &tag, "sh", "-c", LIST]);
    docker(&["rmi", &tag]);
    let ours = output_in(Image::from_dockerfile(root), LIST).unwrap();
    let only = |one: &str, other: &str| {
        one.lines()
            .filter(|line| !other.lines().any(|it| it == *line))
            .collect::<Vec<_>>()
            .join("\n")
    };
    assert_eq!([only(&ours, &theirs), only(&theirs, &ours)], ["", ""], "only ours, only Docker's");
    ours
}

#[test]
fn rules_as_people_write_them() {
    let files = [
        "\u{feff}/c\r\n# b.md\r\n  a/b/  \r\n\r\n./ab/../a/a\r\n../b.md\r\n",
        "**.md\n! ab/a.md\nDockerfile\n.dockerignore\n? (1)+",
        "*\n!a\na/**/c\n!link\n!empty",
    ];
    for (index, rules) in files.into_iter().enumerate().filter(|_| on_docker(&["docker"])) {
        let root = planted(&format!("ignore-{index}"), rules, [String::new()].into_iter());
        symlink("/outside", root.join("link")).unwrap();
        fs::create_dir(root.join("empty")).unwrap();
        fs::set_permissions(root.join("a/b.md"), Permissions::from_mode(0o710)).unwrap();
        assert_same_as_docker(&root);
    }
}

/// Each case has a directory of its own, so that one build checks them all.
#[test]
fn generated_rules() {
    const CASES: usize = 80;
    if !on_docker(&["docker"]) {
        return;
    }
    let names = ["a", "b", "c", "*", "*.md", "?", "a*", "[a-b]", "[^a]*", r"b\.md", "**", "a**"];
    let (mut random, mut rules) = (fastrand::Rng::with_seed(8), String::new());
    for case in (0..CASES).flat_map(|case| [case; 4]) {
        // Only BuildKit, which this `docker` may lack, follows an exception's wildcard into a
        // directory.
        let (sign, directories, last) = match random.u8(..3) {
            0 => ("!", &names[..2], &names[..8]),
            _ => ("", &names[..], &names[..]),
        };
        let parents: String = (0..random.usize(..3))
            .map(|_| format!("{}/", random.choice(directories).unwrap()))
            .collect();
        rules += &format!("{sign}{case}/{parents}{}\n", random.choice(last).unwrap());
    }
    let sent = assert_same_as_docker(&planted(
        "ignore-generated",
        &rules,
        (0..CASES).map(|it| it.to_string()),
    ));
    let kept = sent.matches("empty file").count();
    assert!((CASES..CASES * (FILES.len() - 1)).contains(&kept), "{kept} files make a poor test");
}

#[test]
fn the_dockerfiles_own_rules_come_first_and_reach_into_excluded_directories() {
    if on_docker(&[]) {
        let root = planted("ignore-specific", "b.md", [String::new()].into_iter());
        write(&root, "Dockerfile.dockerignore", "*\n!**/*.md");
        let sent = output_in(Image::from_dockerfile(root), "cd /c; find . -type f | sort").unwrap();
        assert_eq!(sent, "./a/b.md\n./ab/a.md\n./b.md\n");
    }
}
