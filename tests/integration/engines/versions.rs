//! Engines much older or newer than the ones at hand.

use super::fake::Engine;
use super::support::{Expect, Home, on_docker};
use crate::support::assert_mentions;

#[test]
fn requests_carry_the_newest_version_that_both_sides_speak() {
    for (versions, agreed) in
        [(["1.12", "1.41"], "1.41"), (["1.44", "1.47"], "1.47"), (["1.44", "1.100"], "1.53")]
    {
        if on_docker(&[]) {
            let (home, engine) = (Home::new(), Engine::speaking(versions));
            home.rightsize("pull app").env("DOCKER_HOST", &engine.address).fails();
            assert_mentions(engine.last_request(), [&format!("POST /v{agreed}/images/create?")]);
        }
    }
}

#[test]
fn without_a_common_version_both_ranges_are_named() {
    for (versions, behind) in [(["1.12", "1.39"], "the engine"), (["1.90", "1.100"], "rightsize")] {
        if on_docker(&[]) {
            let (home, engine) = (Home::new(), Engine::speaking(versions));
            let report = home.rightsize("doctor").env("DOCKER_HOST", &engine.address).fails();
            assert_mentions(
                report,
                [&versions.join(" to "), "1.41 to 1.53", &format!("hint: upgrade {behind}")],
            );
        }
    }
}
