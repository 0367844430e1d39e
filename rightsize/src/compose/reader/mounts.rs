//! The short form of a mount: `[source:]target[:options]`.

use super::node::{Map, Node, Value};
use super::shape::{Context, Shape, has_drive};
use crate::{Error, Result};

pub(super) fn expand(mount: &mut Node, _: &Context) -> Result<()> {
    let Some(text) = mount.text().map(str::to_owned) else { return Ok(()) };
    let (source, target, options) = match sections(&text)[..] {
        ref any if any.contains(&"") => return Err(malformed(mount)),
        [target] => (None, target, ""),
        [source, target] => (Some(source), target, ""),
        [source, target, options] => (Some(source), target, options),
        _ => return Err(malformed(mount)),
    };
    let is_path = source.is_some_and(|it| it.starts_with(['.', '/', '~', '\\']) || has_drive(it));
    let kind = if is_path { "bind" } else { "volume" };
    let fields = [("type", Some(kind)), ("source", source), ("target", Some(target))];
    let fields = fields.into_iter().filter_map(|(key, text)| Some((key, mount.text_part(text?))));
    mount.value = mount.map_part(fields).value;
    // Docker Compose leaves it out for the shortest paths.
    if text.len() > 2 {
        mount.or_insert(kind, Value::Map(Map::new()));
    }
    options.split(',').for_each(|option| add_option(mount, option));
    Ok(())
}

/// Docker Compose passes over those that it does not know, such as `cached`.
fn add_option(mount: &mut Node, option: &str) {
    let text = Value::Text(option.to_owned());
    let (group, key, value) = match option {
        "ro" | "rw" => {
            return mount.or_insert("read_only", Value::Null).value = Value::Flag(option == "ro");
        }
        "nocopy" => ("volume", "nocopy", Value::Flag(true)),
        "z" | "Z" => ("bind", "selinux", text),
        "private" | "rprivate" | "shared" | "rshared" | "slave" | "rslave" => {
            ("bind", "propagation", text)
        }
        _ => return,
    };
    mount.or_insert(group, Value::Null).or_insert(key, value);
}

pub(super) fn complete(mount: &mut Node, context: &Context) -> Result<()> {
    if let Some(Node { value: Value::Text(target), .. }) = mount.get_mut("target") {
        *target = plain_guest_path(target);
    }
    if let Some(bind) = mount.get_mut("bind").filter(|bind| bind.is_on("create_host_path")) {
        bind.remove("create_host_path");
    }
    if mount.text_of("type") != Some("bind") {
        return Ok(());
    }
    match mount.get_mut("source").filter(|source| !source.is_blank()) {
        Some(source) => Shape::HostPath.apply(source, context),
        None => Err(mount.error("has a bind mount without `source`", "add it")),
    }
}

/// The colon of a drive such as `C:` ends no section.
fn sections(mut text: &str) -> Vec<&str> {
    let mut sections = Vec::new();
    loop {
        let start = if has_drive(text) { 2 } else { 0 };
        let Some(length) = text[start..].find(':') else { return [sections, vec![text]].concat() };
        sections.push(&text[..start + length]);
        text = &text[start + length + 1..];
    }
}

fn plain_guest_path(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop(),
            name => parts.push(name),
        }
    }
    format!("{}{}", if path.starts_with('/') { "/" } else { "" }, parts.join("/"))
}

fn malformed(mount: &Node) -> Error {
    mount.error(
        format!("has `{}`, which is no mount", mount.shown()),
        "write `source:target` or `source:target:ro`, with no part left empty",
    )
}
