//! The one test of the suite that is written as users write theirs. Cases run it to see what its
//! passing and its failing look like from outside.

use super::support::process::{self, Program};
use super::support::{IDLE, Outcome, assert_mentions, shell};
use crate::{Container, Wait};

const TEST: &str = "a_fixture_is_ready_for_its_test";

pub(super) const LOG_LINES: [&str; 2] = ["chatter on stdout", "chatter on stderr"];

crate::containers! {
    /// A container that has written to both streams.
    pub Chatty: Container =
        shell(&format!("echo {}; echo {} >&2; {IDLE}", LOG_LINES[0], LOG_LINES[1]))
            .waiting_for(Wait::for_log_message("chatter").times(2));
}

/// The body of the test.
pub async fn use_fixture(chatty: &Chatty) -> Outcome {
    process::tell(chatty.name());
    assert_mentions(chatty.logs().await?, LOG_LINES);
    assert_ne!(process::argument(), "fail", "this failure was asked for");
    Ok(())
}

pub(super) fn passing_test() -> Program {
    Program::sibling(TEST)
}

pub(super) fn failing_test() -> Program {
    passing_test().with("fail")
}
