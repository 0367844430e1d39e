//! The scripts that tests run in their forks.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::{Dialect, Script, folder};
use crate::Result;

const FILES_REMEMBERED: usize = 64;
const SMALL_FILE: usize = 64 << 10;

/// Test after test runs the same few files, and a debug build takes longer to parse one than a server
/// takes to run it. So this remembers the small ones.
pub(in crate::modules) struct ForkScripts {
    dialect: Dialect,
    recent: Mutex<VecDeque<(PathBuf, Arc<Script>)>>,
}

impl ForkScripts {
    pub(in crate::modules) fn new(dialect: Dialect) -> Self {
        Self { dialect, recent: Mutex::default() }
    }

    pub(in crate::modules) fn of_text(&self, sql: &str) -> Result<Vec<Arc<Script>>> {
        let script = Script::from_text("the script".to_owned(), sql, self.dialect)?;
        Ok(vec![script.with_private_rows().into()])
    }

    pub(in crate::modules) fn of_path(&self, path: &Path) -> Result<Vec<Arc<Script>>> {
        let recent = || self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        let known = recent()
            .iter()
            .rfind(|(known, _)| known.as_os_str() == path)
            .map(|it| Arc::clone(&it.1));
        if let Some(script) = known.filter(|it| fs::read(path).is_ok_and(|text| text == it.sql)) {
            return Ok(vec![script]);
        }
        let scripts = folder::scripts(path, self.dialect)?.into_iter();
        let scripts: Vec<_> = scripts.map(Script::with_private_rows).map(Arc::new).collect();
        if let [script] = &*scripts
            && script.sql.len() < SMALL_FILE
            && script.files_used.is_empty()
        {
            let mut recent = recent();
            if recent.len() == FILES_REMEMBERED {
                recent.pop_front();
            }
            recent.push_back((path.to_owned(), Arc::clone(script)));
        }
        Ok(scripts)
    }
}
