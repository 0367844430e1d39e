//! Links between sockets of the test's own. No backend has a part in these.

mod carrying;
mod cuts;
mod delays;
mod lifetime;
mod support;
