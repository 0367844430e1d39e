//! The options of `#[tokio::test]`, and `crate`.

use proc_macro2::TokenStream;
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Expr, Ident, LitStr, Path, Signature, Token, parse_quote};

use crate::errors::Errors;

const NAMES: &str = "`flavor`, `worker_threads`, `start_paused`, `name` and `crate`";

pub(super) struct Options {
    pub(super) krate: Path,
    pub(super) flavor: Flavor,
    pub(super) worker_threads: Option<Expr>,
    pub(super) start_paused: Option<Expr>,
    pub(super) name: Option<LitStr>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Flavor {
    CurrentThread,
    MultiThread,
    Local,
}

impl Options {
    pub(super) fn parse(tokens: TokenStream, signature: &Signature, errors: &mut Errors) -> Self {
        let mut options = Self {
            krate: parse_quote!(::rightsize),
            flavor: Flavor::CurrentThread,
            worker_threads: None,
            start_paused: None,
            name: None,
        };
        let mut given: Vec<Ident> = Vec::new();
        let parser = |stream: ParseStream| {
            while !stream.is_empty() {
                given.push(options.parse_one(stream)?);
                if !stream.is_empty() {
                    stream.parse::<Token![,]>()?;
                }
            }
            Ok(())
        };
        if errors.keep(parser.parse2(tokens)).is_some() {
            options.validate(&given, signature, errors);
        }
        options
    }

    fn parse_one(&mut self, stream: ParseStream) -> syn::Result<Ident> {
        let name = stream.call(Ident::parse_any)?;
        let value = || {
            let missing = format!("`{name}` needs a value, as in `{name} = …`");
            stream
                .parse::<Token![=]>()
                .map(|_| stream)
                .or(Err(syn::Error::new(name.span(), missing)))
        };
        match name.to_string().as_str() {
            "crate" if value()?.peek(LitStr) => self.krate = stream.parse::<LitStr>()?.parse()?,
            "crate" => self.krate = stream.parse()?,
            "flavor" => self.flavor = flavor(&value()?.parse()?)?,
            "worker_threads" => self.worker_threads = Some(value()?.parse()?),
            "start_paused" => self.start_paused = Some(value()?.parse()?),
            "name" => self.name = Some(value()?.parse()?),
            _ => {
                let message = format!("unknown option `{name}`\nhint: the options are {NAMES}");
                return Err(syn::Error::new(name.span(), message));
            }
        }
        Ok(name)
    }

    fn validate(&self, given: &[Ident], signature: &Signature, errors: &mut Errors) {
        let multi_thread = self.flavor == Flavor::MultiThread;
        for (index, name) in given.iter().enumerate() {
            if given[..index].contains(name) {
                errors.at(name, format!("`{name}` is given twice"));
            } else if name != "crate" && signature.asyncness.is_none() {
                errors.at(
                    name,
                    format!("`{name}` sets up a runtime, which only an `async` test has"),
                );
            } else if name == "worker_threads" && !multi_thread {
                errors.at(name, "`worker_threads` needs `flavor = \"multi_thread\"`");
            } else if name == "start_paused" && multi_thread {
                errors.at(name, "`start_paused` needs `flavor = \"current_thread\"`");
            }
        }
        if self
            .worker_threads
            .as_ref()
            .is_some_and(|count| crate::parameter::spelling(count) == "0")
        {
            errors.at(&self.worker_threads, "`worker_threads` must be at least 1");
        }
    }
}

fn flavor(name: &LitStr) -> syn::Result<Flavor> {
    match name.value().as_str() {
        "current_thread" => Ok(Flavor::CurrentThread),
        "multi_thread" => Ok(Flavor::MultiThread),
        "local" => Ok(Flavor::Local),
        other => {
            let message = format!(
                "unknown flavor `{other}`\n\
                 hint: the flavors are `current_thread`, `multi_thread` and `local`"
            );
            Err(syn::Error::new(name.span(), message))
        }
    }
}
