//! The options of `#[tokio::test]`.

use std::rc::Rc;
use std::time::Duration;

use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::time::{self, Instant};

use super::One;

const WORKERS: usize = 3;

#[rightsize::test]
fn a_test_that_is_not_async_has_no_runtime(_: &One) {
    assert!(Handle::try_current().is_err());
}

#[rightsize::test]
async fn the_default_is_one_thread(_: &One) {
    assert_eq!(Handle::current().runtime_flavor(), RuntimeFlavor::CurrentThread);
}

#[rightsize::test(flavor = "multi_thread", worker_threads = WORKERS)]
async fn multi_thread(_: &One) {
    assert_eq!(Handle::current().runtime_flavor(), RuntimeFlavor::MultiThread);
    assert_eq!(Handle::current().metrics().num_workers(), WORKERS);
}

#[rightsize::test(flavor = "local")]
async fn local(one: &One) {
    let not_send = Rc::new(**one);
    assert_eq!(tokio::task::spawn_local(async move { *not_send }).await.unwrap(), 1);
}

#[rightsize::test(start_paused = true)]
async fn a_paused_clock_skips_ahead(_: &One) {
    let (began, year) = (Instant::now(), Duration::from_secs(365 * 24 * 3600));
    time::sleep(year).await;
    assert_eq!(began.elapsed(), year);
}

#[rightsize::test(name = "checkout")]
async fn named() {
    assert_eq!(Handle::current().name(), Some("checkout"));
}
