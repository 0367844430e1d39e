//! `rightsize compose config`.

use super::{Outcome, say};
use crate::compose::reader::{Project, Selection, Sources};

pub(super) fn print_config(sources: &Sources) -> Outcome {
    let project = Project::read(sources, Selection::Enabled)?;
    project.warn_of_unset_variables();
    Ok(say!("{:#}", project.to_json()?)?)
}
