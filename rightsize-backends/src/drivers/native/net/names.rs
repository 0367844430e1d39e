//! The files that tell a guest its names, and where to ask for others.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::{fs, io};

use super::guest::HOST_ADDRESS;
use super::resolver;
use crate::{ContainerSpec, EngineOption, HOST_ALIAS};

pub(crate) fn host_name(spec: &ContainerSpec) -> &str {
    let chosen = spec.engine_options.iter().rev().find_map(|option| match option {
        EngineOption::Hostname(name) => Some(name),
        _ => None,
    });
    chosen.unwrap_or(&spec.name)
}

/// For a thread whose root is the guest's.
pub(crate) fn write_files(spec: &ContainerSpec, addresses: &[Ipv4Addr]) -> io::Result<()> {
    let name = host_name(spec);
    let resolver = format!("nameserver {}\noptions ndots:0\n", resolver::ADDRESS.ip());
    for (path, content) in [
        ("/etc/hosts", hosts(spec, addresses)),
        ("/etc/resolv.conf", resolver),
        ("/etc/hostname", format!("{name}\n")),
    ] {
        // The image may have a link here.
        let _ = fs::remove_file(path);
        fs::write(path, content)?;
    }
    Ok(())
}

fn hosts(spec: &ContainerSpec, addresses: &[Ipv4Addr]) -> String {
    let mut hosts = "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n".to_owned();
    let entries = spec.engine_options.iter().filter_map(|option| match option {
        EngineOption::Host(name, address) => Some((name, address)),
        _ => None,
    });
    for (name, address) in entries.collect::<BTreeMap<_, _>>() {
        hosts += &format!("{address}\t{name}\n");
    }
    for address in addresses {
        hosts += &format!("{address}\t{}\n", host_name(spec));
    }
    if !spec.host_access.is_empty() {
        hosts += &format!("{HOST_ADDRESS}\t{HOST_ALIAS}\n");
    }
    hosts
}
