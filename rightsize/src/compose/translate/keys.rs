//! Which keys of a service are honoured, which change nothing that a test can see, and which are refused.

use super::Backend;
use crate::compose::reader::Node;
use crate::{Capabilities, Error, Result};

/// They make the container what it is.
const OF_THE_CONTAINER: &str = "build cap_add cap_drop cgroup command configs deploy entrypoint environment image init \
    mem_limit platform privileged pull_policy read_only secrets security_opt shm_size stdin_open sysctls tmpfs ulimits \
    user userns_mode volumes working_dir";

/// They give it its place in the stack.
const OF_THE_STACK: &str = "container_name depends_on expose extra_hosts healthcheck hostname label_file labels links \
    network_mode networks ports profiles restart scale";

const WITHOUT_EFFECT: &str = "annotations attach cpu_shares develop logging mem_reservation mem_swappiness memswap_limit \
    oom_score_adj pull_refresh_after stop_grace_period stop_signal";

const OF_DEPLOY: &str = "endpoint_mode labels mode placement replicas resources restart_policy rollback_config update_config";

pub(super) fn check(service: &Node, backend: Backend) -> Result<()> {
    check_alone(service)?;
    if !matches!(replicas(service), 0 | 1) {
        let count = replica_count(service).unwrap_or(service);
        return Err(refusal(count, "is supported only as 0 or 1", "write a service for each"));
    }
    let (_, Capabilities { memory_limit, shm_size, init, engine_options, .. }) = backend;
    for (keys, is_possible) in [
        ("mem_limit deploy.resources.limits.memory", memory_limit),
        ("shm_size", shm_size),
        ("init", init),
        (
            "cap_add cap_drop cgroup privileged read_only security_opt stdin_open sysctls ulimits userns_mode",
            engine_options,
        ),
    ] {
        let set = keys.split(' ').filter_map(|key| service.at(key)).find(|node| !node.is_blank());
        set.map_or(Ok(()), |node| require(is_possible, node, backend))?;
    }
    Ok(())
}

pub(super) fn check_alone(service: &Node) -> Result<()> {
    allow_only(service, &[OF_THE_CONTAINER, OF_THE_STACK, WITHOUT_EFFECT].join(" "))?;
    for (path, keys) in [
        ("deploy", OF_DEPLOY),
        ("deploy.resources.limits", "memory"),
        ("deploy.resources.reservations", "cpus memory"),
    ] {
        service.at(path).map_or(Ok(()), |node| allow_only(node, keys))?;
    }
    Ok(())
}

pub(super) fn replicas(service: &Node) -> i64 {
    replica_count(service).and_then(Node::integer).unwrap_or(1)
}

fn replica_count(service: &Node) -> Option<&Node> {
    service.get("scale").or(service.at("deploy.replicas"))
}

/// Refuses any other key of `node` that is set. `keys` has spaces between them.
pub(super) fn allow_only(node: &Node, keys: &str) -> Result<()> {
    let is_refused =
        |(key, value): &(&str, &Node)| !value.is_blank() && !keys.split(' ').any(|it| it == *key);
    let mut refused = node.entries().filter(is_refused);
    let Some((key, value)) = refused.next() else { return Ok(()) };
    let others: String = refused.map(|(key, _)| format!(", nor is `{key}`")).collect();
    let remedy = match key {
        "ipv6_address" => "let the services reach each other by name",
        "external" => "declare one of the stack's own",
        "external_links" => "start that container as a fixture on `Compose::network`",
        "volumes_from" => "mount a named volume in both services",
        "post_start" => "run the command in a `seed`, through `with_service`",
        "pre_start" => "make it a service that this one depends on",
        "tty" => "keep the service running with a command such as `sleep infinity`",
        _ => "do without it",
    };
    Err(refusal(value, &format!("is not supported{others}"), remedy))
}

/// Refuses any other `driver` of a network, its `ipam` or a volume.
pub(super) fn allow_only_driver(node: &Node, name: &str) -> Result<()> {
    match node.get("driver").filter(|driver| driver.text() != Some(name)) {
        Some(other) => {
            Err(refusal(other, &format!("is supported only as `{name}`"), "do without it"))
        }
        None => Ok(()),
    }
}

pub(super) fn require(is_possible: bool, node: &Node, (backend, _): Backend) -> Result<()> {
    if is_possible {
        return Ok(());
    }
    Err(refusal(
        node,
        &format!("is not supported on the `{backend}` backend"),
        "choose another with `RIGHTSIZE_BACKEND`",
    ))
}

pub(super) fn refusal(node: &Node, problem: &str, remedy: &str) -> Error {
    let for_tests = "to change it for tests alone, `!reset` it in a further file (`with_file`, or another `--compose`)";
    node.error(problem, format!("{remedy}; {for_tests}"))
}
