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
