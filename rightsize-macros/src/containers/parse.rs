use proc_macro2::{TokenStream, TokenTree};
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, FnArg, Ident, Path, Token, Type, Visibility, parse_quote, token};

use crate::errors::Errors;

pub(super) struct Input {
    pub(super) krate: Path,
    pub(super) declarations: Vec<Declaration>,
}

/// `attributes visibility Name[(name: &Fixture, ...)]: Handle = expression;`
pub(super) struct Declaration {
    pub(super) attributes: Vec<Attribute>,
    pub(super) visibility: Visibility,
    pub(super) name: Ident,
    pub(super) arguments: Punctuated<FnArg, Token![,]>,
    pub(super) handle: Type,
    /// `None` if it is malformed, which has been reported.
    pub(super) expression: Option<Expr>,
}

pub(super) fn parse(tokens: TokenStream, errors: &mut Errors) -> Input {
    let mut input = Input { krate: parse_quote!(::rightsize), declarations: Vec::new() };
    let parser = |stream: ParseStream| {
        if stream.peek(Token![crate]) && stream.peek2(Token![=]) {
            input.krate = crate_path(stream)?;
        }
        while !stream.is_empty() {
            let Some(mut declaration) = errors.keep(stream.parse::<Declaration>()) else {
                skip_declaration(stream)?;
                continue;
            };
            declaration.expression = errors.keep(expression(stream));
            if declaration.expression.is_none() {
                skip_declaration(stream)?;
            }
            input.declarations.push(declaration);
        }
        Ok(())
    };
    let result = parser.parse2(tokens);
    // Tokens left in the brackets of a malformed declaration are no further mistake.
    if errors.is_empty() {
        errors.keep(result);
    }
    input
}

fn crate_path(stream: ParseStream) -> syn::Result<Path> {
    stream.parse::<Token![crate]>()?;
    stream.parse::<Token![=]>()?;
    let path = stream.parse()?;
    stream.parse::<Token![;]>()?;
    Ok(path)
}

impl Parse for Declaration {
    fn parse(stream: ParseStream) -> syn::Result<Self> {
        let attributes = stream.call(Attribute::parse_outer)?;
        let visibility = stream.parse()?;
        let name: Ident = stream.parse().map_err(|error| {
            syn::Error::new(error.span(), "expected a fixture, as in `Name: Handle = expression;`")
        })?;
        if stream.peek(Token![<]) {
            return Err(stream.error("a fixture cannot be generic"));
        }
        let mut arguments = Punctuated::new();
        if stream.peek(token::Paren) {
            let content;
            syn::parenthesized!(content in stream);
            arguments = content.parse_terminated(dependency, Token![,])?;
        }
        if stream.parse::<Option<Token![:]>>()?.is_none() {
            let message =
                format!("`{name}` needs its handle's type, as in `{name}: Container = …`");
            return Err(syn::Error::new(name.span(), message));
        }
        Ok(Self {
            attributes,
            visibility,
            name,
            arguments,
            handle: stream.parse()?,
            expression: None,
        })
    }
}

fn dependency(stream: ParseStream) -> syn::Result<FnArg> {
    let start = stream.span();
    let message = "expected a dependency, as in `name: &Name` or `_: &Name`";
    stream.parse().map_err(|_| syn::Error::new(start, message))
}

fn expression(stream: ParseStream) -> syn::Result<Expr> {
    stream.parse::<Token![=]>()?;
    let expression = stream.parse()?;
    match stream.parse::<Option<Token![;]>>()? {
        Some(_) => Ok(expression),
        None => Err(syn::Error::new_spanned(expression, "expected `;` after this expression")),
    }
}

fn skip_declaration(stream: ParseStream) -> syn::Result<()> {
    while !stream.is_empty() && stream.parse::<Option<Token![;]>>()?.is_none() {
        stream.parse::<TokenTree>()?;
    }
    Ok(())
}
