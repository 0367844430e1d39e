//! Makes each page the documentation of a module, so that a new page needs no listing.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=../../../docs");
    let mut pages = vec![fs::canonicalize("../../../README.md")?];
    for entry in fs::read_dir(fs::canonicalize("../../../docs")?)? {
        pages.push(entry?.path());
    }
    pages.retain(|page| page.extension().is_some_and(|extension| extension == "md"));
    let module = |page: &Path| {
        let name = page.file_stem().unwrap_or_default().to_string_lossy();
        let name = name.to_lowercase().replace('-', "_");
        format!("#[doc = include_str!({page:?})] mod r#{name} {{}}\n")
    };
    let modules: String = pages.iter().map(|page| module(page)).collect();
    fs::write(Path::new(&env::var_os("OUT_DIR").expect("cargo sets it")).join("pages.rs"), modules)
}
