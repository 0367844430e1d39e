#[cfg(doctest)]
include!(concat!(env!("OUT_DIR"), "/pages.rs"));
