mod cycles;
mod expand;
mod parse;
mod validate;
mod value;

use proc_macro2::TokenStream;
use quote::quote;

use crate::errors::Errors;

pub(crate) fn expand(input: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let input = parse::parse(input, &mut errors);
    let fixtures = validate::validate(input.declarations, &mut errors);
    let items = fixtures.iter().map(|fixture| expand::expand(fixture, &input.krate));
    quote!(#errors #(#items)*)
}
