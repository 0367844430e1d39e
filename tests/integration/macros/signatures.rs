use std::process::ExitCode;

use rightsize::BoxError;

use super::{One, Two};

#[rightsize::test]
fn r#loop() {
    assert!(std::thread::current().name().unwrap().ends_with("loop"));
}

#[rightsize::test]
fn returns_a_result(one: &One) -> Result<(), BoxError> {
    assert_eq!("1".parse::<u32>()?, **one);
    Ok(())
}

#[rightsize::test]
async fn returns_an_anyhow_result(two: &Two) -> anyhow::Result<()> {
    anyhow::ensure!(**two == 2);
    Ok(())
}

#[rightsize::test]
fn returns_an_exit_code(one: &One) -> ExitCode {
    if **one == 1 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

#[rightsize::test]
#[expect(clippy::needless_lifetimes)]
fn names_a_lifetime<'a>(one: &'a One) {
    assert_eq!(**one, 1);
}

#[rightsize::test]
fn a_clone_moves_to_another_thread(two: &Two) {
    let two = Two::clone(two);
    assert_eq!(std::thread::spawn(move || *two).join().unwrap(), 2);
}

#[rightsize::test]
#[should_panic = "is 1"]
async fn panics_as_expected(one: &One) {
    panic!("it is {}", **one);
}

#[rightsize::test]
#[cfg(not(test))]
fn is_not_compiled(_: &Missing) {}

mod named_like_its_subject {
    pub(super) fn double(number: u32) -> u32 {
        number * 2
    }

    mod tests {
        #[rightsize::test]
        fn double(two: &crate::macros::Two) {
            use super::*;
            assert_eq!(double(**two), 4);
        }
    }
}

macro_rules! equals {
    ($name:ident, $fixture:ty, $expected:expr) => {
        #[rightsize::test]
        async fn $name(number: &$fixture) {
            assert_eq!(**number, $expected);
        }
    };
}
equals!(written_by_another_macro, Two, 2);
