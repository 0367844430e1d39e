//! `rightsize checkpoint`. Each checkpoint is handled by the backend that captured it.

use std::path::Path;

use serde::Serialize;

use super::arguments::Format;
use super::listing::{self, Row};
use super::{Outcome, backends, say};
use crate::{Checkpoint, Error, cleanup};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Listed<'a> {
    name: &'a str,
    backend: &'a str,
    created_iso: Option<String>,
    #[serde(rename = "ref")]
    reference: &'a str,
}

pub(super) async fn list(format: Format) -> Outcome {
    let checkpoints = Checkpoint::list().await?;
    Ok(listing::print(&checkpoints.iter().map(Listed::of).collect::<Vec<_>>(), format)?)
}

pub(super) async fn remove(name: &str) -> Outcome {
    match recorded(name).await? {
        Some(checkpoint) if backends::driver(checkpoint.backend()).is_none() => {
            let (backend, files) = (checkpoint.backend(), checkpoint.reference());
            eprintln!("warning: this build has no `{backend}` backend, so `{files}` stays");
        }
        Some(checkpoint) => use_backend_of(&checkpoint).await?,
        // Its record may be there, but corrupt.
        None => {}
    }
    if !Checkpoint::remove(name).await? {
        return Err(unknown(name).into());
    }
    Ok(say!("removed checkpoint {name}")?)
}

pub(super) async fn export(name: &str, file: &Path) -> Outcome {
    let checkpoint = recorded(name).await?.ok_or_else(|| unknown(name))?;
    use_backend_of(&checkpoint).await?;
    checkpoint.export(file).await?;
    Ok(say!("exported checkpoint {name} to {}", file.display())?)
}

pub(super) async fn import(file: &Path) -> Outcome {
    let (checkpoint, artifact) = Checkpoint::unpack(file).await?;
    let Some(name) = checkpoint.name().map(str::to_owned) else {
        let problem =
            format!("the checkpoint in `{}` has no name to keep it under", file.display());
        return Err(Error::invalid(problem, "use `Checkpoint::import` in the test itself").into());
    };
    use_backend_of(&checkpoint).await?;
    checkpoint.install(artifact).await?;
    Ok(say!("imported checkpoint {name}")?)
}

async fn recorded(name: &str) -> Outcome<Option<Checkpoint>> {
    Ok(Checkpoint::list().await?.into_iter().find(|checkpoint| checkpoint.name() == Some(name)))
}

async fn use_backend_of(checkpoint: &Checkpoint) -> Outcome {
    backends::connect(checkpoint.backend()).await.map(cleanup::use_without_sweep)
}

fn unknown(name: &str) -> Error {
    let problem = format!("no checkpoint is named `{name}`");
    Error::invalid(problem, "`rightsize checkpoint list` shows them")
}

impl<'a> Listed<'a> {
    fn of(checkpoint: &'a Checkpoint) -> Self {
        let iso = |time| humantime::format_rfc3339_seconds(time).to_string();
        Self {
            name: checkpoint.name().unwrap_or_default(),
            backend: checkpoint.backend(),
            created_iso: checkpoint.created().map(iso),
            reference: checkpoint.reference(),
        }
    }
}

impl Row<4> for Listed<'_> {
    const HEADINGS: [&'static str; 4] = ["NAME", "BACKEND", "CREATED", "REFERENCE"];

    fn cells(&self) -> [String; 4] {
        let created = self.created_iso.as_deref().unwrap_or("unknown");
        [self.name, self.backend, created, self.reference].map(str::to_owned)
    }
}
