//! Makes each page of the manual the documentation of a module, so that its examples are compiled.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=../../../docs/SUMMARY.md");
    // As in the integration tests of a package that has such a program.
    println!("cargo::rustc-env=CARGO_BIN_EXE_api=api");
    let root = fs::canonicalize("../../..")?;
    let contents = fs::read_to_string(root.join("docs/SUMMARY.md"))?;
    let pages = (contents.lines())
        .filter_map(|line| line.rsplit_once("](")?.1.strip_suffix(')'))
        // Its files make up a project, which `runs::tutorial` builds and runs.
        .filter(|&page| page != "tutorial.md")
        .map(|page| format!("docs/{page}"));
    let module = |page: String| {
        let name = page.to_lowercase().replace(['/', '-', '.'], "_");
        format!("#[doc = include_str!({:?})] mod {name} {{}}\n", root.join(page))
    };
    let modules: String = pages.chain(["README.md".to_owned()]).map(module).collect();
    fs::write(Path::new(&env::var_os("OUT_DIR").expect("cargo sets it")).join("pages.rs"), modules)
}
