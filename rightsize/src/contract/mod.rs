//! The behaviour that every backend must show, as tests.
//!
//! One call in a test binary defines them all, and `RIGHTSIZE_BACKEND` says what they run on:
//!
//! ```no_run
//! rightsize::contract::suite!();
//! ```
//!
//! They need the images `busybox:1.36`, `redis:7-alpine` and `postgres:15-alpine`. No case asks
//! which backend it has, only for its [capabilities](crate::Capabilities).
//!
//! A case that needs a capability which the backend lacks ends early, and prints `skipped`, its name
//! and the reason. If `RIGHTSIZE_SKIP_LOG` names a file, `name: reason` is added to that instead.
//!
//! This module needs the feature `contract`.
//!
//! | area | what holds |
//! |---|---|
//! | lifecycle | a second stop does nothing; a half-started container is gone before its error returns |
//! | ports | an exposed port answers on 127.0.0.1; a lost race for a host port is retried |
//! | env, command | the workload sees them, byte for byte |
//! | start-time files | they are there before the first instruction, and read-only by default |
//! | runtime copy | files, bytes and directories go both ways; parents are created |
//! | exec | the real exit code, stdout and stderr |
//! | logs, follow | in order, once each, with the last unterminated line |
//! | waits | each kind gates the start, and respects its timeout |
//! | networks | members reach each other by alias; separate networks are isolated |
//! | links | a link leads to a published port; a container reaches one, and a cut ends its connection |
//! | partitions | each side reaches only itself, and the test reaches all; open connections outlast it |
//! | boot retries | a transient failure is healed and retried, and no other is |
//! | ledger, sweep | a dead run is reaped, and a live one spared |
//! | reuse | an equal definition adopts the running container |
//! | capabilities | they are fixed, and a call works exactly when it is claimed |
//! | required isolation | it is given, or refused before any work |
//! | diagnostics | the report has the contract's format, byte for byte |
//! | checkpoint gating | what cannot be captured or restored is a typed error, before any call |
//! | named checkpoints | a later process finds, lists, replaces and removes them |
//!
//! The suite also covers outages, warm starts, volumes, limits, cleanup after each way of dying, the
//! Postgres and Redis modules, and safety: forged archives, a gigabyte of logs and a gigabyte file.

mod cases;
mod fixture;
mod support;

/// Defines the contract's tests here: a module per area, with a test per case.
///
/// Call it once in a binary that has the standard test harness. Attributes given to it, such as
/// `#[ignore]`, go on every test.
#[doc(inline)]
pub use crate::__contract_suite as suite;

#[doc(hidden)]
pub mod __private {
    pub use rightsize_backends::register_driver;

    pub use super::fixture::{Chatty, use_fixture};
    pub use super::run;
    pub use super::support::report_skip;
    pub use super::support::spy::{SPY, connect_spy};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __contract_suite {
    ($(#[$attribute:meta])*) => {
        $crate::contract::__private::register_driver!(
            $crate::contract::__private::SPY,
            $crate::contract::__private::connect_spy
        );

        #[$crate::test]
        $(#[$attribute])*
        async fn a_fixture_is_ready_for_its_test(
            chatty: &$crate::contract::__private::Chatty,
        ) -> ::std::result::Result<(), $crate::BoxError> {
            $crate::contract::__private::use_fixture(chatty).await
        }

        $crate::__contract_cases!($crate::__contract_tests, [$(#[$attribute])*]);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __contract_tests {
    ($attributes:tt $($area:ident { $($case:ident)* })*) => {
        $(mod $area {
            $($crate::__contract_tests!(@test $attributes $area $case);)*
        })*
    };
    (@test [$($attribute:tt)*] $area:ident $case:ident) => {
        #[test]
        $($attribute)*
        fn $case() {
            $crate::contract::__private::run(concat!(module_path!(), "::", stringify!($case)));
        }
    };
}

/// Runs the case whose test has this path, which starts with its crate and ends `area::case`.
#[doc(hidden)]
pub fn run(path: &'static str) {
    let (_, test) = path.split_once("::").expect("a module path starts with its crate");
    support::process::CURRENT_TEST.set(test);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome = runtime
        .expect("a runtime can be built")
        .block_on(async { tokio::time::timeout(support::seconds(600), cases::named(path)).await });
    match outcome.expect("the case should end in time") {
        Err(error) if !error.is::<support::process::Finished>() => {
            panic!("{}", support::chain(&*error))
        }
        _ => {}
    }
}
