//! `name: &Fixture`, as both macros take it.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{FnArg, Pat, Path, Type};

use crate::errors::Errors;

pub(crate) struct Parameter {
    pub(crate) pattern: Pat,
    pub(crate) fixture: Type,
}

impl Parameter {
    /// Keeps the well-formed parameters, and reports the others.
    pub(crate) fn check_all<'a>(
        arguments: impl IntoIterator<Item = &'a FnArg>,
        errors: &mut Errors,
    ) -> Vec<Self> {
        let mut parameters: Vec<Self> = Vec::new();
        for argument in arguments {
            let Some(parameter) = errors.keep(Self::check(argument)) else { continue };
            let name = spelling(&parameter.fixture);
            if parameters.iter().any(|earlier| spelling(&earlier.fixture) == name) {
                let message = format!(
                    "`{name}` is asked for twice, but a test has only one of each fixture\n\
                     hint: for a second instance, declare a second fixture"
                );
                errors.at(&parameter.fixture, message);
            } else {
                parameters.push(parameter);
            }
        }
        parameters
    }

    fn check(argument: &FnArg) -> syn::Result<Self> {
        let FnArg::Typed(typed) = argument else {
            return Err(syn::Error::new_spanned(argument, "`self` is not a fixture"));
        };
        let Type::Reference(reference) = ungrouped(&typed.ty) else {
            let message = format!(
                "`{}` is not a fixture\nhint: ask for a fixture by reference, as in `name: &Name`",
                spelling(&typed.ty)
            );
            return Err(syn::Error::new_spanned(&typed.ty, message));
        };
        if let Some(mutability) = &reference.mutability {
            let message = "a fixture cannot be borrowed mutably\nhint: its methods take `&self`";
            return Err(syn::Error::new_spanned(mutability, message));
        }
        if let Some(lifetime) = reference.lifetime.as_ref().filter(|it| it.ident == "static") {
            let message = "a fixture cannot be borrowed for `'static`\nhint: clone it to keep it";
            return Err(syn::Error::new_spanned(lifetime, message));
        }
        let fixture = ungrouped(&reference.elem).clone();
        if matches!(fixture, Type::ImplTrait(_) | Type::TraitObject(_) | Type::Slice(_)) {
            let message = format!(
                "`{}` is not a fixture\nhint: name a type that `containers!` declares",
                fixture.to_token_stream()
            );
            return Err(syn::Error::new_spanned(fixture, message));
        }
        Ok(Self { pattern: (*typed.pat).clone(), fixture })
    }

    /// Where errors about the fixture point: at its name, and not at the path that leads to it.
    pub(crate) fn span(&self) -> Span {
        let last = self.fixture.to_token_stream().into_iter().last();
        last.map_or_else(Span::call_site, |token| token.span())
    }

    /// The fixture's `&'static Definition`. This alone fails for a type that is not a fixture.
    pub(crate) fn definition(&self, krate: &Path) -> TokenStream {
        let fixture = &self.fixture;
        quote_spanned!(self.span()=> <#fixture as #krate::__private::Fixture>::DEFINITION)
    }
}

/// Makes rustc refuse one fixture under two spellings, which a macro cannot see.
pub(crate) fn asked_for_once(parameters: &[Parameter]) -> TokenStream {
    if parameters.len() < 2 {
        return TokenStream::new();
    }
    let claims = parameters.iter().map(|parameter| {
        let fixture = &parameter.fixture;
        quote_spanned!(parameter.span()=> impl EachFixtureIsAskedForOnce for #fixture {})
    });
    quote! {
        #[allow(dead_code)]
        trait EachFixtureIsAskedForOnce {}
        #(#claims)*
    }
}

/// A type that came through `macro_rules!` is wrapped in an invisible group.
fn ungrouped(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungrouped(&group.elem),
        Type::Paren(paren) => ungrouped(&paren.elem),
        other => other,
    }
}

pub(crate) fn spelling(tokens: impl ToTokens) -> String {
    tokens.to_token_stream().to_string().replace(' ', "")
}
