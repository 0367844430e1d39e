//! A project in the shape of `docker compose config --format json`.

use std::time::Duration;

use serde_json::{Map, Value as Json, json};

use super::command::words;
use super::node::{Node, Value};
use super::shape::{Fields, Shape};
use super::{Project, schema};
use crate::Result;

impl Project {
    pub(crate) fn to_json(&self) -> Result<Json> {
        let mut project = convert(&self.root, &schema::FILE)?;
        for (key, extension) in self.root.entries().filter(|(key, _)| key.starts_with("x-")) {
            project[key] = convert(extension, &Shape::Any)?;
        }
        add_what_is_always_printed(&mut project);
        Ok(project)
    }
}

fn convert(node: &Node, shape: &Shape) -> Result<Json> {
    Ok(match (core(shape), &node.value) {
        (Shape::Command, _) => {
            json!(words(node)?.map(|words| words.iter().map(|it| escaped(it)).collect::<Vec<_>>()))
        }
        (Shape::Bytes, Value::Number(bytes)) => json!(bytes),
        (Shape::Mode, _) => json!(format!("0{:o}", node.integer().unwrap_or_default())),
        (Shape::Record(fields), Value::Map(_)) => record(node, fields)?,
        (_, Value::Null) => Json::Null,
        (_, Value::Flag(flag)) => json!(flag),
        (_, Value::Number(number)) => number.parse().unwrap_or_default(),
        (_, Value::Text(text)) => json!(escaped(text)),
        (_, Value::Duration(duration)) => json!(duration_text(*duration)),
        (shape, Value::List(items)) => {
            items.iter().map(|item| convert(item, of_children(shape))).collect::<Result<_>>()?
        }
        (shape, Value::Map(map)) => {
            let entry =
                |(key, node): (&String, _)| Ok((escaped(key), convert(node, of_children(shape))?));
            Json::Object(map.iter().map(entry).collect::<Result<_>>()?)
        }
    })
}

fn record(node: &Node, fields: Fields) -> Result<Json> {
    let mut object = Map::new();
    for (key, shape) in fields {
        let is_printed = |child: &&Node| match (shape, core(shape)) {
            (Shape::Explicit(_), _) | (_, Shape::Command) => true,
            (_, Shape::Record(_)) => matches!(child.value, Value::Map(_)),
            _ => !child.is_blank(),
        };
        if let Some(child) = node.get(key).filter(is_printed) {
            object.insert((*key).to_owned(), convert(child, shape)?);
        }
    }
    Ok(Json::Object(object))
}

/// Without what only matters for reading.
fn core(shape: &Shape) -> &Shape {
    match shape {
        Shape::OrNull(inner)
        | Shape::Required(inner)
        | Shape::Explicit(inner)
        | Shape::Short(_, inner)
        | Shape::Then(inner, _) => core(inner),
        _ => shape,
    }
}

fn of_children(shape: &Shape) -> &Shape {
    if let Shape::List(inner) | Shape::Names(inner) = shape { inner } else { &Shape::Any }
}

fn add_what_is_always_printed(project: &mut Json) {
    let fill = |parent: &mut Json, key: &str, default: Json| {
        parent
            .as_object_mut()
            .into_iter()
            .for_each(|it| _ = it.entry(key).or_insert(default.clone()));
    };
    fill(project, "services", json!({}));
    members(project, "networks").for_each(|network| fill(network, "ipam", json!({})));
    for service in members(project, "services") {
        fill(service, "command", Json::Null);
        fill(service, "entrypoint", Json::Null);
        if let Some(deploy) = service.get_mut("deploy") {
            fill(deploy, "resources", json!({}));
            fill(deploy, "placement", json!({}));
        }
        if let Some(Json::Array(hosts)) = service.get_mut("extra_hosts") {
            hosts.sort_by_key(Json::to_string);
        }
        members(service, "ulimits")
            .filter(|limit| **limit == 0)
            .for_each(|limit| *limit = json!({}));
    }
}

fn members<'a>(parent: &'a mut Json, key: &str) -> impl Iterator<Item = &'a mut Json> + use<'a> {
    parent.get_mut(key).and_then(Json::as_object_mut).into_iter().flat_map(Map::values_mut)
}

/// So that the output, read as a Compose file, means the same.
fn escaped(text: &str) -> String {
    text.replace('$', "$$")
}

/// As Go prints it.
fn duration_text(duration: Duration) -> String {
    let (whole, nanoseconds) = (duration.as_secs(), f64::from(duration.subsec_nanos()));
    let seconds = ((whole % 60) as f64 * 1e9 + nanoseconds) / 1e9;
    match (whole / 3600, whole / 60 % 60) {
        _ if whole == 0 && nanoseconds >= 1e6 => format!("{}ms", nanoseconds / 1e6),
        _ if whole == 0 && nanoseconds >= 1e3 => format!("{}µs", nanoseconds / 1e3),
        _ if whole == 0 && nanoseconds >= 1.0 => format!("{nanoseconds}ns"),
        (0, 0) => format!("{seconds}s"),
        (0, minutes) => format!("{minutes}m{seconds}s"),
        (hours, minutes) => format!("{hours}h{minutes}m{seconds}s"),
    }
}
