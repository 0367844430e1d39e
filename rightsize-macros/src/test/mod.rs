mod cases;
mod expand;
mod options;
mod parse;

use proc_macro2::TokenStream;
use quote::quote;

use self::options::Options;
use self::parse::Function;
use crate::errors::Errors;

pub(crate) fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let Some(function) = errors.keep(syn::parse2::<Function>(item.clone())) else {
        return quote!(#errors #item);
    };
    let options = Options::parse(options, &function.signature, &mut errors);
    let parameters = function.validate(&mut errors);
    let cases = cases::all(&parameters, &mut errors);
    if errors.is_empty() {
        expand::Test { function: &function, parameters: &parameters, options: &options }
            .expand(&cases)
    } else {
        let fallback = expand::fallback(&function);
        quote!(#errors #fallback)
    }
}
