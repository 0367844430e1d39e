//! The limits on what is read. Anchors, variables, ranges, `extends` and `include` can each make much of little.

use std::cell::Cell;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::node::{Node, Place, Value};
use crate::{Error, Result};

const FILE_LIMIT: usize = 2 << 20;
const MEMORY_LIMIT: usize = 64 << 20;
/// About what a value takes, besides its text.
pub(super) const NODE_SIZE: usize = 256;
/// For values, variables, `extends` and `include` within each other.
const DEPTH_LIMIT: usize = 64;

/// Each is merged with all that has come before it.
const DOCUMENT_LIMIT: usize = 500;

/// What all files of a project have come to so far.
#[derive(Default)]
pub(super) struct Budget {
    bytes: Cell<usize>,
    documents: Cell<usize>,
}

impl Budget {
    pub(super) fn count_document(&self, place: &Place) -> Result<()> {
        if self.documents.replace(self.documents.get() + 1) == DOCUMENT_LIMIT {
            let problem =
                format!("the project has more than {DOCUMENT_LIMIT} documents and included files");
            return Err(place.error(problem, "join some of them"));
        }
        Ok(())
    }

    pub(super) fn spend(&self, bytes: usize, place: &Place) -> Result<()> {
        self.bytes.set(self.bytes.get().saturating_add(bytes));
        if self.bytes.get() > MEMORY_LIMIT {
            let problem =
                format!("makes the project expand to more than {} MiB", MEMORY_LIMIT >> 20);
            return Err(
                place.error(problem, "repeat less with aliases, variables, ranges and `include`")
            );
        }
        Ok(())
    }

    /// A copy of `node` that is used at `place`, so many levels down.
    pub(super) fn copy(&self, node: &Node, place: &Place, depth: usize) -> Result<Node> {
        self.spend_on(node, place, depth).map(|()| node.clone())
    }

    fn spend_on(&self, node: &Node, place: &Place, depth: usize) -> Result<()> {
        check_depth(depth, place)?;
        self.spend(NODE_SIZE + node.text().map_or(0, str::len), place)?;
        match &node.value {
            Value::List(items) => {
                items.iter().try_for_each(|it| self.spend_on(it, place, depth + 1))
            }
            Value::Map(map) => map.iter().try_for_each(|(key, node)| {
                self.spend(key.len(), place).and_then(|()| self.spend_on(node, place, depth + 1))
            }),
            _ => Ok(()),
        }
    }
}

pub(super) fn check_depth(depth: usize, place: &Place) -> Result<()> {
    if depth > DEPTH_LIMIT {
        return Err(place.error(format!("is nested more than {DEPTH_LIMIT} deep"), "flatten it"));
    }
    Ok(())
}

/// A file's text, without a byte-order mark, and with LF for each kind of line end.
pub(super) fn read_text(path: &Path) -> std::io::Result<Result<String>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(FILE_LIMIT as u64 + 1).read_to_end(&mut bytes)?;
    let refusal =
        |problem: &str, hint| Error::invalid(format!("`{}` {problem}", path.display()), hint);
    if bytes.len() > FILE_LIMIT {
        return Ok(Err(refusal(&format!("is larger than {} MiB", FILE_LIMIT >> 20), "split it")));
    }
    let text = String::from_utf8(bytes).map_err(|_| refusal("is not UTF-8", "save it as UTF-8"));
    Ok(text
        .map(|text| text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")))
}
