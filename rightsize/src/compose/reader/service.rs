//! Completes a service once all files are merged: its defaults, and its variables.

use std::path::Path;

use super::dotenv;
use super::load::{Origin, named_path, read_named};
use super::node::{Map, Node, Value};
use super::variables::{Interpolation, Reading, Variables};
use crate::Result;

pub(super) fn add_defaults(service: &mut Node, origin: &Origin) {
    let text = |text: &str| Value::Text(text.to_owned());
    if let Some(build) = service.get_mut("build") {
        build.or_insert("context", text(&origin.directory.display().to_string()));
        if build.get("dockerfile_inline").is_none() {
            build.or_insert("dockerfile", text("Dockerfile"));
        }
        if let Some(arguments) = build.get_mut("args") {
            inherit(arguments, &origin.variables);
            arguments.map_mut().retain(|_, value| value.text().is_some());
        }
    }
    let is_placed = ["network_mode", "provider", "networks"]
        .iter()
        .any(|key| service.get(key).is_some_and(|it| !it.is_blank()));
    if !is_placed {
        service.or_insert("networks", Value::Null).or_insert("default", Value::Null);
    }
    for secret in service.get_mut("secrets").into_iter().flat_map(Node::children_mut) {
        let target = format!("/run/secrets/{}", secret.text_of("source").unwrap_or_default());
        secret.or_insert("target", text(&target));
    }
    for dependency in service.get_mut("depends_on").into_iter().flat_map(Node::children_mut) {
        dependency.or_insert("required", Value::Flag(true));
    }
    add_implied_dependencies(service);
}

/// On each service that it links to, or whose namespaces or volumes it uses.
fn add_implied_dependencies(service: &mut Node) {
    let before_colon = |item: &Node| Some(item.text()?.split(':').next()?.to_owned());
    let links = service.items_of("links").iter().map(|link| (link, before_colon(link), true));
    let namespaces =
        ["network_mode", "ipc", "pid", "uts"].into_iter().filter_map(|key| service.get(key));
    let namespaces = namespaces.map(|it| {
        (it, it.text().and_then(|it| it.strip_prefix("service:")).map(str::to_owned), true)
    });
    let volumes = service
        .items_of("volumes_from")
        .iter()
        .map(|it| (it, before_colon(it).filter(|name| name != "container"), false));
    let mut implied = Map::new();
    for (cause, name, restarts) in links.chain(namespaces).chain(volumes) {
        let fields = [
            ("condition", cause.text_part("service_started")),
            ("required", cause.part(Value::Flag(true))),
            ("restart", cause.part(Value::Flag(restarts))),
        ];
        name.into_iter()
            .for_each(|name| _ = implied.entry(name).or_insert(cause.map_part(fields.clone())));
    }
    if !implied.is_empty() {
        let dependencies = service.or_insert("depends_on", Value::Null).map_mut();
        implied.append(dependencies);
        *dependencies = implied;
    }
}

/// Gives the names without a value theirs, and puts `env_file` into `environment` and `label_file` into `labels`.
pub(super) fn resolve_variables(
    service: &mut Node,
    variables: &Variables,
    reading: &Reading,
) -> Result<()> {
    service
        .get_mut("environment")
        .into_iter()
        .for_each(|environment| inherit(environment, variables));

    let own = service
        .entries_of("environment")
        .filter_map(|(name, value)| Some((name.to_owned(), value.text()?.to_owned())));
    let own: Variables = own.collect();
    if let Some(files) = service.remove("env_file") {
        let (outer, mut found) =
            (Interpolation { sources: &[variables, &own], reading }, Variables::new());
        for file in files.items() {
            let Some(path) = file.get("path") else { continue };
            if file.is_off("required") && !path.text().is_some_and(|it| Path::new(it).exists()) {
                continue;
            }
            let parse =
                if file.get("format").is_some() { dotenv::parse_raw } else { dotenv::parse };
            parse(&read_named(path)?, &named_path(path), &outer, &mut found)?;
        }
        add_missing(service.or_insert("environment", Value::Null), found, &files);
    }
    if let Some(files) = service.get("label_file").cloned() {
        let (outer, mut found) = (Interpolation { sources: &[], reading }, Variables::new());
        for path in files.items() {
            dotenv::parse(&read_named(path)?, &named_path(path), &outer, &mut found)?;
        }
        add_missing(service.or_insert("labels", Value::Null), found, &files);
    }
    Ok(())
}

fn inherit(pairs: &mut Node, variables: &Variables) {
    for (name, node) in pairs.map_mut() {
        if let (Value::Null, Some(value)) = (&node.value, variables.get(name)) {
            node.value = Value::Text(value.clone());
        }
    }
}

fn add_missing(pairs: &mut Node, found: Variables, source: &Node) {
    let pairs = pairs.map_mut();
    for (name, value) in found {
        pairs.entry(name).or_insert_with(|| source.text_part(value));
    }
}
