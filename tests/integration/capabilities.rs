//! What each backend can do. Tests pass over what a backend lacks, so a loss must fail here.

use std::env;

use crate::support::{backend, in_ci, is_podman};

/// The backend has a capability marked `x`, and lacks one marked `.`. Two depend on the machine,
/// and are pinned only in CI: there it has `?` and lacks `-`.
const TABLE: &str = "
                       docker  remote  podman  native  user  microsandbox  kubernetes
    hardware_isolated  .       .       .       .       .     x             .
    checkpoint         x       x       .       x       x     x             .
    restart            x       x       x       x       x     x             .
    changes            x       x       .       x       x     .             .
    layers             .       .       .       x       x     .             .
    pause              x       x       x       x       x     x             .
    host_mounts        x       .       x       x       x     x             .
    read_only_mounts   x       .       x       x       x     x             .
    shared_volumes     x       x       x       x       x     x             .
    anonymous_volumes  x       x       x       x       x     x             x
    extra_networks     x       x       x       x       x     x             x
    fixed_addresses    x       x       x       x       x     .             .
    host_access        x       .       x       x       x     x             .
    udp                x       x       x       x       x     x             .
    network_isolation  x       x       .       x       x     x             .
    partition          x       x       x       x       x     .             .
    memory_limit       x       x       x       ?       -     x             x
    disk_limit         .       .       .       .       .     x             .
    tmpfs_root         .       .       .       .       .     x             .
    network_disabled   x       x       .       x       x     x             .
    shm_size           x       x       x       x       x     .             .
    host_names         x       x       x       x       x     .             .
    init               x       x       x       x       x     x             x
    engine_options     x       x       x       .       .     .             .
    image_builds       x       x       x       .       .     .             .
";

/// `remote` is a Docker engine over TCP, and `user` is the native backend without root.
fn column() -> &'static str {
    match backend() {
        "docker" if env::var("DOCKER_HOST").is_ok_and(|host| host.starts_with("tcp:")) => "remote",
        "docker" if is_podman() => "podman",
        "native" if !is_root() => "user",
        name => name,
    }
}

fn is_root() -> bool {
    std::process::Command::new("id").arg("-u").output().unwrap().stdout == b"0\n"
}

#[test]
fn the_backend_has_exactly_the_capabilities_in_the_table() {
    let mut rows = TABLE.trim().lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
    let column = column();
    let index = rows.next().unwrap().iter().position(|&heading| heading == column).unwrap();
    let rows: Vec<_> = rows.collect();

    // From `Debug`, so that a new capability fails here until it has its row.
    let shown = format!("{:#?}", rightsize::block_on(rightsize::capabilities()).unwrap());
    let fields: Vec<_> = shown.lines().filter_map(|line| line.trim().split_once(": ")).collect();
    assert_eq!(fields.len(), rows.len(), "the table needs a row for each of {shown}");
    for ((name, value), row) in fields.into_iter().zip(rows) {
        assert_eq!(name, row[0]);
        let is_expected = match row[index + 1] {
            "?" | "-" if !in_ci() => continue,
            mark => mark == "x" || mark == "?",
        };
        assert_eq!(value == "true,", is_expected, "`{name}` on {column}");
    }
}
