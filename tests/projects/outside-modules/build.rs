//! Copies the source of the modules, each switched on, of links and of Compose.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const SOURCE: &str = "../../../rightsize/src";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={SOURCE}");
    let list = fs::read_to_string(Path::new(SOURCE).join("modules/mod.rs"))?;
    for feature in list.split("feature = ").skip(1).filter_map(|rest| rest.split('"').nth(1)) {
        println!("cargo::rustc-check-cfg=cfg(feature, values(\"{feature}\"))");
        println!("cargo::rustc-cfg=feature=\"{feature}\"");
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let mut root = String::new();
    // Only the `rightsize` command uses some of Compose's reader.
    for (layer, attribute) in [("modules", ""), ("link", ""), ("compose", "#[allow(dead_code)]")] {
        // A file that has moved must not stay behind.
        let _ = fs::remove_dir_all(out.join(layer));
        copy(&Path::new(SOURCE).join(layer), &out.join(layer))?;
        root +=
            &format!("{attribute} #[path = {:?}] pub mod {layer};", out.join(layer).join("mod.rs"));
    }
    fs::write(out.join("root.rs"), root)
}

fn copy(source: &Path, target: &Path) -> io::Result<()> {
    if source.is_file() {
        let code = fs::read_to_string(source)?;
        // Unit tests are not part of a module.
        let code = code.split("#[cfg(test)]").next().unwrap_or_default();
        return fs::write(target, code.lines().map(as_a_user_writes_it).collect::<String>());
    }
    fs::create_dir_all(target)?;
    for entry in fs::read_dir(source)? {
        let name = entry?.file_name();
        copy(&source.join(&name), &target.join(&name))?;
    }
    Ok(())
}

/// Only rightsize can add methods to its builder. A user's module puts them in a trait.
fn as_a_user_writes_it(line: &str) -> String {
    let adds_to_builder = line.starts_with("impl")
        && line.contains("Builder")
        && !line.contains(" for ")
        && !line.contains("ComposeBuilder")
        && !line.contains("LinkBuilder");
    if adds_to_builder {
        format!("#[easy_ext::ext] #[allow(dead_code)] {line}\n")
    } else {
        format!("{line}\n")
    }
}
