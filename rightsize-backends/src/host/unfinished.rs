//! Files and directories that get their real name only once they are whole.
//!
//! A writer that is killed leaves one behind, which a later writer to that directory removes.

use std::fs::{self, DirEntry};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use tempfile::{NamedTempFile, TempDir};

use super::{create_parent, delete_tree};

const PREFIX: &str = ".rightsize-unfinished-";

/// No live writer takes this long.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// Writes a file so that a reader sees all of the old content or all of the new.
pub fn write_atomically(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = unfinished_file(create_parent(path)?)?;
    file.write_all(content)?;
    file.persist(path)?;
    Ok(())
}

/// A file that is to be renamed within `parent`.
pub fn unfinished_file(parent: &Path) -> io::Result<NamedTempFile> {
    prepare(parent).tempfile_in(parent)
}

/// A directory whose content is to be moved into `parent`.
pub fn unfinished_directory(parent: &Path) -> io::Result<TempDir> {
    prepare(parent).tempdir_in(parent)
}

/// Removes what was abandoned in `parent`, and gives the maker of a new name there.
pub(crate) fn prepare(parent: &Path) -> tempfile::Builder<'static, 'static> {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten().filter(is_abandoned) {
        let _ = fs::remove_file(entry.path()).or_else(|_| delete_tree(&entry.path()));
    }
    let mut builder = tempfile::Builder::new();
    builder.prefix(PREFIX);
    builder
}

fn is_abandoned(entry: &DirEntry) -> bool {
    let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
    entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
        && age().is_some_and(|age| age > ABANDONED_AFTER)
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs::File;
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn a_write_removes_what_killed_writers_left_and_nothing_else() {
        let dir = tempfile::tempdir().unwrap();
        let file = || unfinished_file(dir.path()).unwrap().keep().unwrap().1;
        let (killed, live) = (file(), file());
        let tree = unfinished_directory(dir.path()).unwrap().keep();
        let users = dir.path().join(".tmpAbC123");
        for path in [&tree.join("half"), &users] {
            fs::write(path, "").unwrap();
        }
        for path in [&killed, &tree, &users] {
            let long_ago = SystemTime::now() - 2 * ABANDONED_AFTER;
            File::open(path).unwrap().set_modified(long_ago).unwrap();
        }

        let record = dir.path().join("record");
        write_atomically(&record, b"whole").unwrap();

        let mut left: Vec<_> =
            fs::read_dir(dir.path()).unwrap().map(|entry| entry.unwrap().path()).collect();
        left.sort();
        assert_eq!(left, [live, users, record]);
    }
}
