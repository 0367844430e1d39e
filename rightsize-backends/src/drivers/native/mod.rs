//! The native driver: OCI images straight on Linux namespaces and overlayfs, with no daemon.
//!
//! [`client`] is the [`Backend`](crate::Backend), and runs in the test. It keeps images in the
//! [`store`], and calls a [`supervisor`] for each container and a [switch](net::switch) for each
//! network. Those are [`helper`] processes, found by name through sockets in the store.
//!
//! It is written on `rustix`, which is in the tree already and whose calls are safe and take
//! descriptors. youki's `libcontainer` runs OCI bundles, and would leave us images, networks and
//! users with one id, which is most of the work.

mod apparmor;
mod cgroup;
mod client;
mod helper;
mod ids;
mod machine;
mod net;
mod obstacles;
mod pull;
mod store;
mod supervisor;
mod sys;
mod tree;

pub(crate) use self::client::connect;
use crate::host::supervised::{context, journal, wire};
