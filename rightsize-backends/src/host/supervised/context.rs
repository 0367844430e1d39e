use std::fmt::Display;

use crate::{Failure, Result};

/// Says what was being attempted, which an error number alone never does.
pub(crate) trait Context<T> {
    /// Fails with "cannot `action`: reason".
    fn cannot(self, action: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn cannot(self, action: impl Display) -> Result<T> {
        self.map_err(|error| Failure::other(format!("cannot {action}: {error}")))
    }
}
