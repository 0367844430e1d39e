//! Both macros in a crate where `rightsize` names something else, and `unsafe` is forbidden.

#![forbid(unsafe_code)]

extern crate core as rightsize;
extern crate rightsize as containers;

use containers::Network;

containers::containers! {
    crate = ::containers;

    #[shared]
    Outer: Network = Network::new();
    Inner(_: &Outer): Network = Network::new();
}

#[containers::test(crate = ::containers)]
fn takes_a_path(outer: &Outer, inner: &Inner) {
    assert_ne!(outer.name(), inner.name());
    assert_eq!(rightsize::mem::size_of::<u8>(), 1, "the name is really taken");
}

#[containers::test(crate = "::containers")]
async fn takes_a_string_as_tokio_does(inner: &Inner) {
    assert_eq!(inner.resolve("db", 5432), "db:5432");
}
