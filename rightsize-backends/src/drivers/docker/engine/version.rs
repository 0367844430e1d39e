//! Versions of the engine's API.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;

use bollard::API_DEFAULT_VERSION as BOLLARD;

use crate::{Failure, Result};

/// From that of Docker 20.10 and Podman 4.
pub(super) const OURS: RangeInclusive<Version> =
    Version(1, 41)..=Version(BOLLARD.major_version, BOLLARD.minor_version);

/// Before it, the tail of a log joins a part of a line to the line before, or loses it.
pub(super) const PODMAN_WITH_SOUND_TAILS: Version = Version(4, 7);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Version(usize, usize);

impl Version {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split('.').map(|number| number.parse().ok());
        Some(Self(numbers.next()??, numbers.next()??))
    }
}

impl Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", self.0, self.1)
    }
}

/// The newest version that both sides speak.
pub(super) fn agree(theirs: RangeInclusive<Version>) -> Result<Version> {
    let newest = *theirs.end().min(OURS.end());
    if theirs.contains(&newest) && OURS.contains(&newest) {
        return Ok(newest);
    }
    let behind = if theirs.end() < OURS.start() { "the engine" } else { "rightsize" };
    let [theirs, ours] =
        [theirs, OURS].map(|range| format!("{} to {}", range.start(), range.end()));
    Err(Failure::other(format!("the engine speaks API versions {theirs}, and rightsize {ours}"))
        .with_hint(format!("upgrade {behind}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_agreed_version_is_the_newest_common_one() {
        for (oldest, newest) in (0..120).flat_map(|newest| (0..=newest).map(move |it| (it, newest)))
        {
            let version = |minor| Version::parse(&format!("1.{minor}")).unwrap();
            let common = (oldest..=newest).map(version).rfind(|it| OURS.contains(it));
            assert_eq!(agree(version(oldest)..=version(newest)).ok(), common);
        }
    }
}
