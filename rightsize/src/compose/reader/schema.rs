//! The keys of the Compose Specification, and the shape of each.

use super::shape::Shape::{self, *};
use super::{mounts, ports, short_forms as short};

const TEXTS: Shape = List(&Text);
const TEXT_OR_TEXTS: Shape = Short(short::one_or_more, &TEXTS);
const PATHS: Shape = Short(short::one_or_more, &List(&HostPath));
/// A name without a value takes that of the variable.
const VARIABLES: Shape = Short(short::pairs, &Names(&OrNull(&Scalar)));
const LABELS: Shape = Short(short::pairs, &OPTIONS);
const OPTIONS: Shape = Names(&Short(short::null_as_empty, &Scalar));
const HOSTS: Shape = Short(short::hosts, &TEXTS);
const ULIMITS: Shape = Names(&Short(short::ulimit, &Any));

pub(super) const FILE: Shape = Record(&[
    ("version", Text),
    ("name", Text),
    ("include", List(&Short(short::include, &INCLUDE))),
    ("services", Names(&SERVICE)),
    ("networks", Names(&Short(short::resource, &NETWORK))),
    ("volumes", Names(&Short(short::resource, &VOLUME))),
    ("secrets", Names(&Short(short::resource, &SECRET))),
    ("configs", Names(&Short(short::resource, &CONFIG))),
    ("models", Any),
]);

pub(super) const SERVICE: Shape = Record(&[
    ("annotations", LABELS),
    ("attach", Explicit(&Flag)),
    ("blkio_config", Any),
    ("build", Short(short::build, &BUILD)),
    ("cap_add", TEXTS),
    ("cap_drop", TEXTS),
    ("cgroup", OneOf(&["host", "private"])),
    ("cgroup_parent", Text),
    ("command", Command),
    ("configs", GRANTS),
    ("container_name", Text),
    ("cpu_count", Integer),
    ("cpu_percent", Float),
    ("cpu_period", Integer),
    ("cpu_quota", Integer),
    ("cpu_rt_period", Integer),
    ("cpu_rt_runtime", Integer),
    ("cpu_shares", Integer),
    ("cpus", Float),
    ("cpuset", Text),
    ("credential_spec", Any),
    ("depends_on", Short(short::dependencies, &Names(&DEPENDENCY))),
    ("deploy", OrNull(&DEPLOY)),
    ("develop", OrNull(&Record(&[("watch", List(&Then(&WATCH, short::watch)))]))),
    ("device_cgroup_rules", TEXTS),
    ("devices", List(&Short(short::device, &DEVICE))),
    ("dns", TEXT_OR_TEXTS),
    ("dns_opt", TEXTS),
    ("dns_search", TEXT_OR_TEXTS),
    ("domainname", Text),
    ("entrypoint", Command),
    ("env_file", Short(short::one_or_more, &List(&Short(short::env_file, &ENV_FILE)))),
    ("environment", VARIABLES),
    ("expose", List(&Scalar)),
    ("extends", Short(short::extends, &EXTENDS)),
    ("external_links", TEXTS),
    ("extra_hosts", HOSTS),
    ("gpus", Short(short::gpus, &List(&Short(short::device_request, &Any)))),
    ("group_add", List(&Scalar)),
    ("healthcheck", HEALTHCHECK),
    ("hostname", Text),
    ("image", Text),
    ("init", Explicit(&Flag)),
    ("ipc", Text),
    ("isolation", Text),
    ("label_file", PATHS),
    ("labels", LABELS),
    ("links", TEXTS),
    ("logging", Record(&[("driver", Text), ("options", OPTIONS)])),
    ("mac_address", Text),
    ("mem_limit", Bytes),
    ("mem_reservation", Bytes),
    ("mem_swappiness", Bytes),
    ("memswap_limit", Bytes),
    ("models", Any),
    ("network_mode", Text),
    ("networks", Short(short::networks, &Names(&OrNull(&SERVICE_NETWORK)))),
    ("oom_kill_disable", Flag),
    ("oom_score_adj", Integer),
    ("pid", OrNull(&Text)),
    ("pids_limit", Integer),
    ("platform", Text),
    ("ports", Short(ports::expand, &List(&Then(&PORT, ports::complete)))),
    ("post_start", List(&HOOK)),
    ("pre_start", Any),
    ("pre_stop", List(&HOOK)),
    ("privileged", Flag),
    ("profiles", TEXTS),
    ("provider", Any),
    ("pull_policy", Then(&Text, short::pull_policy)),
    ("pull_refresh_after", Text),
    ("read_only", Flag),
    ("restart", Text),
    ("runtime", Text),
    ("scale", Explicit(&Integer)),
    ("secrets", GRANTS),
    ("security_opt", TEXTS),
    ("shm_size", Bytes),
    ("stdin_open", Flag),
    ("stop_grace_period", Explicit(&Duration)),
    ("stop_signal", Text),
    ("storage_opt", Any),
    ("sysctls", LABELS),
    ("tmpfs", TEXT_OR_TEXTS),
    ("tty", Flag),
    ("ulimits", ULIMITS),
    ("use_api_socket", Flag),
    ("user", Text),
    ("userns_mode", Text),
    ("uts", Text),
    ("volumes", List(&Short(mounts::expand, &Then(&MOUNT, mounts::complete)))),
    ("volumes_from", TEXTS),
    ("working_dir", Text),
]);

const BUILD: Shape = Record(&[
    ("additional_contexts", Short(short::pairs, &Names(&Then(&Text, short::build_context)))),
    ("args", VARIABLES),
    ("cache_from", TEXTS),
    ("cache_to", TEXTS),
    ("context", Then(&Text, short::build_context)),
    ("dockerfile", Text),
    ("dockerfile_inline", Text),
    ("entitlements", TEXTS),
    ("extra_hosts", HOSTS),
    ("isolation", Text),
    ("labels", LABELS),
    ("network", Text),
    ("no_cache", Flag),
    ("no_cache_filter", TEXT_OR_TEXTS),
    ("platforms", TEXTS),
    ("privileged", Flag),
    ("provenance", Scalar),
    ("pull", Flag),
    ("sbom", Scalar),
    ("secrets", GRANTS),
    ("shm_size", Bytes),
    ("ssh", Any),
    ("tags", TEXTS),
    ("target", Text),
    ("ulimits", ULIMITS),
]);

const HEALTHCHECK: Shape = Record(&[
    ("test", Short(short::health_test, &TEXTS)),
    ("interval", Explicit(&Duration)),
    ("timeout", Explicit(&Duration)),
    ("start_period", Explicit(&Duration)),
    ("start_interval", Explicit(&Duration)),
    ("retries", Explicit(&Integer)),
    ("disable", Flag),
]);

const DEPENDENCY: Shape = Record(&[
    (
        "condition",
        Required(&OneOf(&["service_started", "service_healthy", "service_completed_successfully"])),
    ),
    ("required", Explicit(&Flag)),
    ("restart", Flag),
]);

const PORT: Shape = Record(&[
    ("target", Required(&Integer)),
    ("published", Scalar),
    ("host_ip", Text),
    ("protocol", Text),
    ("mode", Text),
    ("name", Text),
    ("app_protocol", Text),
]);

const MOUNT: Shape = Record(&[
    ("type", Required(&OneOf(&["bind", "volume", "tmpfs", "cluster", "npipe", "image"]))),
    ("source", Text),
    ("target", Required(&Text)),
    ("read_only", Flag),
    ("consistency", Text),
    ("bind", BIND_OPTIONS),
    ("volume", Record(&[("labels", LABELS), ("nocopy", Flag), ("subpath", Text)])),
    ("tmpfs", Record(&[("size", Bytes), ("mode", Integer)])),
    ("image", Record(&[("subpath", Text)])),
]);

const BIND_OPTIONS: Shape = Record(&[
    ("create_host_path", Explicit(&Flag)),
    ("propagation", Text),
    ("recursive", Text),
    ("selinux", Text),
]);

const GRANTS: Shape = List(&Short(short::grant, &GRANT));

/// One service's use of a secret or a config.
const GRANT: Shape = Record(&[
    ("source", Required(&Text)),
    ("target", Text),
    ("uid", Text),
    ("gid", Text),
    ("mode", Explicit(&Mode)),
]);

const SERVICE_NETWORK: Shape = Record(&[
    ("aliases", TEXTS),
    ("link_local_ips", TEXTS),
    ("interface_name", Text),
    ("ipv4_address", Text),
    ("ipv6_address", Text),
    ("mac_address", Text),
    ("driver_opts", OPTIONS),
    ("priority", Integer),
    ("gw_priority", Integer),
]);

const DEPLOY: Shape = Record(&[
    ("mode", Text),
    ("endpoint_mode", Text),
    ("replicas", Explicit(&Integer)),
    ("labels", LABELS),
    ("resources", Record(&[("limits", RESOURCES), ("reservations", RESOURCES)])),
    ("restart_policy", RESTART_POLICY),
    ("update_config", UPDATE_POLICY),
    ("rollback_config", UPDATE_POLICY),
    ("placement", Any),
]);

const RESOURCES: Shape = Record(&[
    ("cpus", Float),
    ("memory", Bytes),
    ("pids", Integer),
    ("devices", List(&Short(short::device_request, &Any))),
    ("generic_resources", Any),
]);

const RESTART_POLICY: Shape = Record(&[
    ("condition", Text),
    ("delay", Explicit(&Duration)),
    ("window", Explicit(&Duration)),
    ("max_attempts", Explicit(&Integer)),
]);

const UPDATE_POLICY: Shape = Record(&[
    ("parallelism", Explicit(&Integer)),
    ("delay", Duration),
    ("monitor", Duration),
    ("failure_action", Text),
    ("order", Text),
    ("max_failure_ratio", Float),
]);

const HOOK: Shape = Record(&[
    ("command", Command),
    ("user", Text),
    ("working_dir", Text),
    ("privileged", Flag),
    ("environment", VARIABLES),
]);

const WATCH: Shape = Record(&[
    ("path", Required(&HostPath)),
    ("action", Required(&Text)),
    ("target", Text),
    ("exec", HOOK),
    ("ignore", TEXT_OR_TEXTS),
    ("include", TEXT_OR_TEXTS),
    ("initial_sync", Flag),
]);

const DEVICE: Shape =
    Record(&[("source", Required(&Text)), ("target", Text), ("permissions", Text)]);

const ENV_FILE: Shape =
    Record(&[("path", Required(&HostPath)), ("required", Flag), ("format", OneOf(&["raw"]))]);

const EXTENDS: Shape = Record(&[("service", Required(&Text)), ("file", HostPath)]);

const INCLUDE: Shape =
    Record(&[("path", Required(&PATHS)), ("env_file", PATHS), ("project_directory", HostPath)]);

const NETWORK: Shape = Record(&[
    ("name", Text),
    ("driver", Text),
    ("driver_opts", OPTIONS),
    ("ipam", Record(&[("driver", Text), ("config", List(&Any)), ("options", OPTIONS)])),
    ("external", Flag),
    ("internal", Flag),
    ("attachable", Flag),
    ("enable_ipv4", Explicit(&Flag)),
    ("enable_ipv6", Explicit(&Flag)),
    ("labels", LABELS),
]);

const VOLUME: Shape = Record(&[
    ("name", Text),
    ("driver", Text),
    ("driver_opts", OPTIONS),
    ("external", Flag),
    ("labels", LABELS),
]);

const SECRET: Shape = Record(&[
    ("name", Text),
    ("environment", Text),
    ("driver", Text),
    ("template_driver", Text),
    ("file", HostPath),
    ("driver_opts", OPTIONS),
    ("external", Flag),
    ("labels", LABELS),
]);

const CONFIG: Shape = Record(&[
    ("name", Text),
    ("environment", Text),
    ("content", Text),
    ("template_driver", Text),
    ("file", HostPath),
    ("external", Flag),
    ("labels", LABELS),
]);
