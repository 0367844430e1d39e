use proc_macro2::TokenStream;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, FnArg, Signature, Visibility};

use crate::errors::Errors;
use crate::parameter::{Parameter, is_fixture_attribute, spelling};

pub(super) struct Function {
    pub(super) attributes: Vec<Attribute>,
    pub(super) visibility: Visibility,
    pub(super) signature: Signature,
    /// Raw tokens, so that completion works in a body that is still being typed.
    pub(super) body: TokenStream,
}

impl Parse for Function {
    fn parse(stream: ParseStream) -> syn::Result<Self> {
        let attributes = stream.call(Attribute::parse_outer)?;
        let visibility = stream.parse()?;
        let signature = stream.parse().map_err(|error| {
            syn::Error::new(error.span(), "`#[rightsize::test]` belongs on a function")
        })?;
        Ok(Self { attributes, visibility, signature, body: stream.parse()? })
    }
}

impl Function {
    pub(super) fn validate(&self, errors: &mut Errors) -> Vec<Parameter> {
        let Signature { generics, inputs, constness, safety, .. } = &self.signature;
        if generics.type_params().next().is_some() || generics.const_params().next().is_some() {
            errors.at(generics, "a test cannot be generic");
        }
        if constness.is_some() {
            errors.at(constness, "a test cannot be `const`");
        }
        if spelling(safety) == "unsafe" {
            errors.at(safety, "a test cannot be `unsafe`");
        }
        for attribute in self.attributes.iter().filter(|attribute| is_test(attribute)) {
            let message =
                "`#[rightsize::test]` already makes this a test\nhint: remove this attribute";
            errors.at(attribute, message);
        }
        for attribute in self.attributes.iter().filter(|it| is_fixture_attribute(it)) {
            let message =
                "`#[fixture]` belongs on a parameter, as in `#[fixture(Pool)] pool: PgPool`";
            errors.at(attribute, message);
        }
        Parameter::check_all(inputs, errors)
    }

    /// Without our attributes, which rustc does not know.
    pub(super) fn plain_signature(&self) -> Signature {
        let mut signature = self.signature.clone();
        for argument in &mut signature.inputs {
            if let FnArg::Typed(typed) = argument {
                typed.attrs.retain(|attribute| !is_fixture_attribute(attribute));
            }
        }
        signature
    }

    pub(super) fn should_panic(&self) -> bool {
        self.attributes.iter().any(|attribute| attribute.path().is_ident("should_panic"))
    }
}

pub(super) fn is_test(attribute: &Attribute) -> bool {
    let path = spelling(attribute.path());
    matches!(path.trim_start_matches("::"), "test" | "tokio::test" | "rightsize::test")
}
