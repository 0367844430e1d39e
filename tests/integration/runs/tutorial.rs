//! The manual's tutorial, followed from its first block to its last in a project outside the checkout.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use super::consumers::{git_url, scratch};
use super::run::outside_this_run;
use crate::support::{has_program, workspace_root};

#[test]
fn each_step_prints_what_the_page_shows() {
    if !has_program("git") {
        return;
    }
    let page = fs::read_to_string(workspace_root().join("docs/tutorial.md")).unwrap();
    let page = page.replace("<the URL of this repository>", git_url());
    let project = TempDir::new().unwrap();
    let mut commands_run = 0;
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("console", session) => {
                for step in format!("\n{session}").split("\n$ ").skip(1) {
                    let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
                    assert_prints(project.path(), command, shown);
                    commands_run += 1;
                }
            }
            (_, file) => write_file(project.path(), file),
        }
    }
    assert_eq!(commands_run, page.matches("\n$ ").count());
}

/// The first line is a comment that names the file, and may say `add to` before that.
fn write_file(project: &Path, text: &str) {
    let heading = text.lines().next().unwrap();
    let path = project.join(heading.rsplit(' ').next().unwrap());
    let before =
        if heading.contains("add to") { fs::read_to_string(&path).unwrap() } else { "".into() };
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, before + text).unwrap();
}

fn assert_prints(project: &Path, command: &str, shown: &str) {
    let mut shell = outside_this_run("sh");
    shell.args(["-c", &format!("{command} 2>&1")]).current_dir(project);
    let output = shell.env("CARGO_TARGET_DIR", scratch().join("target")).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert_eq!(output.status.success(), !shown.contains("FAILED"), "{command}\n{printed}");
    assert!(!printed.contains("warning: `notes`"), "{command}\n{printed}");
    // Tests run in parallel, so their lines come in any order.
    let lines: Vec<_> = printed.lines().map(without_chance).collect();
    for line in shown.lines() {
        assert!(lines.contains(&without_chance(line)), "{command}\n{printed}\nlacks: {line}");
    }
}

/// Blanks each word with a digit in it, such as a time or an id, but for a count of tests.
fn without_chance(line: &str) -> Vec<&str> {
    let is_chance = |word: &str| word.len() > 1 && word.contains(|it: char| it.is_ascii_digit());
    line.split_whitespace().map(|word| if is_chance(word) { "*" } else { word }).collect()
}
