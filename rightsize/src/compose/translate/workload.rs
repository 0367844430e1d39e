//! A service's process, its limits and the engine's options.

use super::keys::refusal;
use super::megabytes;
use crate::compose::reader::{Node, words};
use crate::{ContainerBuilder, Result};

type Setter = fn(ContainerBuilder) -> ContainerBuilder;

pub(super) fn apply(mut builder: ContainerBuilder, service: &Node) -> Result<ContainerBuilder> {
    builder =
        pairs(service, "environment").fold(builder, |it, (name, value)| it.with_env(name, value));
    let words_of = |key| service.get(key).map(words).transpose().map(Option::flatten);
    if let Some(entrypoint) = words_of("entrypoint")? {
        builder = builder.with_entrypoint(entrypoint);
    }
    builder = builder.with_command(words_of("command")?.unwrap_or_default());
    builder = service.text_of("user").into_iter().fold(builder, ContainerBuilder::with_user);
    if let Some(directory) = service.get("working_dir").filter(|it| !it.is_blank()) {
        let path = directory.text().filter(|path| path.starts_with('/'));
        builder = builder.with_workdir(
            path.ok_or_else(|| directory.error("is not an absolute path", "begin it with `/`"))?,
        );
    }
    engine_options(limits(builder, service), service)
}

fn limits(mut builder: ContainerBuilder, service: &Node) -> ContainerBuilder {
    let size = |key| service.at(key)?.integer().filter(|bytes| *bytes > 0).map(megabytes);
    let memory = size("mem_limit").or(size("deploy.resources.limits.memory"));
    builder = memory.into_iter().fold(builder, ContainerBuilder::with_memory_limit_mb);
    builder = size("shm_size").into_iter().fold(builder, ContainerBuilder::with_shm_size_mb);
    service.entries_of("ulimits").fold(builder, |builder, (name, limit)| {
        let [soft, hard] =
            ["soft", "hard"].map(|key| limit.get(key).unwrap_or(limit).integer().unwrap_or(0));
        builder.with_ulimit(name, soft, hard)
    })
}

fn engine_options(mut builder: ContainerBuilder, service: &Node) -> Result<ContainerBuilder> {
    let switches: [(_, Setter); 4] = [
        ("init", ContainerBuilder::with_init),
        ("privileged", ContainerBuilder::with_privileged),
        ("read_only", ContainerBuilder::with_read_only_root),
        ("stdin_open", ContainerBuilder::with_open_stdin),
    ];
    builder = switches
        .into_iter()
        .filter(|(key, _)| service.is_on(key))
        .fold(builder, |it, (_, set)| set(it));
    let texts = |key| service.items_of(key).iter().filter_map(Node::text);
    builder = texts("cap_add").fold(builder, ContainerBuilder::with_cap_add);
    builder = texts("cap_drop").fold(builder, ContainerBuilder::with_cap_drop);
    builder = texts("security_opt").fold(builder, ContainerBuilder::with_security_opt);
    builder =
        pairs(service, "sysctls").fold(builder, |it, (name, value)| it.with_sysctl(name, value));
    if let Some(namespace) = service.text_of("cgroup") {
        builder = builder.with_host_cgroup_namespace(namespace == "host");
    }
    match service.get("userns_mode").filter(|mode| !mode.is_blank()) {
        Some(mode) if mode.text() == Some("host") => Ok(builder.with_host_user_namespace()),
        Some(mode) => Err(refusal(mode, "is supported only as `host`", "do without it")),
        None => Ok(builder),
    }
}

/// Those that have a value.
pub(super) fn pairs<'a>(
    node: &'a Node,
    key: &str,
) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
    node.entries_of(key).filter_map(|(name, value)| Some((name, value.text()?)))
}
