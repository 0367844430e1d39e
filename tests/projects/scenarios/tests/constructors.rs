//! A test binary with a constructor and a destructor of its own.
#![cfg(target_os = "linux")]

use std::fs::File;
use std::io::Write;

use rightsize::Network;
use scenarios::{note, script};

/// At a fixed place, since a helper process has none of the test's variables.
fn record(event: &str) {
    let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/constructors");
    File::options()
        .append(true)
        .create(true)
        .open(path)
        .unwrap()
        .write_all(event.as_bytes())
        .unwrap();
}

extern "C" fn construct() {
    record("constructed\n");
}

extern "C" fn destruct() {
    record("destructed\n");
}

/// The earliest priority that a program is meant to use.
#[used]
#[unsafe(link_section = ".init_array.00101")]
static CONSTRUCTOR: extern "C" fn() = construct;

#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = destruct;

#[rightsize::test]
async fn starts_a_container() {
    let container = script("").with_network(&Network::new()).start().await.unwrap();
    note("containers", container.name());
    note("ready", std::process::id());
    scenarios::cue();
}
