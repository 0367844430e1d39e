//! The scripts of a folder of migrations, in the order in which they run.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::{Error, Result};

/// Far deeper than any layout of migrations, so only a loop of links gets there.
const DEPTH_LIMIT: usize = 16;

pub(super) fn files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    collect(path, 0, &mut files).map_err(Error::io("read", path))?;
    // Flyway's repeatable migrations come after all the versioned ones.
    files.sort_by_key(|it| {
        it.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"R__"))
    });
    if files.is_empty() {
        let problem = format!("`{}` holds no `.sql` file", path.display());
        return Err(Error::invalid(problem, "name the folder of migrations"));
    }
    Ok(files)
}

fn collect(directory: &Path, depth: usize, files: &mut Vec<PathBuf>) -> io::Result<()> {
    if depth == DEPTH_LIMIT {
        return Err(io::Error::other(format!("it is over {DEPTH_LIMIT} folders deep")));
    }
    let mut names =
        fs::read_dir(directory)?.map(|it| Ok(it?.file_name())).collect::<io::Result<Vec<_>>>()?;
    names.sort_by_cached_key(|name| (natural_order(name), name.clone()));
    for name in names {
        let (path, name) = (directory.join(&name), name.to_string_lossy().to_lowercase());
        if name.starts_with('.') || undoes(&name) {
            continue;
        }
        if path.is_dir() {
            collect(&path, depth + 1, files)?;
        } else if name.ends_with(".sql") {
            files.push(path);
        }
    }
    Ok(())
}

/// As diesel, sqlx and Flyway name the way down.
fn undoes(name: &str) -> bool {
    let version = name.strip_prefix('u').and_then(|rest| rest.split_once("__"));
    name == "down.sql"
        || name.ends_with(".down.sql")
        || version.is_some_and(|(version, _)| version.starts_with(|it: char| it.is_ascii_digit()))
}

/// A key that puts `2_b` before `10_a`: each number is preceded by its length.
fn natural_order(name: &OsStr) -> Vec<u8> {
    let name = name.as_encoded_bytes().to_ascii_lowercase();
    let mut key = Vec::new();
    for run in name.chunk_by(|one, next| one.is_ascii_digit() == next.is_ascii_digit()) {
        if run[0].is_ascii_digit() {
            let digits = &run[run.iter().take_while(|&&digit| digit == b'0').count()..];
            key.extend([b'0', digits.len() as u8].iter().chain(digits));
        } else {
            // A name's own end, at `_`, comes before a further part of its version, at `.`.
            key.extend(run.iter().map(|&byte| if byte == b'_' { 1 } else { byte }));
        }
    }
    key
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_ordered_by_value() {
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let versions = [(); 2].map(|()| (rng.u64(..) >> rng.u32(..64), rng.u8(..12)));
            let [one, other] = versions.map(|(major, minor)| {
                let (padding, prefix) = (rng.usize(..24), rng.choice(['v', 'V']).unwrap());
                let minor = if minor == 0 { String::new() } else { format!(".{minor}") };
                natural_order(format!("{prefix}{major:0padding$}{minor}__x.sql").as_ref())
            });
            assert_eq!(one.cmp(&other), versions[0].cmp(&versions[1]), "{versions:?}");
        }
    }

    #[test]
    fn a_folder_gives_only_the_scripts_that_go_up() {
        let dir = tempfile::tempdir().unwrap();
        let names = [
            "1_a/up.sql",
            "2_b.up.sql",
            "10_c.SQL",
            "users__all.sql",
            "V1__d.sql",
            "R__views.sql",
            "U1__d.sql",
            "1_a/down.sql",
            "2_b.down.sql",
            "._x.sql",
            "a.md",
        ];
        fs::create_dir(dir.path().join("1_a")).unwrap();
        names.iter().for_each(|name| fs::write(dir.path().join(name), "").unwrap());
        assert_eq!(
            files(dir.path()).unwrap(),
            names[..6].iter().map(|it| dir.path().join(it)).collect::<Vec<_>>()
        );
    }
}
