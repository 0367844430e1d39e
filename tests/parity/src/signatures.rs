//! Reads the public builder methods of a crate from its source.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use syn::{Attribute, ImplItem, Item, LitStr, ReturnType, Signature, TraitItem, Type, Visibility};

/// Each option's name, with its `#[doc(alias)]`es.
pub(crate) type Options = BTreeMap<String, BTreeSet<String>>;

/// The options of the types and traits named `builders`. Each must have some.
pub(crate) fn read(source: &Path, builders: &[&str]) -> Result<Options> {
    let mut found = BTreeMap::new();
    scan_path(source, &mut found).with_context(|| format!("cannot read `{}`", source.display()))?;
    let mut options = Options::new();
    for builder in builders {
        let own = found.remove(*builder).unwrap_or_default();
        ensure!(!own.is_empty(), "`{}` has no builder `{builder}`", source.display());
        own.into_iter()
            .for_each(|(name, aliases)| options.entry(name).or_default().extend(aliases));
    }
    Ok(options)
}

fn scan_path(path: &Path, found: &mut BTreeMap<String, Options>) -> Result<()> {
    if path.metadata()?.is_dir() {
        return fs::read_dir(path)?.try_for_each(|entry| scan_path(&entry?.path(), found));
    }
    if path.extension().is_some_and(|extension| extension == "rs") {
        let file = syn::parse_file(&fs::read_to_string(path)?);
        scan(&file.with_context(|| format!("`{}` is not Rust", path.display()))?.items, found);
    }
    Ok(())
}

fn scan(items: &[Item], found: &mut BTreeMap<String, Options>) {
    let is_public = |visibility: &Visibility| matches!(visibility, Visibility::Public(_));
    for item in items {
        let (owner, methods): (_, Vec<_>) = match item {
            Item::Impl(block) if block.trait_.is_none() => {
                let public = block.items.iter().filter_map(|item| match item {
                    ImplItem::Fn(it) if is_public(&it.vis) => Some((&it.attrs, &it.sig)),
                    _ => None,
                });
                (name_of(&block.self_ty), public.collect())
            }
            Item::Trait(block) if is_public(&block.vis) => {
                let all = block.items.iter().filter_map(|item| match item {
                    TraitItem::Fn(it) => Some((&it.attrs, &it.sig)),
                    _ => None,
                });
                (block.ident.to_string(), all.collect())
            }
            _ => continue,
        };
        for (attributes, signature) in methods {
            let (aliases, is_hidden) = documentation(attributes);
            if !is_hidden && builds(signature, &owner) {
                found
                    .entry(owner.clone())
                    .or_default()
                    .insert(signature.ident.to_string(), aliases);
            }
        }
    }
}

/// Whether it gives a builder back, having taken one or, as `from_…` does, a source for one.
fn builds(signature: &Signature, owner: &str) -> bool {
    let ReturnType::Type(_, output) = &signature.output else { return false };
    let gives_builder = ["Self", "ContainerRequest", owner].contains(&name_of(output).as_str());
    gives_builder
        && (signature.receiver().is_some() || signature.ident.to_string().starts_with("from_"))
}

fn name_of(kind: &Type) -> String {
    let Type::Path(path) = kind else { return String::new() };
    path.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default()
}

/// The aliases, and whether the item is hidden.
fn documentation(attributes: &[Attribute]) -> (BTreeSet<String>, bool) {
    let (mut aliases, mut is_hidden) = (BTreeSet::new(), false);
    for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("doc")) {
        // A doc comment is no list, and says neither.
        let _ = attribute.parse_nested_meta(|entry| {
            is_hidden |= entry.path.is_ident("hidden");
            if entry.path.is_ident("alias") {
                aliases.insert(entry.value()?.parse::<LitStr>()?.value());
            }
            Ok(())
        });
    }
    (aliases, is_hidden)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_text(text: &str, builders: &[&str]) -> Result<Options> {
        let source = tempfile::tempdir()?;
        fs::write(source.path().join("lib.rs"), text)?;
        read(source.path(), builders)
    }

    #[test]
    fn only_public_methods_that_give_a_builder_count() {
        let text = r#"
            impl<M> Builder<M> {
                /// Sets it.
                #[doc(alias = "with_var", alias = "set")]
                pub fn with_env(mut self) -> Self {}
                pub fn from_file() -> Builder {}
                pub fn new() -> Self {}
                pub fn name(&self) -> &str {}
                pub async fn start(self) -> Result<Self> {}
                pub(crate) fn with_secret(self) -> Self {}
                #[doc(hidden)]
                pub fn with_hook(self) -> Self {}
            }
            impl Other { pub fn with_other(self) -> Self {} }
            pub trait Ext { fn with_cmd(self) -> ContainerRequest<I>; }"#;
        let options = read_text(text, &["Builder", "Ext"]).unwrap();
        assert_eq!(options.keys().collect::<Vec<_>>(), ["from_file", "with_cmd", "with_env"]);
        assert_eq!(options["with_env"].iter().collect::<Vec<_>>(), ["set", "with_var"]);
    }

    #[test]
    fn a_missing_or_unrecognised_source_is_an_error() {
        let complaint = |result: Result<Options>| format!("{:#}", result.unwrap_err());
        assert!(complaint(read("/absent".as_ref(), &["B"])).contains("cannot read `/absent`"));
        assert!(complaint(read_text("struct B;", &["B"])).contains("has no builder `B`"));
        assert!(complaint(read_text("<html>", &["B"])).contains("is not Rust"));
    }
}
