//! Images from a Dockerfile. Each is tagged by all that goes into it, and built once.

mod build;
mod context;
mod identity;
mod ignore;
mod stages;
mod syntax;
mod variables;

use std::{fs, path};

pub(super) use self::build::ensure;
use crate::spec::{Build, Dockerfile};
use crate::{Error, Result};

impl Build {
    fn text(&self) -> Result<String> {
        if let Dockerfile::Text(text) = &self.dockerfile {
            return Ok(text.clone());
        }
        let path = self.path().expect("a Dockerfile that is no text has a path");
        fs::read_to_string(&path).map_err(|cause| {
            let path = path::absolute(&path).unwrap_or(path);
            let hint = match cause.kind() {
                std::io::ErrorKind::InvalidData => "save it as UTF-8",
                _ => "name it with `with_dockerfile`, whose relative paths start at the working directory",
            };
            Error::invalid(format!("cannot read the Dockerfile `{}`: {cause}", path.display()), hint)
        })
    }
}
