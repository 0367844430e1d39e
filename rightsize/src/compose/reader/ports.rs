//! The short form of a port: `[[address:]published:]target[/protocol]`, with ranges.

use std::mem;
use std::net::IpAddr;
use std::ops::RangeInclusive;

use super::budget::NODE_SIZE;
use super::node::{Node, Value};
use super::shape::Context;
use crate::Result;

const MOST_FIELDS: usize = 6;

pub(super) fn expand(ports: &mut Node, context: &Context) -> Result<()> {
    let Value::List(items) = &mut ports.value else { return Ok(()) };
    for item in mem::take(items) {
        let (Value::Text(text) | Value::Number(text)) = &item.value else {
            items.push(item);
            continue;
        };
        let mapping = Mapping::parse(text).ok_or_else(|| {
            item.error(
                format!(
                    "has `{}`, which is no mapping of ports",
                    item.written.as_deref().unwrap_or(text)
                ),
                "write one such as `8080:80`, `127.0.0.1:53:53/udp` or `8000-8002:80-82`",
            )
        })?;
        context.budget.spend(mapping.targets.len() * MOST_FIELDS * NODE_SIZE, &item.place)?;
        items.extend(mapping.long_forms(&item));
    }
    Ok(())
}

pub(super) fn complete(port: &mut Node, _: &Context) -> Result<()> {
    port.or_insert("mode", Value::Text("ingress".to_owned()));
    port.or_insert("protocol", Value::Text("tcp".to_owned()));
    match port.get("target").and_then(Node::integer) {
        Some(0..=65535) => Ok(()),
        _ => Err(port.error("has a target that is no port", "give one up to 65535")),
    }
}

struct Mapping<'a> {
    address: &'a str,
    published: Option<RangeInclusive<u16>>,
    targets: RangeInclusive<u16>,
    protocol: String,
}

impl<'a> Mapping<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (ports, protocol) = text.split_once('/').unwrap_or((text, "tcp"));
        let mut parts = ports.rsplitn(3, ':');
        let targets = range(parts.next()?)?;
        let published = match parts.next() {
            None | Some("") => None,
            Some(published) => Some(range(published)?),
        };
        let address = parts.next().unwrap_or_default().trim_matches(['[', ']']);
        let protocol = protocol.to_lowercase();
        let is_sound = (address.is_empty() || address.parse::<IpAddr>().is_ok())
            && ["tcp", "udp", "sctp"].contains(&&*protocol)
            && published.as_ref().is_none_or(|it| targets.len() == 1 || targets.len() == it.len());
        is_sound.then_some(Self { address, published, targets, protocol })
    }

    fn long_forms(&self, item: &Node) -> Vec<Node> {
        let mut targets: Vec<_> = self.targets.clone().collect();
        // Docker Compose sorts them as text.
        targets.sort_by_cached_key(u16::to_string);
        let long_form = |target: u16| {
            let fields = [
                ("target", Some(target.to_string())),
                ("published", self.published_for(target)),
                ("host_ip", Some(self.address.to_owned()).filter(|it| !it.is_empty())),
                ("protocol", Some(self.protocol.clone())),
            ];
            item.map_part(
                fields.into_iter().filter_map(|(key, text)| Some((key, item.text_part(text?)))),
            )
        };
        targets.into_iter().map(long_form).collect()
    }

    /// A range for one target means any port of that range.
    fn published_for(&self, target: u16) -> Option<String> {
        let published = self.published.as_ref()?;
        Some(if published.len() == self.targets.len() {
            (published.start() + (target - self.targets.start())).to_string()
        } else {
            format!("{}-{}", published.start(), published.end())
        })
    }
}

fn range(text: &str) -> Option<RangeInclusive<u16>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Some(first.parse().ok()?..=last.parse().ok()?).filter(|range| !range.is_empty())
}
