//! Rewrites each short form as its long one. Anything else is left for the schema to judge.

use std::mem;

use super::node::{Map, Merging, Node, Value};
use super::shape::{Context, Shape};
use crate::Result;

pub(super) fn one_or_more(node: &mut Node, _: &Context) -> Result<()> {
    if node.text().is_some() {
        node.value = Value::List(vec![node.part(node.value.clone())]);
    }
    Ok(())
}

pub(super) fn null_as_empty(node: &mut Node, _: &Context) -> Result<()> {
    if let Value::Null = node.value {
        node.value = Value::Text(String::new());
    }
    Ok(())
}

/// A list of `NAME=value` and `NAME`.
pub(super) fn pairs(node: &mut Node, context: &Context) -> Result<()> {
    let is_list = matches!(node.value, Value::List(_));
    list_as_map(node, context, |text| match text.split_once('=') {
        Some((name, value)) => (name, Value::Text(value.to_owned())),
        None => (text, Value::Null),
    })?;
    if is_list && node.merging == Merging::Usual {
        node.merging = Merging::Listed;
    }
    Ok(())
}

pub(super) fn networks(node: &mut Node, context: &Context) -> Result<()> {
    list_as_map(node, context, |name| (name, Value::Null))
}

pub(super) fn dependencies(node: &mut Node, context: &Context) -> Result<()> {
    let is_list = matches!(node.value, Value::List(_));
    list_as_map(node, context, |name| (name, Value::Map(Map::new())))?;
    for dependency in node.children_mut().into_iter().filter(|_| is_list) {
        dependency.or_insert("condition", Value::Text("service_started".to_owned()));
        dependency.or_insert("required", Value::Flag(true));
    }
    Ok(())
}

/// Gives a list of `host=address`.
pub(super) fn hosts(node: &mut Node, context: &Context) -> Result<()> {
    let entry = |at: &Node, host: &str, address: &str| {
        at.text_part(format!("{host}={}", address.trim_matches(['[', ']'])))
    };
    let mut entries = Vec::new();
    if let Value::Map(hosts) = &mut node.value {
        for (host, addresses) in hosts {
            Shape::Short(one_or_more, &Shape::List(&Shape::Text)).apply(addresses, context)?;
            entries.extend(
                addresses.items().iter().filter_map(|it| Some(entry(it, host, it.text()?))),
            );
        }
    } else {
        Shape::List(&Shape::Text).apply(node, context)?;
        for item in node.items() {
            let parts = item.text().and_then(|it| it.split_once('=').or(it.split_once(':')));
            let (host, address) = parts.ok_or_else(|| {
                item.error("has a host without an address", "write `host=address`")
            })?;
            entries.push(entry(item, host, address));
        }
    }
    node.value = Value::List(entries);
    Ok(())
}

/// One number stays so, since it is printed so.
pub(super) fn ulimit(node: &mut Node, context: &Context) -> Result<()> {
    const BOTH: Shape = Shape::Record(&[("soft", Shape::Integer), ("hard", Shape::Integer)]);
    if matches!(node.value, Value::Map(_)) { BOTH } else { Shape::Integer }.apply(node, context)
}

pub(super) fn health_test(node: &mut Node, _: &Context) -> Result<()> {
    if let Some(script) = node.text() {
        node.value = Value::List(vec![node.text_part("CMD-SHELL"), node.text_part(script)]);
    }
    match node.items().first().and_then(Node::text) {
        None | Some("CMD" | "CMD-SHELL" | "NONE") => Ok(()),
        Some(_) => Err(node
            .error("must begin with `CMD`, `CMD-SHELL` or `NONE`", "put `CMD` before the program")),
    }
}

pub(super) fn pull_policy(node: &mut Node, context: &Context) -> Result<()> {
    const KNOWN: Shape =
        Shape::OneOf(&["always", "never", "missing", "build", "refresh", "daily", "weekly"]);
    match node.text() {
        Some("if_not_present") => node.value = Value::Text("missing".to_owned()),
        Some(policy) if policy.starts_with("every_") => {}
        _ => KNOWN.apply(node, context)?,
    }
    Ok(())
}

/// It may be a repository, an image or a service, and no path.
pub(super) fn build_context(node: &mut Node, context: &Context) -> Result<()> {
    let is_elsewhere = |text: &str| {
        text.contains("://")
            || ["git@", "github.com/", "service:"].iter().any(|it| text.starts_with(it))
    };
    if node.text().is_some_and(is_elsewhere) {
        Ok(())
    } else {
        Shape::HostPath.apply(node, context)
    }
}

pub(super) fn device(node: &mut Node, _: &Context) -> Result<()> {
    if let Some(text) = node.text() {
        let mut parts = text.split(':');
        let source = parts.next().unwrap_or_default();
        let (target, permissions) = (parts.next().unwrap_or(source), parts.next().unwrap_or("rwm"));
        let fields = [("source", source), ("target", target), ("permissions", permissions)];
        node.value = node.map_part(fields.map(|(key, text)| (key, node.text_part(text)))).value;
    }
    Ok(())
}

/// Docker Compose prints a command even for a rule that has none.
pub(super) fn watch(node: &mut Node, _: &Context) -> Result<()> {
    node.or_insert("exec", Value::Null).or_insert("command", Value::Null);
    Ok(())
}

pub(super) fn gpus(node: &mut Node, _: &Context) -> Result<()> {
    if node.text() == Some("all") {
        node.value = Value::List(vec![node.map_part([])]);
    }
    Ok(())
}

/// -1 stands for all devices.
pub(super) fn device_request(node: &mut Node, _: &Context) -> Result<()> {
    if node.text_of("count") == Some("all") {
        node.remove("count");
    }
    if node.get("device_ids").is_none() {
        node.or_insert("count", Value::Number("-1".to_owned()));
    }
    Ok(())
}

/// A network, a volume, a secret or a config.
pub(super) fn resource(node: &mut Node, _: &Context) -> Result<()> {
    if let Value::Null = node.value {
        node.value = Value::Map(Map::new());
    }
    if let Some(external) = node.get_mut("external")
        && let Value::Map(mut old_form) = external.value.clone()
    {
        external.value = Value::Flag(true);
        node.map_mut().extend(old_form.remove_entry("name"));
    }
    Ok(())
}

pub(super) fn build(node: &mut Node, _: &Context) -> Result<()> {
    text_as_field(node, "context")
}

pub(super) fn extends(node: &mut Node, _: &Context) -> Result<()> {
    text_as_field(node, "service")
}

pub(super) fn include(node: &mut Node, _: &Context) -> Result<()> {
    text_as_field(node, "path")
}

pub(super) fn env_file(node: &mut Node, _: &Context) -> Result<()> {
    text_as_field(node, "path")
}

pub(super) fn grant(node: &mut Node, _: &Context) -> Result<()> {
    text_as_field(node, "source")
}

fn text_as_field(node: &mut Node, key: &str) -> Result<()> {
    if let Some(text) = node.text() {
        node.value = node.map_part([(key, node.text_part(text))]).value;
    }
    Ok(())
}

fn list_as_map(node: &mut Node, context: &Context, entry: fn(&str) -> (&str, Value)) -> Result<()> {
    let Value::List(items) = &mut node.value else { return Ok(()) };
    let mut map = Map::new();
    for mut item in mem::take(items).into_iter().filter(|item| item.merging != Merging::Reset) {
        Shape::Text.apply(&mut item, context)?;
        let (name, value) = entry(item.text().unwrap_or_default());
        let mut value = item.part(value);
        // A name that a variable has given is not for messages.
        if item.written.as_ref().is_none_or(|written| written.starts_with(name)) {
            value.place.put_under(&node.place, Some(name));
        }
        map.insert(name.to_owned(), value);
    }
    node.value = Value::Map(map);
    Ok(())
}
