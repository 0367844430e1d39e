//! A choice of tests, and the environment in which they run.

use anyhow::{Result, ensure};

use super::catalogue::{self, Prefixes, Test};
use super::environment::Environment;

/// They take minutes, so only `--all` runs them.
pub(super) const GIGABYTE_CASES: Prefixes = &["contract::safety::a_gigabyte"];
pub(super) const FLOOD_OF_LOGS: Prefixes = &["contract::safety::a_gigabyte_of_logs"];

pub(super) struct Pass {
    pub(super) name: &'static str,
    pub(super) environment: Environment,
    pub(super) extra: Option<Extra>,
    pub(super) tests: &'static [Prefixes],
    /// What `--all` adds.
    pub(super) with_all: &'static [Prefixes],
    /// Those of `tests` that only `--all` runs.
    pub(super) slow: &'static [Prefixes],
    /// Left out even with `--all`.
    pub(super) except: &'static [Prefixes],
    /// It runs only with `--all`, or when it is named.
    pub(super) needs_all: bool,
}

/// Tests that are not in the workspace's test binaries.
#[derive(Clone, Copy)]
pub(super) enum Extra {
    UnitTests,
    DocTests,
    /// The optional modules', which are a workspace of their own.
    Services,
}

impl Pass {
    pub(super) const fn new(name: &'static str, environment: Environment) -> Self {
        Self {
            name,
            environment,
            extra: None,
            tests: &[],
            with_all: &[],
            slow: &[],
            except: &[],
            needs_all: false,
        }
    }

    pub(super) fn has(&self, test: &Test, all: bool) -> bool {
        let is_in = |lists: &[Prefixes]| lists.iter().any(|list| test.is_in(list));
        let is_listed = if all {
            is_in(self.tests) || is_in(self.with_all)
        } else {
            is_in(self.tests) && !is_in(self.slow) && !test.is_in(GIGABYTE_CASES)
        };
        is_listed && !is_in(self.except)
    }
}

/// Fails if a pass names a test that does not exist, or a test is in no pass.
pub(super) fn check(passes: &[Pass], tests: &[Test]) -> Result<()> {
    for pass in passes {
        for list in [pass.tests, pass.with_all, pass.slow, pass.except].concat() {
            catalogue::ensure_each_matches(tests, list)?;
        }
    }
    catalogue::ensure_each_matches(tests, FLOOD_OF_LOGS)?;
    for test in tests {
        let hint = "hint: add it to one in `xtask/src/test/passes.rs`";
        let is_run = passes.iter().any(|pass| pass.has(test, true));
        ensure!(is_run, "`{}` is in no pass\n{hint}", test.path());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const PASS: Pass = Pass {
        tests: &[&["contract::"]],
        with_all: &[&["slow::"]],
        slow: &[&["contract::safety::"]],
        except: &[&["slow::never"]],
        ..Pass::new("some", Environment::NoBackend)
    };

    fn test(name: &str) -> Test {
        Test { binary: "integration".to_owned(), name: name.to_owned() }
    }

    #[test]
    fn all_adds_the_slow_tests_but_not_the_excepted() {
        for (name, expected) in [
            ("contract::exec::a", [true, true]),
            ("contract::safety::a_gigabyte_of_logs", [false, true]),
            ("contract::safety::a_flood", [false, true]),
            ("slow::one", [false, true]),
            ("slow::never", [false, false]),
        ] {
            assert_eq!([false, true].map(|all| PASS.has(&test(name), all)), expected, "{name}");
        }
    }

    #[test]
    fn a_test_in_no_pass_and_a_name_of_no_test_are_errors() {
        let complaint = |names: &[&str]| {
            let tests: Vec<_> = names.iter().map(|name| test(name)).collect();
            check(&[PASS], &tests).unwrap_err().to_string()
        };
        let flood = FLOOD_OF_LOGS[0];
        assert!(complaint(&[flood, "slow::never"]).starts_with("`slow::never` is in no pass"));
        assert!(complaint(&[flood, "slow::one"]).starts_with("no test begins `slow::never`"));
    }
}
