//! A test that ends early must say so, or it would pass for one that has checked everything.

use std::env;
use std::fs::File;
use std::io::{self, Write};

use super::process::CURRENT_TEST;

/// Adds the line `test: reason` to the file that `RIGHTSIZE_SKIP_LOG` names, or else prints it.
pub fn report_skip(test: &str, reason: &str) {
    let line = format!("{test}: {reason}\n");
    let written = match env::var_os("RIGHTSIZE_SKIP_LOG") {
        Some(log) => {
            let log = File::options().append(true).create(true).open(log);
            log.and_then(|mut log| log.write_all(line.as_bytes()))
        }
        // Straight to the stream, since the harness hides what a passing test prints.
        None => write!(io::stderr(), "skipped {line}"),
    };
    written.expect("a skip must not go unreported");
}

pub(in crate::contract) fn skip_case(reason: &str) {
    report_skip(CURRENT_TEST.get(), reason);
}
