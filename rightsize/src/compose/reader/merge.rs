//! Lays a later file, or a service that extends another, over an earlier one. Both are in their long forms.

use std::collections::HashMap;
use std::mem;

use super::node::{Merging, Node, Value};

/// The marks of `!reset` and `!override` stay, for whatever else the result is laid over.
pub(super) fn merge(earlier: &mut Node, later: Node) {
    let replaces = matches!(later.merging, Merging::Reset | Merging::Override)
        || earlier.merging == Merging::Reset
        || is_replaced_whole(earlier, &later);
    match (&mut earlier.value, later.value) {
        (Value::Map(_), Value::Null) if !replaces => {}
        (Value::List(items), Value::List(more)) if !replaces => items.extend(more),
        (Value::Map(map), Value::Map(more)) if !replaces => {
            for (key, node) in more {
                match map.get_mut(&key) {
                    Some(_)
                        if node.merging == Merging::Reset && earlier.merging == Merging::Listed => {
                    }
                    Some(known) => merge(known, node),
                    None => _ = map.insert(key, node),
                }
            }
            if earlier.merging == Merging::Usual && is_pairs(earlier) {
                earlier.merging = Merging::Listed;
            }
        }
        (_, value) => *earlier = Node { value, ..later },
    }
}

fn is_replaced_whole(earlier: &Node, later: &Node) -> bool {
    match later.place.key_name() {
        "command" | "entrypoint" | "test" => matches!(later.value, Value::List(_)),
        // Another driver has other options.
        "logging" => earlier
            .text_of("driver")
            .zip(later.text_of("driver"))
            .is_some_and(|(one, other)| one != other),
        _ => false,
    }
}

fn is_pairs(node: &Node) -> bool {
    let is_flat = || node.entries().all(|(_, value)| !matches!(value.value, Value::Map(_)));
    ["environment", "labels", "args", "annotations", "sysctls"].contains(&node.place.key_name())
        && is_flat()
}

/// Once a document has been merged: drops what it has reset, and what its lists have twice.
pub(super) fn settle(node: &mut Node) {
    if node.merging == Merging::Override {
        node.merging = Merging::Usual;
    }
    match &mut node.value {
        Value::Map(map) => map.retain(|_, child| child.merging != Merging::Reset),
        Value::List(items) => {
            items.retain(|item| item.merging != Merging::Reset);
            keep_last_of_each(items, node.place.key_name());
        }
        _ => {}
    }
    node.children_mut().into_iter().for_each(settle);
}

/// The last takes the place of the first.
fn keep_last_of_each(items: &mut Vec<Node>, list: &str) {
    let mut places = HashMap::new();
    for item in mem::take(items) {
        let place =
            identity(&item, list).map(|identity| *places.entry(identity).or_insert(items.len()));
        match place.and_then(|place| items.get_mut(place)) {
            Some(first) => *first = item,
            None => items.push(item),
        }
    }
}

/// What two items of this list may not have in common, if anything.
fn identity(item: &Node, list: &str) -> Option<String> {
    let field = |key| item.text_of(key);
    match list {
        "command" | "entrypoint" | "test" => None,
        "volumes" | "devices" => field("target").map(str::to_owned),
        "secrets" => field("target")
            .map(str::to_owned)
            .or(Some(format!("/run/secrets/{}", field("source")?))),
        "configs" => field("target").map(str::to_owned).or(Some(format!("/{}", field("source")?))),
        "env_file" => field("path").map(str::to_owned),
        "config" => field("subnet").map(str::to_owned),
        "ports" => {
            let (address, target) =
                (field("host_ip").unwrap_or("0.0.0.0"), item.get("target")?.integer()?);
            Some(format!("{address} {:?} {target} {:?}", field("published"), field("protocol")))
        }
        _ => item.text().map(str::to_owned),
    }
}
