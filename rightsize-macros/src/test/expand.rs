use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Attribute, Ident, ReturnType, Signature};

use super::cases::Case;
use super::options::{Flavor, Options};
use super::parse::{Function, is_test};
use crate::parameter::{self, Parameter, is_fixture_attribute};

/// The attributes that are about the user's code, and not about a test.
const ABOUT_CODE: [&str; 7] = ["allow", "cfg", "deny", "doc", "expect", "forbid", "warn"];

pub(super) struct Test<'a> {
    pub(super) function: &'a Function,
    pub(super) parameters: &'a [Parameter],
    pub(super) options: &'a Options,
}

impl Test<'_> {
    pub(super) fn expand(&self, cases: &[Case]) -> TokenStream {
        match cases {
            [only] => self.one_test(only),
            several => self.module_of_tests(several),
        }
    }

    /// The user's function, inside a plain test that hands it to the runtime with its needs.
    fn one_test(&self, case: &Case) -> TokenStream {
        let Function { attributes, visibility, signature, .. } = self.function;
        let Signature { ident, output, .. } = signature;
        let (users_function, run) = (self.users_function(), self.run(case));
        quote! {
            // Ours comes last: `test-log` adds a `#[test]` of its own unless it sees one below it.
            #(#attributes)*
            #[::core::prelude::v1::test]
            #visibility fn #ident() #output {
                #users_function
                #run
            }
        }
    }

    /// The user's code stays outside the module, so that its paths mean what they say.
    fn module_of_tests(&self, cases: &[Case]) -> TokenStream {
        let Function { attributes, visibility, signature, .. } = self.function;
        let Signature { ident, output, .. } = signature;
        let (about_code, about_tests): (Vec<_>, Vec<_>) =
            attributes.iter().partition(|it| is_among(it, &ABOUT_CODE));
        let conditions = attributes.iter().filter(|it| is_among(it, &["cfg"]));
        let runner = format_ident!("__rightsize_run_{}", ident);
        let case = Ident::new("case", Span::mixed_site());
        let (users_function, runs) = (self.users_function(), cases.iter().map(|it| self.run(it)));
        let tests = cases.iter().map(Case::name).enumerate().map(|(index, name)| {
            quote! {
                #(#about_tests)*
                #[::core::prelude::v1::test]
                fn #name() #output {
                    super::#runner(#index)
                }
            }
        });
        let indices = 0..cases.len();
        quote! {
            #(#about_code)*
            #[cfg(test)]
            fn #runner(#case: usize) #output {
                #users_function
                match #case {
                    #(#indices => #runs,)*
                    _ => ::core::unreachable!(),
                }
            }

            #(#conditions)*
            #[cfg(test)]
            #visibility mod #ident {
                #[allow(unused_imports)]
                use super::*;

                #(#tests)*
            }
        }
    }

    fn users_function(&self) -> TokenStream {
        let signature = Signature { ident: self.inner_name(), ..self.function.plain_signature() };
        let (body, asked_for_once) =
            (&self.function.body, parameter::asked_for_once(self.parameters));
        quote!(#signature #body #asked_for_once)
    }

    /// A name of its own, so that it hides nothing that the body calls.
    fn inner_name(&self) -> Ident {
        Ident::new("__rightsize_test", self.function.signature.ident.span())
    }

    fn run(&self, case: &Case) -> TokenStream {
        let (Signature { asyncness, output, .. }, krate) =
            (&self.function.signature, &self.options.krate);
        let inner = self.inner_name();
        let [leases, runtime] = ["leases", "runtime"].map(|it| Ident::new(it, Span::mixed_site()));
        let arguments = self.parameters.iter().zip(&case.fixtures);
        let arguments =
            arguments.map(|(parameter, fixture)| parameter.argument(fixture, &leases, krate));
        let call = quote!(#inner(#(#arguments),*));
        let (options, body) = if asyncness.is_some() {
            let options = runtime_options(self.options);
            (quote!(Some(#options)), quote!(|#leases, #runtime| #runtime.unwrap().block_on(#call)))
        } else {
            (quote!(None), quote!(|#leases, _| #call))
        };
        let needs = case.fixtures.iter().map(|fixture| fixture.definition(krate));
        let should_panic = self.function.should_panic();
        let run = match output {
            ReturnType::Default => quote!(run),
            ReturnType::Type(_, outcome) => quote_spanned!(outcome.span()=> run),
        };
        quote! {
            #krate::__private::Test {
                needs: &[#(#needs),*],
                should_panic: #should_panic,
                runtime: ::core::option::Option::#options,
            }
            .#run(#body)
        }
    }
}

fn is_among(attribute: &Attribute, names: &[&str]) -> bool {
    names.iter().any(|name| attribute.path().is_ident(name))
}

fn runtime_options(options: &Options) -> TokenStream {
    let Options { krate, worker_threads, start_paused, name, .. } = options;
    let flavor = match options.flavor {
        Flavor::CurrentThread => quote!(current_thread),
        Flavor::MultiThread => quote!(multi_thread),
        Flavor::Local => quote!(local),
    };
    let (worker_threads, start_paused, name) =
        (worker_threads.iter(), start_paused.iter(), name.iter());
    quote! {
        #krate::__private::RuntimeOptions::#flavor()
            #(.worker_threads(#worker_threads))*
            #(.start_paused(#start_paused))*
            #(.name(#name))*
    }
}

/// The function as it was written, for editors to work on while its mistakes are reported.
pub(super) fn fallback(function: &Function) -> TokenStream {
    let Function { attributes, visibility, body, .. } = function;
    let signature = function.plain_signature();
    let attributes = attributes.iter().filter(|it| {
        !is_test(it) && !is_fixture_attribute(it) && !is_among(it, &["should_panic", "ignore"])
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
