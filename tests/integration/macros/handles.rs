//! `#[fixture(…)]` on a parameter.

use std::fmt::Display;
use std::thread;

use rightsize::containers;
use serial_test::{is_locked_serially, serial};

use super::{One, Two, Value};

containers! {
    Words: Vec<String> = async { vec!["a".to_owned()] };
    Text: &'static str = Value("text");
    Count(#[fixture(Words)] words: Vec<String>, #[fixture(Two)] two: &u32): usize =
        async { words.len() + *two as usize };
    Db15: u32 = Value(15);
    Db18: u32 = async { 18 };
    Type: u32 = Value(0);
}

mod old {
    rightsize::containers! {
        pub(super) Db15: u32 = async { 5 };
    }
}

/// The last part of this test's name.
fn case() -> String {
    thread::current().name().unwrap().rsplit("::").next().unwrap().to_owned()
}

#[rightsize::test]
async fn by_clone_or_by_reference(
    #[fixture(Words)] mut words: Vec<String>,
    #[fixture(super::One)] one: &u32,
    #[fixture(Text)] text: &'static str,
    count: &Count,
) {
    words.push(text.to_owned());
    assert_eq!((words.join(" "), *one, **count), ("a text".to_owned(), 1, 3));
}

#[rightsize::test]
fn each_name_has_a_test(#[fixture(Db15, Db18)] version: u32, #[fixture(One)] _: u32) {
    assert_eq!(case(), format!("db_{version}"));
}

#[rightsize::test]
#[serial(handles)]
async fn several_parameters_multiply(
    #[fixture(One, Two)] number: &u32,
    #[fixture(self::Db15, Db18)] version: u32,
) -> anyhow::Result<()> {
    let word = ["one", "two"][*number as usize - 1];
    anyhow::ensure!(is_locked_serially(Some("handles")));
    assert_eq!(case(), format!("{word}_db_{version}"));
    Ok(())
}

#[rightsize::test]
fn paths_tell_equal_names_apart(#[fixture(Db15, old::Db15)] number: u32) {
    assert_eq!(case(), if number == 15 { "db_15" } else { "old_db_15" });
}

#[rightsize::test]
#[should_panic = "it shows"]
#[expect(unused_variables)]
fn attributes_hold_for_each(#[fixture(Type, Text)] shown: impl Display) {
    let unused = 0;
    panic!("it shows {shown}");
}

#[rightsize::test]
#[cfg(not(test))]
fn is_not_compiled(#[fixture(Missing, Absent)] _: u32) {}
