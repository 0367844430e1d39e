use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Ident, ReturnType, Signature};

use super::options::{Flavor, Options};
use super::parse::{Function, is_test};
use crate::parameter::{self, Parameter};

/// The user's function, inside a plain test that hands it to the runtime with its needs.
pub(super) fn test(
    function: &Function,
    parameters: &[Parameter],
    options: &Options,
) -> TokenStream {
    let Function { attributes, visibility, signature, body } = function;
    let Signature { ident, output, .. } = signature;
    let krate = &options.krate;
    let fixtures = Ident::new("fixtures", Span::mixed_site());
    // Under a name of its own, so that it hides nothing that the body calls.
    let inner = Ident::new("__rightsize_test", ident.span());
    let signature = Signature { ident: inner.clone(), ..signature.clone() };

    let arguments = parameters.iter().map(
        |parameter| quote_spanned!(fixtures.span().located_at(parameter.span())=> fixtures.get()),
    );
    let mut call = quote!(#inner(#(#arguments),*));
    if signature.asyncness.is_some() {
        let runtime = runtime(options);
        call = quote!(#runtime.block_on(#call));
    }
    let needs = parameters.iter().map(|parameter| parameter.definition(krate));
    let asked_for_once = parameter::asked_for_once(parameters);
    let should_panic = function.should_panic();
    let run = match output {
        ReturnType::Default => quote!(run),
        ReturnType::Type(_, outcome) => quote_spanned!(outcome.span()=> run),
    };
    quote! {
        // Ours comes last: `test-log` adds a `#[test]` of its own unless it sees one below it.
        #(#attributes)*
        #[::core::prelude::v1::test]
        #visibility fn #ident() #output {
            #signature #body
            #asked_for_once
            #krate::__private::Test { needs: &[#(#needs),*], should_panic: #should_panic }
                .#run(|#fixtures| #call)
        }
    }
}

fn runtime(options: &Options) -> TokenStream {
    let Options { krate, worker_threads, start_paused, name, .. } = options;
    let flavor = match options.flavor {
        Flavor::CurrentThread => quote!(current_thread),
        Flavor::MultiThread => quote!(multi_thread),
        Flavor::Local => quote!(local),
    };
    let (worker_threads, start_paused, name) =
        (worker_threads.iter(), start_paused.iter(), name.iter());
    quote! {
        #krate::__private::TestRuntime::#flavor()
            #(.worker_threads(#worker_threads))*
            #(.start_paused(#start_paused))*
            #(.name(#name))*
    }
}

/// The function as it was written, for editors to work on while its mistakes are reported.
pub(super) fn fallback(function: &Function) -> TokenStream {
    let Function { attributes, visibility, signature, body } = function;
    let attributes = attributes.iter().filter(|attribute| {
        !is_test(attribute)
            && !["should_panic", "ignore"].iter().any(|name| attribute.path().is_ident(name))
    });
    let body = signature.receiver().is_none().then(|| {
        quote! {
            #(#attributes)*
            #[allow(dead_code)]
            #visibility #signature #body
        }
    });
    body.unwrap_or_default()
}
