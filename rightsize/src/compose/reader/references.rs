//! Checks that what the services name is there, and that their dependencies have an order.

use std::collections::{BTreeMap, BTreeSet};

use super::node::Node;
use crate::{Error, Result};

pub(super) const SECTIONS: [&str; 4] = ["networks", "volumes", "secrets", "configs"];

/// The names that a service uses of one of the [`SECTIONS`], each with where it does.
pub(super) fn uses<'a>(service: &'a Node, section: &str) -> Vec<(&'a str, &'a Node)> {
    if section == "networks" {
        return service.entries_of(section).collect();
    }
    let of_build = if section == "secrets" { service.items_of("build.secrets") } else { &[] };
    let items = service.items_of(section).iter().chain(of_build);
    let named = items.filter(|item| item.text_of("type").is_none_or(|kind| kind == "volume"));
    named.filter_map(|item| Some((item.text_of("source")?, item.get("source")?))).collect()
}

pub(super) fn check_service(service: &Node, project: &Node) -> Result<()> {
    if ["image", "build", "provider"].iter().all(|key| service.get(key).is_none_or(Node::is_blank))
    {
        return Err(match service.get("image").filter(|image| image.written.is_some()) {
            Some(image) => {
                image.error("is empty", format!("set the variable in `{}`", image.shown()))
            }
            None => service.error("has neither `image` nor `build`", "add one of them"),
        });
    }
    if let Some(mode) = service.get("network_mode").filter(|mode| !mode.is_blank())
        && service.entries_of("networks").next().is_some()
    {
        return Err(mode.error("cannot go with `networks`", "remove one of them"));
    }
    let limit = |key| service.at(key).filter(|it| !it.is_blank());
    if let (Some(one), Some(other)) = (limit("mem_limit"), limit("deploy.resources.limits.memory"))
        && one.integer() != other.integer()
    {
        return Err(
            one.error("differs from `deploy.resources.limits.memory`", "remove one of them")
        );
    }
    for section in SECTIONS {
        let is_missing =
            |(name, _): &(&str, &Node)| project.get(section).and_then(|it| it.get(name)).is_none();
        if let Some((name, mention)) = uses(service, section).into_iter().find(is_missing) {
            return Err(mention.error(
                format!(
                    "names `{}`, which the top-level `{section}` does not have",
                    mention.written.as_deref().unwrap_or(name)
                ),
                if section == "volumes" {
                    "declare it there, or begin a path with `./`"
                } else {
                    "declare it there"
                },
            ));
        }
    }
    Ok(())
}

pub(super) fn check_order(services: &Node) -> Result<()> {
    let mut waiting: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    let mut dependents: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (name, service) in services.entries() {
        let dependencies = service.entries_of("depends_on").map(|(other, _)| other);
        waiting.insert(name, dependencies.filter(|other| services.get(other).is_some()).collect());
        waiting[name].iter().for_each(|other| dependents.entry(other).or_default().push(name));
    }
    let mut free: Vec<_> =
        waiting.iter().filter(|(_, it)| it.is_empty()).map(|(name, _)| *name).collect();
    while let Some(name) = free.pop() {
        waiting.remove(name);
        for dependent in dependents.remove(name).unwrap_or_default() {
            if waiting.get_mut(dependent).is_some_and(|it| it.remove(name) && it.is_empty()) {
                free.push(dependent);
            }
        }
    }
    waiting.keys().next().map_or(Ok(()), |stuck| Err(cycle_from(stuck, &waiting, services)))
}

/// Each service that is still waiting waits for another such, so any way leads round.
fn cycle_from<'a>(
    mut name: &'a str,
    waiting: &BTreeMap<&'a str, BTreeSet<&'a str>>,
    services: &Node,
) -> Error {
    let (mut way, mut seen) = (Vec::new(), BTreeSet::new());
    while seen.insert(name) {
        way.push(name);
        name = waiting[name].first().expect("it is waiting");
    }
    let cycle: Vec<_> = way.iter().copied().skip_while(|it| *it != name).chain([name]).collect();
    let closing = services.get(way[way.len() - 1]).and_then(|it| it.get("depends_on")?.get(name));
    closing.unwrap_or(services).error(
        format!("makes a cycle: `{}`", cycle.join("` → `")),
        "remove one of these dependencies",
    )
}
