//! What a build is known by.
#![deny(unused_variables)]

use std::ffi::OsStr;
use std::path::{self, PathBuf};

use rightsize_backends::Platform;

use super::context::BuildContext;
use crate::Result;
use crate::host::{json, sha256};
use crate::spec::{Build, Dockerfile};

impl Build {
    pub(in crate::image) fn identity(&self) -> Result<String> {
        self.digest(&self.text()?, &BuildContext::gather(self)?)
    }

    /// Stands for everything but the images that it starts from.
    ///
    /// Reuse hashes rest on it, so the text that is hashed must keep its form:
    /// `("Dockerfile", "context", {"ARG": "value"}, Some("target"))`.
    pub(super) fn digest(&self, text: &str, context: &BuildContext) -> Result<String> {
        // `text` and `context` stand for the first three, and the cache does not change the result.
        let Self { context: _, dockerfile: _, added: _, arguments, target, no_cache: _ } = self;
        let mut files = context.digest_of_directory()?;
        for (path, added) in context.added() {
            let (path, digest) = (quoted(path), quoted(&added.digest()?));
            let mode = optional(added.mode.map(|mode| mode.to_string()));
            files += &format!(" ({path}, {digest}, {mode}, {})", added.writable);
        }
        let argument =
            |(name, value): (&String, &String)| format!("{}: {}", quoted(name), quoted(value));
        let arguments = arguments.iter().map(argument).collect::<Vec<_>>().join(", ");
        let target = optional(target.as_deref().map(quoted));
        Ok(sha256(format!("({}, {}, {{{arguments}}}, {target})", quoted(text), quoted(&files))))
    }

    /// The same before and after an edit, so that a build can replace the one before it.
    pub(super) fn lineage(&self, platform: &Platform) -> String {
        let Self { context, dockerfile, added, arguments, target, no_cache } = self;
        let context = context.as_ref().and_then(|context| path::absolute(context).ok());
        let context = context.map(PathBuf::into_os_string);
        let dockerfile: Option<&OsStr> = match dockerfile {
            Dockerfile::InContext => None,
            Dockerfile::Path(path) => Some(path.as_ref()),
            Dockerfile::Text(text) => Some(text.as_ref()),
        };
        let added: Vec<_> = added.iter().map(|(path, files)| (path, files.origin())).collect();
        json::digest(&(context, dockerfile, added, arguments, target, no_cache, platform))
    }
}

/// In double quotes, with the escapes of a Rust string.
fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '\'' => quoted.push(character),
            _ => quoted.extend(character.escape_debug()),
        }
    }
    quoted + "\""
}

fn optional(value: Option<String>) -> String {
    value.map_or("None".to_owned(), |value| format!("Some({value})"))
}
