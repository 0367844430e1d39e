//! The builder's plain settings.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use rightsize_backends::ExtraNetwork;

use super::ContainerBuilder;
use crate::spec::{FixedAddress, strings};
use crate::{Checkpoint, Image, MappedPorts, Network, PullPolicy, Wait};

/// # Settings
impl<M> ContainerBuilder<M> {
    /// Replaces the image.
    #[doc(alias = "with_tag", alias = "with_name")]
    pub fn with_image(mut self, image: impl Into<Image>) -> Self {
        self.request.spec.image.image = Some(image.into());
        self
    }

    /// Takes the image and settings from a checkpoint, for a module's `builder_from`.
    ///
    /// What is set on this builder wins over the checkpoint's, before this call or after it.
    #[doc(alias = "from_checkpoint")]
    pub fn with_checkpoint(mut self, checkpoint: &Checkpoint) -> Self {
        self.checkpoint = Some(checkpoint.clone());
        self.with_image(checkpoint.as_image())
    }

    /// Runs the image that is for this platform, such as `linux/amd64`.
    ///
    /// For any but its own, the backend must be an engine that emulates it.
    ///
    /// The image is pulled if the backend's image of that name is for another platform. Docker's
    /// classic store keeps one image for a name, so there a later container that names no platform
    /// pulls its own again.
    pub fn with_platform(mut self, platform: impl AsRef<str>) -> Self {
        self.request.spec.image.platform = Some(platform.as_ref().to_owned());
        self
    }

    /// Says when the image is pulled, in place of `RIGHTSIZE_PULL`.
    ///
    /// All tests that need an image share one pull, and its failure. Progress goes to stderr, past
    /// the harness's capture. A throttled or interrupted pull is tried again after 1, 2, 4 and 8
    /// seconds. A denial or an unknown image fails at once.
    #[doc(alias = "with_image_pull_policy", alias = "pull_image")]
    pub fn with_pull_policy(mut self, policy: PullPolicy) -> Self {
        self.request.spec.image.pull_policy = Some(policy);
        self
    }

    /// Sets an environment variable. The last value for a name wins.
    #[doc(alias = "with_env_var")]
    pub fn with_env(mut self, name: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        self.request.default_passwords.remove(name.as_ref());
        self.request.spec.workload.env.insert(name.as_ref().to_owned(), value.as_ref().to_owned());
        self
    }

    /// Like [`with_env`](Self::with_env), for the well-known password in a module's defaults.
    ///
    /// Where published ports answer to other machines, a secret of this user's takes its place. So
    /// the module's handle should read it back with [`Container::env`](crate::Container::env).
    pub fn with_default_password(self, name: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        let mut builder = self.with_env(&name, value);
        builder.request.default_passwords.insert(name.as_ref().to_owned());
        builder
    }

    /// Takes back an earlier [`with_env`](Self::with_env). The image's or module's value applies.
    #[doc(alias = "remove_env")]
    pub fn without_env(mut self, name: impl AsRef<str>) -> Self {
        self.request.default_passwords.remove(name.as_ref());
        self.checkpoint.iter_mut().for_each(|checkpoint| checkpoint.forget_variable(name.as_ref()));
        self.request.spec.workload.env.remove(name.as_ref());
        self.taken_back.insert(name.as_ref().to_owned());
        self
    }

    /// Replaces the image's command. No shell reads the words.
    #[doc(alias = "with_cmd")]
    pub fn with_command(mut self, command: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.request.spec.workload.command =
            Some(strings(command)).filter(|words| !words.is_empty());
        self
    }

    /// Replaces the image's entrypoint, and drops the image's command.
    pub fn with_entrypoint(mut self, entrypoint: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.request.spec.workload.entrypoint = Some(strings(entrypoint));
        self
    }

    /// Runs the workload as `user`, `uid`, `user:group` or `uid:gid`.
    ///
    /// On Kubernetes, a user given by name costs a short extra pod that looks into the image first.
    pub fn with_user(mut self, user: impl AsRef<str>) -> Self {
        self.request.spec.workload.user = Some(user.as_ref().to_owned());
        self
    }

    /// Runs the workload in this directory, which is created if it is missing.
    #[doc(alias = "with_working_dir")]
    pub fn with_workdir(mut self, path: impl AsRef<str>) -> Self {
        self.request.spec.workload.workdir = Some(path.as_ref().to_owned());
        self
    }

    /// Publishes a TCP port on a free port of the host's loopback.
    ///
    /// The host port is chosen between 20000 and 32000, below the range from which systems take
    /// the ports of outgoing connections. It stays the same across restarts.
    pub fn with_exposed_port(mut self, port: u16) -> Self {
        self.request.spec.ports.tcp.push(port);
        self
    }

    /// Publishes a TCP port on a host port of your choice, which parallel tests then cannot share.
    ///
    /// The start fails if something holds that port.
    #[doc(alias = "with_mapped_port")]
    pub fn with_fixed_port(mut self, host_port: u16, port: u16) -> Self {
        self.request.spec.ports.fixed.insert(port, host_port);
        self.with_exposed_port(port)
    }

    /// Publishes a UDP port on a free port of the host's loopback.
    #[doc(alias = "with_exposed_udp_ports")]
    pub fn with_exposed_udp_port(mut self, port: u16) -> Self {
        self.request.spec.ports.udp.push(port);
        self
    }

    /// Like [`with_fixed_port`](Self::with_fixed_port), for a UDP port.
    pub fn with_fixed_udp_port(mut self, host_port: u16, port: u16) -> Self {
        self.request.spec.ports.fixed_udp.insert(port, host_port);
        self.with_exposed_udp_port(port)
    }

    /// Adds settings that depend on the host ports, for a server that must advertise its address.
    ///
    /// `set` runs again if a port turns out to be taken. What it sets is not hashed.
    ///
    /// ```
    /// let kafka = rightsize::Container::builder("apache/kafka:4.0.0")
    ///     .with_exposed_port(9092)
    ///     .with_mapped_ports(|builder, ports| {
    ///         let port = ports.tcp(9092).expect("it is exposed");
    ///         builder.with_env("KAFKA_ADVERTISED_LISTENERS", format!("PLAINTEXT://{}:{port}", ports.host()))
    ///     });
    /// ```
    #[doc(alias = "with_spec_customizer")]
    pub fn with_mapped_ports(
        mut self,
        set: impl Fn(ContainerBuilder, &MappedPorts) -> ContainerBuilder + Send + Sync + 'static,
    ) -> Self {
        self.request.port_hooks.push(Arc::new(move |request, ports| {
            set(ContainerBuilder::from_request(request), ports).own_request()
        }));
        self
    }

    /// Joins a network.
    pub fn with_network(mut self, network: &Network) -> Self {
        self.request.spec.networking.network = Some(network.name().to_owned());
        self.request.networks.push(network.clone());
        self
    }

    /// Joins a network besides any others, with names by which the members of this one reach it.
    ///
    /// It reaches the members of each, and they still do not reach each other.
    pub fn with_extra_network(
        mut self,
        network: &Network,
        aliases: impl IntoIterator<Item: AsRef<str>>,
    ) -> Self {
        let extra = ExtraNetwork::new(network.name().to_owned(), strings(aliases));
        self.request.spec.networking.extra_networks.push(extra);
        self.request.networks.push(network.clone());
        self
    }

    /// Joins a network with this address, which must be in [its subnet](Network::in_subnet).
    pub fn with_fixed_address(mut self, network: &Network, address: impl Into<Ipv4Addr>) -> Self {
        let fixed = FixedAddress {
            network: network.name().to_owned(),
            subnet: network.subnet,
            address: address.into(),
        };
        self.request.spec.networking.addresses.push(fixed);
        self.with_extra_network(network, [""; 0])
    }

    /// Adds a name by which the network's other members reach it.
    ///
    /// One that another member holds is [`Error::AliasInUse`](crate::Error::AliasInUse) until that
    /// member is stopped.
    #[doc(alias = "with_network_aliases")]
    pub fn with_network_alias(mut self, alias: impl AsRef<str>) -> Self {
        self.request.spec.networking.aliases.push(alias.as_ref().to_owned());
        self
    }

    /// Makes this TCP port of the host's loopback answer at `host.rightsize.internal`.
    ///
    /// A server there lives in one test process, so do not give this to a `#[shared]` container.
    #[doc(alias = "with_exposed_host_port")]
    pub fn with_access_to_host(mut self, port: u16) -> Self {
        self.request.spec.networking.host_access.push(port);
        self
    }

    /// Cuts off outgoing traffic, while published ports still answer. A backend that
    /// [cannot](crate::Capabilities::network_disabled) refuses to start it.
    ///
    /// On Docker, servers that listen on all addresses of the engine's own machine can still be
    /// reached.
    pub fn with_network_disabled(mut self) -> Self {
        self.request.spec.networking.is_disabled = true;
        self
    }

    /// Limits its memory, swap included.
    #[doc(alias = "with_memory_limit")]
    pub fn with_memory_limit_mb(mut self, megabytes: u64) -> Self {
        self.request.spec.limits.memory_mb = Some(megabytes);
        self
    }

    /// Limits its writable root, on a backend that [can](crate::Capabilities::disk_limit).
    ///
    /// Elsewhere it prints a note and has no effect, since the rightsize contract has such a
    /// container boot everywhere. On microsandbox the default is 4 GiB, and a restored checkpoint
    /// keeps its size.
    #[doc(alias = "with_disk_limit")]
    pub fn with_disk_limit_mb(mut self, megabytes: u64) -> Self {
        self.request.spec.limits.disk_mb = Some(megabytes);
        self
    }

    /// Keeps its writable root in memory, on a backend that [can](crate::Capabilities::tmpfs_root).
    ///
    /// Elsewhere it prints a note and has no effect. On microsandbox the root counts against the
    /// memory limit; without one, the machine has the root's size plus 512 MiB. Such a root can be
    /// neither captured in a checkpoint nor restored into.
    #[doc(alias = "with_tmpfs_root")]
    pub fn with_tmpfs_root_mb(mut self, megabytes: u64) -> Self {
        self.request.spec.limits.tmpfs_root_mb = Some(megabytes);
        self
    }

    /// Adds a condition for being ready. With none, every exposed TCP port must listen.
    ///
    /// All the conditions must pass. On a module it adds to the module's own.
    #[doc(alias = "with_wait_for", alias = "with_ready_conditions")]
    pub fn waiting_for(mut self, wait: Wait) -> Self {
        self.request.waits.push(wait);
        self
    }

    /// How long the waits may take: 120 seconds unless set. Pulls and seeds do not count.
    pub fn with_startup_timeout(mut self, timeout: Duration) -> Self {
        self.request.spec.startup_timeout = Some(timeout);
        self
    }

    /// Counts it as ready if its workload exits with 0 before its waits have passed, as a job does.
    pub fn allow_completion(mut self) -> Self {
        self.request.spec.may_complete = true;
        self
    }

    /// Runs a workload that exits before it is ready again, for as long as `allows` says so.
    ///
    /// `allows` is given the number of restarts so far. The pauses grow from 0.1 to 2 seconds. The
    /// container keeps its files, on a backend that can [restart](crate::Capabilities::restart).
    pub fn with_restart_if(mut self, allows: impl Fn(u32) -> bool + Send + Sync + 'static) -> Self {
        self.request.restart_rule = Some(Arc::new(allows));
        self
    }

    /// Says what messages and the `rightsize` command call it. In a fixture it is `Fixture.name`.
    #[doc(hidden)]
    pub fn with_display_name(mut self, name: impl AsRef<str>) -> Self {
        self.request.spec.display_name = Some(name.as_ref().to_owned());
        self
    }

    /// With `RIGHTSIZE_REUSE=true`, leaves the container running for later runs to adopt.
    ///
    /// - An equal [definition](Self::reuse_hash) adopts the running container if its waits pass
    ///   again, its image is the same, and `with_mapped_ports` gives it the same variables and
    ///   command. Otherwise the container is replaced.
    /// - A changed definition gives a new container beside the old one. If the old one holds a
    ///   fixed port, the error names it.
    /// - `stop` and drop leave it running. `rightsize prune --reused` removes it.
    /// - Seeds do not run on adoption, so it is reused only if a [key](Self::with_seed_key) covers
    ///   all of them. Forks that a run leaves on it go when a later run makes its first.
    /// - It cannot join a network, mount a [`Volume`](crate::Volume), have a link or be restored
    ///   from a checkpoint.
    /// - Without the variable it starts as any other container, after one note.
    #[doc(alias = "reuse")]
    pub fn with_reuse(mut self) -> Self {
        self.request.spec.caching.reuse = true;
        self
    }

    /// Refuses to start unless the backend gives the container a kernel of its own.
    pub fn require_isolation(mut self) -> Self {
        self.request.spec.requires_isolation = true;
        self
    }

    /// Caches the container's files as they are after its first set-up, and starts later
    /// containers from them.
    ///
    /// It is your promise that the server keeps its state in this directory, that it can be started
    /// again on top of it, and that the state does not depend on when it was made. A seed is part of the state only if
    /// it has a [key](Self::with_seed_key).
    ///
    /// Call it once for each such directory. Wait only for what every start does anew: not for a
    /// log line of the first start alone, or for a file among the data.
    ///
    #[doc = include_str!("warm_start.md")]
    pub fn with_warm_start(mut self, guest_directory: impl AsRef<str>) -> Self {
        self.request.spec.caching.warm_directories.push(guest_directory.as_ref().to_owned());
        self
    }
}
