//! Every misuse of the macros, one to a file, beside what the compiler says of it.
//!
//! `TRYBUILD=overwrite cargo test -p misuse` records new wording.

use std::env;
use std::process::Command;

const WRAPPER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/compile-as-test");

#[test]
fn each_misuse_is_an_error_at_the_users_token() {
    if env::var_os("RUSTC_WORKSPACE_WRAPPER").is_some_and(|wrapper| wrapper == WRAPPER) {
        trybuild::TestCases::new().compile_fail("*/*.rs");
    } else {
        // trybuild's cargo takes the wrapper from the environment, which only a new process can set.
        let mut again = Command::new(env::current_exe().unwrap());
        let output = again.env("RUSTC_WORKSPACE_WRAPPER", WRAPPER).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}
