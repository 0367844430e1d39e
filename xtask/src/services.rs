//! The tests of the optional modules.

use anyhow::Result;

use crate::backends::Backends;
use crate::images::{self, Source};
use crate::passes::Pass;

/// The images are large, and the modules ask nothing of a backend that the contract does not.
const BACKENDS: [&str; 2] = ["docker", "native"];

/// Gives those backends the images, and gives a pass for each.
pub(crate) async fn prepare(backends: &Backends, source: Source) -> Result<Vec<Pass>> {
    let mut chosen = backends.usable.clone();
    chosen.retain(|backend| BACKENDS.contains(&backend.name));
    images::provide(&chosen, &images::SERVICES, source).await?;
    Ok(chosen.iter().map(|backend| Pass::services(backend.name)).collect())
}
