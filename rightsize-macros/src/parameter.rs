//! `name: &Fixture` and `#[fixture(Name, …)] name: Handle`, as both macros take them.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Attribute, FnArg, Ident, Pat, PatType, Path, Token, Type, TypePath, TypeReference};

use crate::errors::Errors;

pub(crate) struct Parameter {
    pub(crate) pattern: Pat,
    pub(crate) written_type: Type,
    /// Never empty. With several, there is a test for each.
    pub(crate) fixtures: Vec<FixtureName>,
    passing: Passing,
}

/// A fixture's type, as the user has written it.
#[derive(Clone)]
pub(crate) struct FixtureName(Type);

/// What a parameter gets.
#[derive(Clone, Copy)]
enum Passing {
    Fixture,
    HandleByReference,
    HandleByClone,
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
            let earlier = parameters.iter().filter_map(Self::only_fixture);
            if errors.keep(refuse_repeats(earlier.chain(parameter.only_fixture()))).is_some() {
                parameters.push(parameter);
            }
        }
        parameters
    }

    /// `None` if it names several.
    pub(crate) fn only_fixture(&self) -> Option<&FixtureName> {
        self.fixtures.first().filter(|_| self.fixtures.len() == 1)
    }

    /// Its value, out of `leases`, which has `fixture`.
    pub(crate) fn argument(
        &self,
        fixture: &FixtureName,
        leases: &Ident,
        krate: &Path,
    ) -> TokenStream {
        let as_fixture = fixture.as_fixture(krate);
        let whole = quote_spanned!(fixture.span()=> #as_fixture::__among(#leases));
        let handle = quote_spanned!(fixture.span()=> #as_fixture::__handle(#whole));
        // Through a variable, so that a mismatch is between the handle's type and the written one.
        let blamed = Span::mixed_site().located_at(self.written_type.span());
        match self.passing {
            Passing::Fixture => whole,
            Passing::HandleByReference => quote_spanned!(blamed=> { let handle = #handle; handle }),
            Passing::HandleByClone => quote_spanned! {blamed=>
                { let handle = #handle; let clone = ::core::clone::Clone::clone(handle); clone }
            },
        }
    }

    fn check(argument: &FnArg) -> syn::Result<Self> {
        let FnArg::Typed(PatType { attrs, pat, ty, .. }) = argument else {
            return Err(syn::Error::new_spanned(argument, "`self` is not a fixture"));
        };
        let reference = match ungrouped(ty) {
            Type::Reference(reference) => Some(check_borrow(reference)?),
            _ => None,
        };
        let (fixtures, passing) = match (named_fixtures(attrs)?, reference) {
            (Some(names), Some(_)) => (names, Passing::HandleByReference),
            (Some(names), None) => (names, Passing::HandleByClone),
            (None, Some(borrowed)) => (vec![FixtureName::check(borrowed)?], Passing::Fixture),
            (None, None) => {
                let name = spelling(ty);
                let message = format!(
                    "`{name}` is not a reference to a fixture\n\
                     hint: ask for a fixture as `name: &Name`, or for its handle as \
                     `#[fixture(Name)] name: Handle`"
                );
                return Err(syn::Error::new_spanned(ty, message));
            }
        };
        Ok(Self { pattern: (**pat).clone(), written_type: (**ty).clone(), fixtures, passing })
    }
}

impl FixtureName {
    fn check(borrowed: &Type) -> syn::Result<Self> {
        if matches!(borrowed, Type::ImplTrait(_) | Type::TraitObject(_) | Type::Slice(_)) {
            let message = format!(
                "`{}` is not a fixture\nhint: name a type that `containers!` declares",
                borrowed.to_token_stream()
            );
            return Err(syn::Error::new_spanned(borrowed, message));
        }
        Ok(Self(borrowed.clone()))
    }

    /// Where errors about it point: at its name, and not at the path that leads to it.
    pub(crate) fn span(&self) -> Span {
        let last = self.0.to_token_stream().into_iter().last();
        last.map_or_else(Span::call_site, |token| token.span())
    }

    /// Its `&'static Definition`.
    pub(crate) fn definition(&self, krate: &Path) -> TokenStream {
        let as_fixture = self.as_fixture(krate);
        quote_spanned!(self.span()=> #as_fixture::DEFINITION)
    }

    /// Each use goes through this, so that a type that is not a fixture is one error.
    fn as_fixture(&self, krate: &Path) -> TokenStream {
        quote_spanned!(self.span()=> <#self as #krate::Fixture>)
    }
}

impl ToTokens for FixtureName {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.0.to_tokens(tokens);
    }
}

pub(crate) fn is_fixture_attribute(attribute: &Attribute) -> bool {
    attribute.path().is_ident("fixture")
}

/// Those in a parameter's `#[fixture]`, if it has one.
fn named_fixtures(attributes: &[Attribute]) -> syn::Result<Option<Vec<FixtureName>>> {
    let mut attributes = attributes.iter().filter(|attribute| is_fixture_attribute(attribute));
    let Some(attribute) = attributes.next() else { return Ok(None) };
    if let Some(second) = attributes.next() {
        let message = "`#[fixture]` is given twice\n\
                       hint: for a test with each, write `#[fixture(One, Other)]`";
        return Err(syn::Error::new_spanned(second, message));
    }
    let paths = attribute.parse_args_with(Punctuated::<TypePath, Token![,]>::parse_terminated);
    let names: Vec<_> = paths.into_iter().flatten().map(|it| FixtureName(Type::Path(it))).collect();
    if names.is_empty() {
        let message = "`#[fixture]` takes the names of fixtures, as in `#[fixture(Pool)]`";
        return Err(syn::Error::new_spanned(attribute, message));
    }
    refuse_repeats(&names).map(|()| Some(names))
}

/// Gives the type that is borrowed.
fn check_borrow(reference: &TypeReference) -> syn::Result<&Type> {
    let borrowed = ungrouped(&reference.elem);
    if let Some(mutability) = &reference.mutability {
        let message = "a fixture cannot be borrowed mutably\n\
                       hint: take a clone of its handle, as in `#[fixture(Name)] mut name: Handle`";
        return Err(syn::Error::new_spanned(mutability, message));
    }
    // A handle may itself be a `&'static str`.
    let lifetime = reference.lifetime.as_ref().filter(|_| spelling(borrowed) != "str");
    if let Some(lifetime) = lifetime.filter(|it| it.ident == "static") {
        let message = "a fixture cannot be borrowed for `'static`\nhint: clone it to keep it";
        return Err(syn::Error::new_spanned(lifetime, message));
    }
    Ok(borrowed)
}

fn refuse_repeats<'a>(fixtures: impl IntoIterator<Item = &'a FixtureName>) -> syn::Result<()> {
    let mut names = Vec::new();
    for fixture in fixtures {
        let name = spelling(fixture);
        if names.contains(&name) {
            let message = format!(
                "`{name}` is asked for twice, but a test has only one of each fixture\n\
                 hint: for a second instance, declare a second fixture"
            );
            return Err(syn::Error::new_spanned(fixture, message));
        }
        names.push(name);
    }
    Ok(())
}

/// Makes rustc refuse one fixture under two spellings, which a macro cannot see.
pub(crate) fn asked_for_once(parameters: &[Parameter]) -> TokenStream {
    let fixtures: Vec<_> = parameters.iter().filter_map(Parameter::only_fixture).collect();
    if fixtures.len() < 2 {
        return TokenStream::new();
    }
    let claims = (fixtures.iter())
        .map(|&it| quote_spanned!(it.span()=> impl EachFixtureIsAskedForOnce for #it {}));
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
