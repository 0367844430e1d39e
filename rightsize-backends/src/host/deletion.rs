//! Deleting trees of files.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::{fs, thread};

/// The threads wait for the disk, so the number of cores does not matter.
const MOST_THREADS: usize = 16;

/// Fewer files are not worth a thread.
const FILES_PER_THREAD: usize = 64;

/// Deletes a tree that may be gone already, and that nothing writes to. Links are not followed.
///
/// Where a file system discards each file's blocks before it answers, as ext4 without a journal
/// does, a file takes milliseconds. A database has thousands, so they are deleted side by side.
pub fn delete_tree(directory: &Path) -> io::Result<()> {
    let files = files_in(directory);
    let share = files.len().div_ceil(MOST_THREADS).max(FILES_PER_THREAD);
    // What is left, or fails here, is deleted or reported below.
    thread::scope(|scope| {
        for files in files.chunks(share).filter(|files| files.len() >= FILES_PER_THREAD) {
            let delete = move || files.iter().for_each(|file| _ = fs::remove_file(file));
            let _ = thread::Builder::new().spawn_scoped(scope, delete);
        }
    });
    match fs::remove_dir_all(directory) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

/// The regular files, as far as they can be listed.
fn files_in(root: &Path) -> Vec<PathBuf> {
    let mut directories = Vec::from_iter((!root.is_symlink()).then(|| root.to_owned()));
    let mut files = Vec::new();
    while let Some(directory) = directories.pop() {
        for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
            match entry.file_type() {
                Ok(kind) if kind.is_dir() => directories.push(entry.path()),
                Ok(kind) if kind.is_file() => files.push(entry.path()),
                _ => {}
            }
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(directory: &Path, count: usize) {
        fs::create_dir_all(directory).unwrap();
        (0..count).for_each(|number| fs::write(directory.join(number.to_string()), "").unwrap());
    }

    #[test]
    fn a_tree_of_any_size_goes_and_may_be_gone_already() {
        let dir = tempfile::tempdir().unwrap();
        let tree = dir.path().join("tree");
        for count in [0, 1, FILES_PER_THREAD, MOST_THREADS * FILES_PER_THREAD + 1] {
            fill(&tree.join("a/b"), count);
            delete_tree(&tree).unwrap();
            assert!(!tree.exists(), "{count}");
        }
        delete_tree(&tree).unwrap();
    }

    #[cfg(unix)]
    #[test]
    fn what_a_link_leads_to_stays() {
        let dir = tempfile::tempdir().unwrap();
        let [other, tree, link] = ["other", "tree", "link"].map(|name| dir.path().join(name));
        fill(&other, 2 * FILES_PER_THREAD);
        fill(&tree, 0);
        std::os::unix::fs::symlink(&other, tree.join("link")).unwrap();
        std::os::unix::fs::symlink(&other, &link).unwrap();
        delete_tree(&tree).and(delete_tree(&link)).unwrap();
        assert!(!tree.exists() && !link.exists());
        assert_eq!(fs::read_dir(other).unwrap().count(), 2 * FILES_PER_THREAD);
    }
}
