use std::sync::Mutex;

use rightsize::containers;

use super::{One, Two, Value};

containers! {}

containers! {
    #[allow(non_camel_case_types)]
    r#type(r#fn: &One): u32 = Value(**r#fn + 10);

    /// Documented, restricted, and with empty parentheses.
    pub(super) Empty(): &'static str = Value("empty");

    Parsed(two: &crate::macros::Two,): u32 = Value(format!("4{}", **two).parse::<u32>()?);

    Awaited: u32 = Value(async { 7 }.await);

    Block: Vec<u32> = {
        let first = 1;
        Value(vec![first, 2])
    };

    /// These are the names of the expansion's own variables.
    Hygienic(launch: &One, resource: &Two, handle: &Awaited): u32 =
        Value(**launch + **resource + **handle);

    #[cfg(test)]
    Conditional: &'static str = Value("on");
    #[cfg(not(test))]
    Conditional(_: &Missing): Missing = missing();

    Log: Mutex<Vec<&'static str>> = Value(Mutex::default());
    Left(log: &Log): () = noted(log, "left");
    Right(log: &Log): () = noted(log, "right");
}

fn noted(log: &Log, name: &'static str) -> Value<()> {
    log.lock().unwrap().push(name);
    Value(())
}

macro_rules! doubled {
    ($name:ident, $dependency:ty) => {
        containers! {
            $name(number: &$dependency): u32 = Value(**number * 2);
        }
    };
}
doubled!(Four, Two);

#[rightsize::test]
fn raw_identifiers(r#match: &r#type) {
    assert_eq!(**r#match, 11);
}

#[rightsize::test]
fn expressions(empty: &Empty, parsed: &Parsed, awaited: &Awaited, block: &Block) {
    assert_eq!((**empty, **parsed, **awaited, &block[..]), ("empty", 42, 7, &[1, 2][..]));
}

#[rightsize::test]
fn the_users_names_never_clash_with_ours(fixtures: &Hygienic) {
    assert_eq!(**fixtures, 10);
}

#[rightsize::test]
fn a_fixture_follows_its_cfg(conditional: &Conditional) {
    assert_eq!(**conditional, "on");
}

#[rightsize::test]
fn declared_by_another_macro(four: &Four) {
    assert_eq!(**four, 4);
}

#[rightsize::test]
fn both_sides_of_a_diamond_get_the_tests_own_instance(_: &Left, _: &Right, log: &Log) {
    let mut entries = log.lock().unwrap().clone();
    entries.sort();
    assert_eq!(entries, ["left", "right"]);
}

mod without_a_prelude {
    #![no_implicit_prelude]

    ::rightsize::containers! {
        #[shared]
        Base: u32 = crate::macros::Value(5);
        #[shared]
        Next(base: &Base): u32 = crate::macros::Value(**base + 1);
    }

    #[::rightsize::test]
    async fn expansions_need_no_name_in_scope(base: &Base, next: &Next) {
        ::std::assert_eq!((**base, **next), (5, 6));
    }
}
