//! The shape of the libraries' source, as `docs/contributing/architecture.md` describes it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};

use crate::support::workspace_root;

/// Each layer may import only from those before it.
const RIGHTSIZE: &[&str] = &[
    "error",
    "host",
    "context",
    "cleanup",
    "spec",
    "image",
    "network",
    "volume",
    "container",
    "start",
    "builder",
    "fixture",
    "modules",
    "link",
    "compose",
    "contract",
    "cli",
];
const BACKENDS: &[&str] = &["api", "host", "oci", "drivers"];

#[test]
fn each_layer_of_rightsize_imports_only_from_those_before_it() {
    assert_eq!(upward_imports(&source("rightsize"), RIGHTSIZE), [""; 0]);
}

#[test]
fn each_layer_of_the_backends_imports_only_from_those_before_it() {
    assert_eq!(upward_imports(&source("rightsize-backends"), BACKENDS), [""; 0]);
}

#[test]
fn an_upward_import_is_found_however_it_is_written() {
    let src = tempfile::tempdir().unwrap();
    fs::create_dir(src.path().join("low")).unwrap();
    fs::write(src.path().join("lib.rs"), "mod low; mod high; pub use high::{Other, Thing};")
        .unwrap();
    fs::write(src.path().join("high.rs"), "use crate::low::Part;").unwrap();
    for (code, count) in [
        ("use crate::low::Part; use super::Part; /// [`crate::Thing`]\n fn f() {}", 0),
        ("use crate::high::Thing;", 1),
        ("use crate::{low::{self, Part}, Thing};", 1),
        ("fn f() { m!(crate::high::g()) }", 1),
        ("use super::super::high;", 1),
        ("use rightsize::Thing;", 1),
        ("use crate::*;", 1),
        ("use crate::__private::Thing;", 1),
    ] {
        fs::write(src.path().join("low/part.rs"), code).unwrap();
        assert_eq!(upward_imports(src.path(), &["low", "high"]).len(), count, "{code}");
    }
}

#[test]
fn a_layer_keeps_its_state_in_one_value() {
    for layer in RIGHTSIZE {
        let files = files_of(&source("rightsize"), layer);
        let statics: usize = files.iter().map(|file| count_statics(&without_tests(file))).sum();
        assert!(statics <= 1, "`{layer}` has {statics} statics");
    }
}

/// With `..` in one of their patterns, a new setting would compile and be forgotten.
#[test]
fn the_merge_the_keys_and_the_gate_name_every_setting() {
    for file in [
        "spec/merge.rs",
        "spec/key.rs",
        "start/request.rs",
        "start/gate.rs",
        "image/dockerfile/identity.rs",
    ] {
        let code = without_tests(&source("rightsize").join(file));
        let mut lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
        assert_eq!(lines.find(|line| line.contains("..")), None, "in {file}");
    }
}

fn source(package: &str) -> PathBuf {
    workspace_root().join(package).join("src")
}

fn upward_imports(src: &Path, layers: &[&str]) -> Vec<String> {
    let stem = |entry: fs::DirEntry| entry.path().file_stem().unwrap().display().to_string();
    let mut found: BTreeSet<_> = fs::read_dir(src).unwrap().flatten().map(stem).collect();
    found.retain(|name| name != "lib" && name != "main");
    assert!(
        found.iter().eq(BTreeSet::from_iter(layers)),
        "each of {found:?} needs a place in the order"
    );

    let exported_from = root_exports(src);
    let mut imports = Vec::new();
    for (index, layer) in layers.iter().enumerate() {
        for file in files_of(src, layer) {
            let depth = file.strip_prefix(src).unwrap().iter().count()
                - usize::from(file.ends_with("mod.rs"));
            for name in names_from_root(without_tests(&file).parse().unwrap(), depth) {
                // `start` is a layer, and a function that the root exports.
                let is_layer = layers.contains(&name.as_str());
                let target = exported_from.get(&name).filter(|_| !is_layer).unwrap_or(&name);
                let may_be_any = ["*", "__private"].contains(&name.as_str());
                if may_be_any || layers[index + 1..].contains(&target.as_str()) {
                    imports.push(format!("{} takes `{name}` from `{target}`", file.display()));
                }
            }
        }
    }
    imports
}

/// For each name that `lib.rs` exports, the module that it comes from.
fn root_exports(src: &Path) -> BTreeMap<String, String> {
    let text = fs::read_to_string(src.join("lib.rs")).unwrap();
    let mut exports = BTreeMap::new();
    for statement in text.split("pub use ").skip(1) {
        let (module, rest) =
            statement.split(';').next().unwrap().split_once("::").unwrap_or_default();
        for item in rest.split(',') {
            let name = item.rsplit(['{', ':']).next().unwrap().trim_matches(['}', ' ', '\n']);
            exports.insert(name.to_owned(), module.to_owned());
        }
    }
    exports
}

/// The first name after each `crate::`, and after each run of `super::` that gets to the root from
/// a module of this depth.
fn names_from_root(code: TokenStream, depth: usize) -> Vec<String> {
    let is_colon = |token: &TokenTree| matches!(token, TokenTree::Punct(it) if it.as_char() == ':');
    let tokens: Vec<_> = code.into_iter().filter(|token| !is_colon(token)).collect();
    let (mut names, mut supers) = (Vec::new(), 0);
    for (index, token) in tokens.iter().enumerate() {
        if let TokenTree::Group(group) = token {
            let is_module = index >= 2 && tokens[index - 2].to_string() == "mod";
            names.extend(names_from_root(group.stream(), depth + usize::from(is_module)));
            supers = 0;
            continue;
        }
        let word = token.to_string();
        supers = if word == "super" { supers + 1 } else { 0 };
        // The crate can name its own root as `rightsize`.
        if word == "crate" || word == "rightsize" || supers == depth {
            names.extend(tokens.get(index + 1).map(first_names).unwrap_or_default());
        }
    }
    names
}

/// `a` of `a`, and `a` and `c` of `{a::b, c}`.
fn first_names(token: &TokenTree) -> Vec<String> {
    let TokenTree::Group(group) = token else { return vec![token.to_string()] };
    let tokens: Vec<_> = group.stream().into_iter().map(|token| token.to_string()).collect();
    tokens.split(|token| token == ",").filter_map(|path| path.first().cloned()).collect()
}

/// A thread-local is its thread's state, and does not count.
fn count_statics(code: &str) -> usize {
    let declares_one = |line: &&str| line.split_whitespace().take(2).any(|word| word == "static");
    code.lines().filter(|line| !line.trim_start().starts_with("//")).filter(declares_one).count()
}

fn without_tests(file: &Path) -> String {
    let code = fs::read_to_string(file).unwrap();
    code.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned()
}

fn files_of(parent: &Path, module: &str) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(parent.join(module)) else {
        return vec![parent.join(module).with_extension("rs")];
    };
    let names = entries.flatten().map(|entry| entry.file_name().display().to_string());
    let names = names.filter(|name| !name.ends_with(".sh") && !name.ends_with(".md"));
    names.flat_map(|name| files_of(&parent.join(module), &name)).collect()
}
