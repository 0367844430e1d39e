//! Outgoing connections, through `pasta`.
//!
//! It costs more time and memory than the rest of a container, and most never call out. So the
//! default route first leads to a device that only we read, and its first packet starts `pasta`.

use std::fs::File;
use std::io::{self, Read};
use std::net::{Ipv4Addr, SocketAddrV4};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::net::{
    AddressFamily, SendFlags, SocketFlags, SocketType, ipproto, sendto, socket_with,
};

use super::netlink::Netlink;
use super::switch::Address;
use super::worker::{Stop, Worker};
use crate::drivers::native::obstacles::Obstacles;
use crate::drivers::native::sys;
use crate::host::scale_timeout;

const TRIPWIRE: &str = "wake0";
const UPLINK: &str = "out0";
const STARTUP_TIMEOUT: Duration = Duration::from_secs(10);
const COMPLAINT_LIMIT: usize = 1024;

pub(super) struct Outbound {
    pasta: PathBuf,
    namespace: File,
    address: Address,
    netlink: Netlink,
    tripwire: File,
    /// Sends the packets that tripped the wire on their way again.
    raw: OwnedFd,
}

impl Outbound {
    /// For a thread in the guest's namespace.
    pub(super) fn prepare(pasta: &Path, namespace: &File, address: Address) -> io::Result<Self> {
        let (netlink, tripwire) = (Netlink::open()?, sys::create_tun(TRIPWIRE)?);
        netlink.add_default_route(netlink.index(TRIPWIRE)?, 2)?;
        rustix::io::ioctl_fionbio(&tripwire, true)?;
        let flags = SocketFlags::CLOEXEC;
        let raw = socket_with(AddressFamily::INET, SocketType::RAW, flags, Some(ipproto::RAW))?;
        let namespace = namespace.try_clone()?;
        Ok(Self { pasta: pasta.to_owned(), namespace, address, netlink, tripwire, raw })
    }

    /// For a thread in the machine's namespace.
    pub(super) fn spawn(self, obstacles: Obstacles) -> io::Result<Worker> {
        Worker::spawn(move |stop| {
            let note =
                |error: &io::Error| obstacles.note_no_way_out(&format!("`pasta` failed: {error}"));
            self.serve(&stop).inspect_err(note)
        })
    }

    /// If `pasta` fails, the route goes with the device, and the network is unreachable.
    fn serve(self, stop: &Stop) -> io::Result<()> {
        if !stop.or_readable(&self.tripwire)? {
            // Deleting a device takes tens of milliseconds, which nobody has to wait for.
            return thread::Builder::new().spawn(move || drop(self)).map(drop);
        }
        let mut pasta = self.start_pasta()?;
        let (mut stderr, mut said) = (pasta.stderr.take().expect("it is piped"), Vec::new());
        let served = self.connect(&mut pasta).and_then(|()| {
            drop(self);
            while stop.or_readable(&stderr)? {
                let mut more = [0; COMPLAINT_LIMIT];
                match stderr.read(&mut more)? {
                    0 => return Err(io::Error::other("it has exited")),
                    length => said = more[..length].to_vec(),
                }
            }
            Ok(())
        });
        pasta.kill().and_then(|()| pasta.wait())?;
        served.map_err(|error| {
            let _ = stderr.take(COMPLAINT_LIMIT as u64).read_to_end(&mut said);
            let said = String::from_utf8_lossy(&said).trim().replace('\n', "; ");
            if said.is_empty() { error } else { io::Error::other(said) }
        })
    }

    fn start_pasta(&self) -> io::Result<Child> {
        let mut command = Command::new(&self.pasta);
        command.args(["--foreground", "--quiet", "--ipv4-only", "--ns-ifname", UPLINK]);
        // A change of user would cancel its death with this thread.
        command.args(["--runas", "0:0", "--netns", "/proc/self/fd/0", "--no-netns-quit"]);
        let Address { own, subnet } = self.address;
        command.args(["--address", &own.to_string(), "--netmask", &subnet.prefix().to_string()]);
        // No way in, and none to the machine's loopback.
        command.args(["--gateway", &subnet.gateway().to_string(), "--no-map-gw"]);
        command.args(["-t", "none", "-u", "none", "-T", "none", "-U", "none"]);
        sys::die_with_thread(command.stdin(self.namespace.try_clone()?).stderr(Stdio::piped()))
            .spawn()
    }

    fn connect(&self, pasta: &mut Child) -> io::Result<()> {
        let started = Instant::now();
        let uplink = loop {
            match self.netlink.index(UPLINK) {
                Err(_)
                    if pasta.try_wait()?.is_none()
                        && started.elapsed() < scale_timeout(STARTUP_TIMEOUT) =>
                {
                    thread::sleep(Duration::from_millis(1));
                }
                result => break result?,
            }
        };
        self.netlink.add_default_route(uplink, 1)?;
        let mut packet = [0; 1500];
        while let Ok(length) = (&self.tripwire).read(&mut packet) {
            let to = Ipv4Addr::new(packet[16], packet[17], packet[18], packet[19]);
            // A packet may be lost, as on any network.
            let _ =
                sendto(&self.raw, &packet[..length], SendFlags::empty(), &SocketAddrV4::new(to, 0));
        }
        Ok(())
    }
}
