//! A client of the OCI distribution protocol, with the user's Docker logins. All of it blocks.
//!
//! A pull is three kinds of request, so `ureq` will do. `oci-client` would bring `reqwest` and a
//! JWT library to every user's build.

mod auth;
#[cfg(feature = "kubernetes-any-version")]
mod push;
mod session;
mod trust;

pub(crate) use self::session::Session;

/// What a session asks to be allowed.
#[derive(Clone, Copy)]
pub(crate) enum Access {
    #[cfg_attr(not(feature = "native"), expect(dead_code))]
    Pull,
    #[cfg_attr(not(feature = "kubernetes-any-version"), expect(dead_code))]
    Push,
}
