//! The macros of rightsize. They are documented where that crate exports them.
//!
//! Each is parsed, validated and expanded in turn. A mistake still yields the user's items, so that
//! no false errors follow from it.

mod containers;
mod errors;
mod parameter;
mod test;

use proc_macro::TokenStream;

/// Declares fixtures.
#[proc_macro]
pub fn containers(input: TokenStream) -> TokenStream {
    containers::expand(input.into()).into()
}

/// Marks a test that takes fixtures.
#[proc_macro_attribute]
pub fn test(options: TokenStream, item: TokenStream) -> TokenStream {
    test::expand(options.into(), item.into()).into()
}
