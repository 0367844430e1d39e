//! What the cases are written with.

pub(super) mod backend;
mod guest;
pub(super) mod memory;
pub(super) mod process;
mod skips;
pub(super) mod spy;
pub(super) mod tree;

use std::fmt::Display;
use std::time::{Duration, Instant};

pub(super) use guest::{BUSYBOX, IDLE, Shell, busybox_archive, get, get_from, idle, shell, web};
pub use skips::report_skip;
pub(super) use skips::skip_case;

use crate::{BoxError, Error, Result};

pub(super) const ONLY_THE_REFUSAL: &str =
    "the backend lacks the capability, so only its refusal is checked";

pub(super) type Outcome<T = ()> = Result<T, BoxError>;

/// Asserts that a call failed with the given variant of [`Error`], and gives the error's text.
macro_rules! assert_fails {
    ($result:expr, $variant:ident) => {
        match $result {
            Err(error @ $crate::Error::$variant { .. }) => $crate::contract::support::chain(&error),
            Err(error) => panic!("expected `{}`, got {error:?}", stringify!($variant)),
            Ok(_) => panic!("expected `{}`, but the call succeeded", stringify!($variant)),
        }
    };
}
pub(super) use assert_fails;

/// Ends a case that needs a capability that the backend lacks. Another case checks the refusal.
macro_rules! require {
    ($capability:ident) => {
        if !$crate::capabilities().await?.$capability {
            let reason = concat!("the backend lacks `", stringify!($capability), "`");
            $crate::contract::support::skip_case(reason);
            return Ok(());
        }
    };
}
pub(super) use require;

/// An error with its causes, as a failed test prints it.
pub(super) fn chain(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// The text of a failure whose variant is not part of the contract.
#[track_caller]
pub(super) fn failure<T>(result: Result<T>) -> String {
    chain(&result.err().expect("the call should have failed"))
}

/// Ends a case whose backend lacks the capability, which it must have said in a typed error.
#[track_caller]
pub(super) fn refused<T>(result: Result<T>) -> Outcome {
    let error = result.err().expect("a call that needs a missing capability should fail");
    assert!(matches!(error, Error::Unsupported { .. }), "expected `Unsupported`, got {error:?}");
    skip_case(ONLY_THE_REFUSAL);
    Ok(())
}

#[track_caller]
pub(super) fn assert_mentions<const N: usize>(text: impl Display, facts: [&str; N]) {
    let text = text.to_string();
    for fact in facts {
        assert!(text.contains(fact), "`{fact}` is missing from:\n{text}");
    }
}

/// A span of time, stretched by `RIGHTSIZE_TIMEOUT_SCALE` as the library's own timeouts are.
pub(super) fn seconds(count: u64) -> Duration {
    let scale = std::env::var("RIGHTSIZE_TIMEOUT_SCALE").ok();
    let scale = scale.and_then(|scale| scale.trim().parse().ok()).unwrap_or(1.0);
    Duration::from_secs(count).mul_f64(scale)
}

/// Polls until `holds`, for long enough that only a fault runs out of time.
pub(super) async fn eventually(what: &str, holds: impl AsyncFn() -> Outcome<bool>) -> Outcome {
    let deadline = Instant::now() + seconds(30);
    while !holds().await? {
        if Instant::now() > deadline {
            return Err(format!("gave up waiting until {what}").into());
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Ok(())
}

/// Eight hexadecimal digits that keep a case's names apart from everyone else's.
pub(super) fn nonce() -> String {
    format!("{:08x}", fastrand::u32(..))
}
