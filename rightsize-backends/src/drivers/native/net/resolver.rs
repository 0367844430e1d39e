//! A container's name server. It knows the members of its networks, and passes the rest on.

use std::io;
use std::net::{Ipv4Addr, SocketAddrV4, UdpSocket};
use std::path::PathBuf;
use std::sync::Arc;

use rustix::net::{AddressFamily, SocketFlags, SocketType, bind, socket_with, sockopt};

use super::switch;
use super::worker::Worker;
use crate::drivers::native::obstacles::Obstacles;
use crate::host::supervised::name_server;

pub(super) const ADDRESS: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(127, 0, 0, 11), 53);

pub(super) struct Resolver {
    socket: Arc<UdpSocket>,
    networks: Vec<PathBuf>,
    forwards: bool,
}

impl Resolver {
    /// For a thread in the guest's namespace.
    pub(super) fn open(networks: Vec<PathBuf>, forwards: bool) -> io::Result<Self> {
        let socket =
            socket_with(AddressFamily::INET, SocketType::DGRAM, SocketFlags::CLOEXEC, None)?;
        // So that a name server in the guest can still bind every other address.
        sockopt::set_socket_reuseaddr(&socket, true)?;
        sockopt::set_socket_reuseport(&socket, true)?;
        bind(&socket, &ADDRESS)?;
        Ok(Self { socket: Arc::new(socket.into()), networks, forwards })
    }

    /// For a thread in the machine's namespace. `no_way_out` is why this machine has none.
    pub(super) fn spawn(
        self,
        no_way_out: Option<String>,
        obstacles: Obstacles,
    ) -> io::Result<Worker> {
        let on_outside_name =
            move || no_way_out.iter().for_each(|it| obstacles.note_no_way_out(it));
        Worker::spawn(move |stop| {
            while stop.or_readable(&self.socket)? {
                // A client asks again if it gets no answer.
                let _ = self.answer_one(&on_outside_name);
            }
            Ok(())
        })
    }

    fn answer_one(&self, on_outside_name: impl Fn()) -> io::Result<()> {
        let member = |name: &str| {
            let address = self.networks.iter().find_map(|network| switch::resolve(network, name));
            if address.is_none() && name.contains('.') {
                on_outside_name();
            }
            address
        };
        let upstream = self.forwards.then_some(name_server::of_this_machine);
        name_server::answer_one(&self.socket, member, upstream)
    }
}
