use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Ident, Path};

use super::validate::Fixture;
use crate::parameter::{self, Parameter, spelling};

pub(super) fn expand(fixture: &Fixture, krate: &Path) -> TokenStream {
    let Fixture { attributes, visibility, name, handle, .. } = fixture;
    let conditions = fixture.conditions();
    let link = link(fixture, krate);
    let scope_checks = scope_checks(fixture, krate);
    let asked_for_once = parameter::asked_for_once(&fixture.dependencies);
    quote! {
        #(#attributes)*
        // Each test binary uses only some of a common module's fixtures.
        #[allow(dead_code)]
        #[derive(::core::clone::Clone)]
        #visibility struct #name {
            handle: ::std::sync::Arc<#handle>,
        }

        #(#conditions)*
        const _: () = {
            impl ::core::ops::Deref for #name {
                type Target = #handle;

                fn deref(&self) -> &#handle {
                    &self.handle
                }
            }

            #link
            #scope_checks
            #asked_for_once
        };
    }
}

/// Through a free constant, so that rustc finds a cycle across macro calls and prints its names.
fn link(fixture: &Fixture, krate: &Path) -> TokenStream {
    let (name, definition) = (&fixture.name, definition(fixture, krate));
    quote_spanned! {Span::call_site().located_at(name.span())=>
        #[allow(non_upper_case_globals)]
        const #name: &#krate::__private::Definition = &#definition;

        impl #krate::__private::Fixture for #name {
            const DEFINITION: &'static #krate::__private::Definition = #name;
        }
    }
}

fn definition(fixture: &Fixture, krate: &Path) -> TokenStream {
    let Fixture { name, shared, .. } = fixture;
    let label = name.unraw().to_string();
    let dependencies = fixture.dependencies.iter().map(|dependency| dependency.definition(krate));
    let position = quote_spanned!(name.span()=> (::core::line!(), ::core::column!()));
    let start = start(fixture);
    quote! {
        #krate::__private::Definition {
            name: #label,
            module: ::core::module_path!(),
            shared: #shared,
            package_dir: ::core::option_env!("CARGO_MANIFEST_DIR"),
            file: ::core::file!(),
            position: #position,
            type_id: ::core::any::TypeId::of::<#name>,
            dependencies: &[#(#dependencies),*],
            start: #start,
        }
    }
}

fn start(fixture: &Fixture) -> TokenStream {
    let Fixture { name, handle, dependencies, .. } = fixture;
    let Some(expression) = &fixture.expression else {
        return quote!(|_| ::core::unreachable!());
    };
    // Hygienic, so that the user's expression cannot see them.
    let [launch, resource] =
        ["launch", "resource"].map(|name| Ident::new(name, Span::mixed_site()));
    let bindings = dependencies.iter().map(|Parameter { pattern, fixture, .. }| {
        quote!(let #pattern: &#fixture = #launch.dependency();)
    });
    // What is no resource is blamed on the expression, and a handle of another type on that type.
    let at = |span: Span| Span::mixed_site().located_at(span);
    let wrap = quote_spanned!(at(handle.span())=> |started| #name { handle: started });
    let started = quote_spanned!(at(expression.span())=> launch.start(resource, #wrap));
    quote! {
        |#launch| ::std::boxed::Box::pin(async move {
            #(#bindings)*
            let #resource = #expression;
            #started.await
        })
    }
}

fn scope_checks(fixture: &Fixture, krate: &Path) -> TokenStream {
    let name = fixture.name.unraw();
    let check = |dependency: &Parameter| {
        let other = spelling(&dependency.fixture).replace('{', "{{").replace('}', "}}");
        let message = format!(
            "shared fixture `{name}` depends on `{other}`, which lasts for one test only\n\
             hint: make `{other}` `#[shared]`, or take `#[shared]` off `{name}`"
        );
        let definition = dependency.definition(krate);
        quote_spanned!(dependency.span()=> const _: () = ::core::assert!(#definition.shared, #message);)
    };
    fixture.dependencies.iter().filter(|_| fixture.shared).map(check).collect()
}
