//! Each setting is passed to the driver, or refused if the backend cannot honour it.
//!
//! The spec is taken apart field by field, so a new setting does not compile until it has been
//! dealt with here. One that is written as `_` is honoured above the driver, and says where.
#![deny(unused_variables)]

use std::collections::BTreeSet;
use std::sync::Mutex;

use rightsize_backends::{Capabilities, ContainerSpec, EngineOption};

use crate::context::Connection;
use crate::host::lock;
use crate::spec::{
    Caching, FileCopy, ImageChoice, Limits, Mount, Networking, Ports, Spec, Storage, Tmpfs,
    VolumeContent, VolumeMount, Workload, setter_of,
};
use crate::{Error, Result};

/// A spec that the backend can honour.
pub(super) struct Admitted {
    /// What the driver is given. Each boot adds the name, the image, the host ports and the copies.
    pub(super) driver_spec: ContainerSpec,
    pub(super) copies: Vec<FileCopy>,
}

/// The setters of which one start has said that they have no effect. It passes the gate again with
/// each boot, and says so only once.
#[derive(Default)]
pub(super) struct Notes(Mutex<BTreeSet<&'static str>>);

/// The contract puts these before every other error, even before those of an invalid spec.
pub(super) fn check_first(connection: &Connection, spec: &Spec) -> Result<()> {
    check_isolation(connection, spec.requires_isolation)?;
    spec.image.get()?.checkpoint().map_or(Ok(()), |checkpoint| checkpoint.ensure_usable(connection))
}

pub(super) fn admit(connection: &Connection, spec: &Spec, notes: &Notes) -> Result<Admitted> {
    let Spec {
        // `image::resolve` honours these.
        image: ImageChoice { image: _, platform: _, pull_policy: _ },
        workload,
        ports,
        networking,
        storage,
        limits,
        engine_options,
        requires_isolation,
        // The waits honour these.
        startup_timeout: _,
        may_complete: _,
        // The handle's messages honour it.
        display_name: _,
        // `reuse` and `warm` honour these.
        caching:
            Caching {
                reuse: _,
                warm_directories: _,
                warm_signal: _,
                allows_layer: _,
                seed_keys: _,
                module_identity: _,
            },
    } = spec;
    check_isolation(connection, *requires_isolation)?;
    let mut gate = Gate {
        connection,
        can: connection.backend.capabilities(),
        notes,
        admitted: Admitted { driver_spec: ContainerSpec::default(), copies: Vec::new() },
    };
    gate.workload(workload);
    gate.ports(ports)?;
    gate.storage(storage)?;
    gate.networking(networking)?;
    gate.limits(limits)?;
    gate.engine_options(engine_options)?;
    Ok(gate.admitted)
}

fn check_isolation(connection: &Connection, is_required: bool) -> Result<()> {
    if is_required && !connection.backend.capabilities().hardware_isolated {
        return Err(Error::IsolationRequired { backend: connection.name });
    }
    Ok(())
}

struct Gate<'a> {
    connection: &'a Connection,
    can: Capabilities,
    notes: &'a Notes,
    admitted: Admitted,
}

impl Gate<'_> {
    fn workload(&mut self, Workload { env, entrypoint, command, user, workdir }: &Workload) {
        let driver = &mut self.admitted.driver_spec;
        driver.env = env.clone();
        driver.entrypoint = entrypoint.clone();
        driver.command = command.clone();
        driver.user = user.clone();
        driver.workdir = workdir.clone();
    }

    /// `MappedPorts` gives each of them its host port, and passes them on.
    fn ports(&self, Ports { tcp: _, udp, fixed: _, fixed_udp: _ }: &Ports) -> Result<()> {
        self.connection.require(
            udp.is_empty() || self.can.udp,
            "UDP ports (`with_exposed_udp_port`, `with_fixed_udp_port`)",
        )
    }

    fn storage(&mut self, storage: &Storage) -> Result<()> {
        let Storage { copies, mounts, volumes, anonymous_volumes, tmpfs, unsynced_volumes } =
            storage;
        let has_read_only_mount = mounts.iter().any(|mount| mount.is_read_only);
        let has_file_in_volume =
            copies.iter().any(|it| it.files.writable && storage.is_in_a_volume(&it.guest_path));
        for (is_asked, can, feature) in [
            (has_read_only_mount, self.can.read_only_mounts, "mounts (`with_read_only_mount`)"),
            (!mounts.is_empty(), self.can.host_mounts, "mounts (`with_mount`)"),
            (
                !volumes.is_empty(),
                self.can.shared_volumes,
                "shared volumes (`with_shared_volume`, `with_read_only_volume`)",
            ),
            (has_file_in_volume, self.can.host_mounts, "a writable copy within a shared volume"),
            (!anonymous_volumes.is_empty(), self.can.anonymous_volumes, "`with_anonymous_volume`"),
        ] {
            self.connection.require(!is_asked || can, feature)?;
        }
        self.admitted.copies = copies.clone();
        let driver = &mut self.admitted.driver_spec;
        for Mount { host_path, guest_path, is_read_only } in mounts.iter().cloned() {
            driver.mounts.push(rightsize_backends::Mount::new(host_path, guest_path, is_read_only));
        }
        for VolumeMount { name, content, guest_path, is_read_only } in volumes.iter().cloned() {
            let mut mount = rightsize_backends::VolumeMount::default();
            (mount.name, mount.guest_path, mount.is_read_only) = (name, guest_path, is_read_only);
            mount.takes_image_files = content == VolumeContent::OfImage;
            driver.volumes.push(mount);
        }
        driver.anonymous_volumes = anonymous_volumes.clone();
        for Tmpfs { guest_path, size_mb } in tmpfs.iter().cloned() {
            driver.tmpfs.push(rightsize_backends::Tmpfs::new(guest_path, size_mb));
        }
        driver.unsynced_volumes = *unsynced_volumes;
        Ok(())
    }

    fn networking(&mut self, networking: &Networking) -> Result<()> {
        let Networking { network, aliases, extra_networks, addresses, host_access, is_disabled } =
            networking;
        self.connection
            .require(addresses.is_empty() || self.can.fixed_addresses, "`with_fixed_address`")?;
        self.connection.require(
            extra_networks.is_empty() || self.can.extra_networks,
            "several networks for one container (`with_extra_network`)",
        )?;
        self.connection.require(
            host_access.is_empty() || self.can.host_access,
            "access to the host (`with_access_to_host`, `with_link`)",
        )?;
        self.connection
            .require(!is_disabled || self.can.network_disabled, "`with_network_disabled`")?;
        let driver = &mut self.admitted.driver_spec;
        driver.network = network.clone();
        driver.aliases = aliases.clone();
        driver.extra_networks = extra_networks.clone();
        driver.addresses = addresses.iter().map(|it| (it.network.clone(), it.address)).collect();
        driver.host_access = host_access.clone();
        driver.network_disabled = *is_disabled;
        Ok(())
    }

    fn limits(&mut self, Limits { memory_mb, disk_mb, tmpfs_root_mb }: &Limits) -> Result<()> {
        self.connection.require(
            memory_mb.is_none() || self.can.memory_limit,
            "memory limits here (`with_memory_limit_mb`)",
        )?;
        if disk_mb.is_some() && !self.can.disk_limit {
            self.note_no_effect("with_disk_limit_mb");
        }
        if tmpfs_root_mb.is_some() && !self.can.tmpfs_root {
            self.note_no_effect("with_tmpfs_root_mb");
        }
        let driver = &mut self.admitted.driver_spec;
        driver.memory_limit_mb = *memory_mb;
        driver.disk_limit_mb = *disk_mb;
        driver.tmpfs_root_mb = *tmpfs_root_mb;
        Ok(())
    }

    fn engine_options(&mut self, options: &[EngineOption]) -> Result<()> {
        let has_of_its_own = |option: &EngineOption| match option {
            EngineOption::ShmSize(_) => self.can.shm_size,
            EngineOption::Hostname(_) | EngineOption::Host(_, _) => self.can.host_names,
            EngineOption::Init => self.can.init,
            _ => false,
        };
        if let Some(first) = options.iter().find(|option| !has_of_its_own(option)) {
            self.connection.require(self.can.engine_options, setter_of(first))?;
        }
        self.admitted.driver_spec.engine_options = options.to_vec();
        Ok(())
    }

    /// For a setting that this backend lacks, yet which must boot on all by the contract.
    fn note_no_effect(&self, setter: &'static str) {
        if lock(&self.notes.0).insert(setter) {
            let backend = self.connection.name;
            eprintln!("rightsize: `{setter}` has no effect on the `{backend}` backend");
        }
    }
}
