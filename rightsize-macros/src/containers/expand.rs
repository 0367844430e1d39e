use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, Ident, Path, Stmt, Type};

use super::validate::{Expression, Fixture};
use crate::parameter::{self, FixtureName, Parameter, spelling};

pub(super) fn expand(fixture: &Fixture, krate: &Path) -> TokenStream {
    let Fixture { attributes, visibility, name, handle, .. } = fixture;
    let conditions = fixture.conditions();
    let link = link(fixture, krate);
    let scope_checks = scope_checks(fixture, krate);
    let asked_for_once = parameter::asked_for_once(&fixture.parameters);
    quote! {
        #(#attributes)*
        // Each test binary uses only some of a common module's fixtures.
        #[allow(dead_code)]
        #[derive(::core::clone::Clone)]
        #visibility struct #name {
            handle: #krate::__private::Lease,
        }

        #(#conditions)*
        const _: () = {
            impl ::core::ops::Deref for #name {
                type Target = #handle;

                fn deref(&self) -> &#handle {
                    #krate::Fixture::__handle(self)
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
    let (Fixture { name, handle, .. }, definition) = (fixture, definition(fixture, krate));
    quote_spanned! {Span::call_site().located_at(name.span())=>
        #[allow(non_upper_case_globals)]
        const #name: &#krate::__private::Definition = &#definition;

        impl #krate::Fixture for #name {
            type Handle = #handle;

            const DEFINITION: &'static #krate::__private::Definition = #name;

            fn __handle(&self) -> &#handle {
                self.handle.get()
            }
        }
    }
}

fn definition(fixture: &Fixture, krate: &Path) -> TokenStream {
    let name = &fixture.name;
    let label = name.unraw().to_string();
    let kind = match fixture.expression {
        Some(Expression::Value(_)) => quote!(Value),
        _ if fixture.shared => quote!(Shared),
        _ => quote!(PerTest),
    };
    let dependencies = fixture.dependencies().map(|dependency| dependency.definition(krate));
    let position = quote_spanned!(name.span()=> (::core::line!(), ::core::column!()));
    let start = start(fixture, krate);
    quote! {
        #krate::__private::Definition {
            name: #label,
            module: ::core::module_path!(),
            kind: #krate::__private::Kind::#kind,
            package_dir: ::core::option_env!("CARGO_MANIFEST_DIR"),
            file: ::core::file!(),
            position: #position,
            type_id: ::core::any::TypeId::of::<#name>,
            dependencies: &[#(#dependencies),*],
            start: #start,
            wrap: |handle| ::std::boxed::Box::new(#name { handle }),
        }
    }
}

/// The expansion's own names are hygienic, so that the user's expression cannot see them.
fn hygienic(blamed: impl Spanned) -> Span {
    Span::mixed_site().located_at(blamed.span())
}

fn start(fixture: &Fixture, krate: &Path) -> TokenStream {
    let started = match &fixture.expression {
        None => return quote!(|_| ::core::unreachable!()),
        Some(Expression::Resource(expression)) => {
            start_resource(expression, &fixture.handle, krate)
        }
        Some(Expression::Value(statements)) => make_value(statements, &fixture.handle, krate),
    };
    let dependencies = Ident::new("dependencies", Span::mixed_site());
    let bindings = fixture.parameters.iter().map(|parameter| {
        let Parameter { pattern, written_type, fixtures, .. } = parameter;
        let argument = parameter.argument(&fixtures[0], &dependencies, krate);
        quote!(let #pattern: #written_type = #argument;)
    });
    quote_spanned! {Span::mixed_site()=>
        |launch| ::std::boxed::Box::pin(async move {
            let dependencies = &launch.dependencies();
            #(#bindings)*
            #started
        })
    }
}

/// What is no resource is blamed on the expression, and a handle of another type on that type.
fn start_resource(expression: &Expr, handle: &Type, krate: &Path) -> TokenStream {
    // `ref` allows no coercion, so the two types must be the same.
    let check = quote_spanned!(hygienic(handle)=> let ref _declared: #handle = handle;);
    let krate = respanned(krate, hygienic(expression));
    quote_spanned! {hygienic(expression)=>
        let resource = #expression;
        // Not called directly, which would give the same error twice.
        let launch_resource = #krate::Resource::__launch;
        let (start, no_handle) = launch_resource(resource, &launch);
        if let ::core::option::Option::Some(handle) = no_handle {
            #check
        }
        start.await
    }
}

fn make_value(statements: &[Stmt], handle: &Type, krate: &Path) -> TokenStream {
    let block = quote_spanned!(hygienic(handle)=> { #(#statements)* });
    // It never returns, but has a wrong `return` blamed where it stands, and not on the whole call.
    let settle_type = quote_spanned! {hygienic(handle)=>
        if let ::core::option::Option::Some(never) = ::core::option::Option::None {
            let never: ::core::result::Result<#handle, #krate::BoxError> = never;
            return never;
        }
    };
    let erased = quote_spanned!(hygienic(handle)=> a_value_must_be_send_and_sync(value));
    quote_spanned! {Span::mixed_site()=>
        let value = async {
            #settle_type
            #[allow(clippy::diverging_sub_expression)]
            let _value: #handle = #block;
            #[allow(unreachable_code)]
            ::core::result::Result::Ok(_value)
        };
        let value = value.await?;
        // Its name is what rustc says of a handle that is neither.
        fn a_value_must_be_send_and_sync<T: ::core::marker::Send + ::core::marker::Sync + 'static>(
            value: T,
        ) -> #krate::__private::AnyHandle {
            ::std::sync::Arc::new(value)
        }
        ::core::result::Result::Ok(launch.with_value(#erased))
    }
}

/// So that an error in a call through `path` points at `span` alone.
fn respanned(path: &Path, span: Span) -> TokenStream {
    let relocate = |mut token: TokenTree| {
        token.set_span(token.span().located_at(span));
        token
    };
    path.to_token_stream().into_iter().map(relocate).collect()
}

fn scope_checks(fixture: &Fixture, krate: &Path) -> TokenStream {
    let name = fixture.name.unraw();
    let check = |dependency: &FixtureName| {
        let other = spelling(dependency).replace('{', "{{").replace('}', "}}");
        let problem =
            format!("shared fixture `{name}` depends on `{other}`, which lasts for one test only");
        let per_test = format!(
            "{problem}\nhint: make `{other}` `#[shared]`, or take `#[shared]` off `{name}`"
        );
        let value = format!("{problem}, as every value does\nhint: take `#[shared]` off `{name}`");
        let definition = dependency.definition(krate);
        quote_spanned! {dependency.span()=>
            const _: () = match #definition.kind {
                #krate::__private::Kind::Shared => {}
                #krate::__private::Kind::PerTest => ::core::panic!(#per_test),
                #krate::__private::Kind::Value => ::core::panic!(#value),
            };
        }
    };
    fixture.dependencies().filter(|_| fixture.shared).map(check).collect()
}
