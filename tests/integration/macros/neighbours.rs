//! Other crates' test attributes, above and below ours.

use std::sync::Mutex;

use rstest::rstest;
use serial_test::{is_locked_serially, serial};

use super::{One, Two};

#[rightsize::test]
#[serial]
fn serial_test_below(one: &One) {
    assert!(is_locked_serially(None));
    assert_eq!(**one, 1);
}

#[rightsize::test]
#[serial(ledger)]
async fn serial_test_below_an_async_test(two: &Two) -> anyhow::Result<()> {
    assert!(is_locked_serially(Some("ledger")));
    assert_eq!(**two, 2);
    Ok(())
}

#[rightsize::test]
#[test_log::test]
async fn test_log_below(one: &One) {
    static RUNS: Mutex<u32> = Mutex::new(0);
    let mut runs = RUNS.lock().unwrap();
    *runs += **one;
    assert_eq!(*runs, 1, "the test is registered twice");
    assert_ne!(log::max_level(), log::LevelFilter::Off);
}

#[rstest]
#[case(1, 3)]
#[case(40, 42)]
#[rightsize::test]
async fn rstest_above(#[case] number: u32, #[case] sum: u32, #[ignore] two: &Two) {
    assert_eq!(number + **two, sum);
}

#[rstest]
#[rightsize::test]
fn rstest_above_a_test_that_is_not_async(#[values(2, 4)] even: u32, #[ignore] two: &Two) {
    assert_eq!(even % **two, 0);
}

rightsize::containers! {
    Three(two: &Two): u32 = async { **two + 1 };
}

#[rstest]
#[case(1)]
#[rightsize::test]
async fn rstest_above_a_test_with_a_value(#[case] number: u32, #[ignore] three: &Three) {
    assert_eq!(number + **three, 4);
}

#[rightsize::test]
#[test_log::test]
async fn test_log_below_several_tests(#[fixture(Two, Three)] number: u32) {
    assert!(number > 1);
    assert_ne!(log::max_level(), log::LevelFilter::Off);
}
