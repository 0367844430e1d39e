//! `RIGHTSIZE_TIMEOUT_SCALE`, which stretches every timeout for a slow machine.

use std::env;
use std::sync::LazyLock;
use std::time::Duration;

/// The variable that holds the factor.
pub const TIMEOUT_SCALE: &str = "RIGHTSIZE_TIMEOUT_SCALE";

/// Longer than any run, yet safe to add to a clock.
const FOREVER: Duration = Duration::from_secs(365 * 24 * 3600);

/// Stretches a timeout by `RIGHTSIZE_TIMEOUT_SCALE`, as rightsize does its own.
///
/// It is for the time limits within a module's or a driver's code. A timeout that is given to
/// rightsize, or by it, is stretched already.
pub fn scale_timeout(timeout: Duration) -> Duration {
    static SCALE: LazyLock<Option<f64>> =
        LazyLock::new(|| parse_timeout_scale(&env::var(TIMEOUT_SCALE).ok()?));
    stretch(timeout, SCALE.unwrap_or(1.0))
}

/// `None` unless the text is a positive number.
pub fn parse_timeout_scale(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|scale: &f64| scale.is_finite() && *scale > 0.0)
}

fn stretch(timeout: Duration, scale: f64) -> Duration {
    Duration::try_from_secs_f64(timeout.as_secs_f64() * scale).unwrap_or(FOREVER).min(FOREVER)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_timeout_overflows() {
        assert_eq!(stretch(Duration::from_secs(2), 2.5), Duration::from_secs(5));
        assert_eq!(stretch(Duration::MAX, 2.5), FOREVER);
    }
}
