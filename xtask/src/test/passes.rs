//! Which tests run where.

use super::catalogue::Prefixes;
use super::environment::Environment;
use super::pass::{Extra, GIGABYTE_CASES, Pass};
use crate::backends::{DOCKER, MICROSANDBOX, NATIVE};

pub(super) const PASSES: &[Pass] = &[
    Pass {
        extra: Some(Extra::UnitTests),
        tests: &[&[
            "layers::",
            "links::",
            "macros::",
            WITHOUT_KVM,
            "renamed::",
            "reuse_hashes::",
            "settings::every",
        ]],
        ..Pass::new("unit", Environment::NoBackend)
    },
    Pass {
        tests: &[EACH_LOCAL_BACKEND, &["native::"], ENGINES_ON_NATIVE],
        with_all: &[&["engines::"], COMMON],
        ..Pass::new("native", Environment::Backend(NATIVE))
    },
    Pass {
        tests: &[EACH_LOCAL_BACKEND, &["engines::"]],
        with_all: &[COMMON],
        slow: &[SLOW_ON_DOCKER],
        ..Pass::new("docker", Environment::Backend(DOCKER))
    },
    // Early, since these two leave a core idle, which CI uses for its lints.
    Pass {
        tests: &[&["capabilities::"], KUBERNETES_SAMPLE],
        with_all: &[&["compose::", "contract::", "kubernetes::", "modules::", "quickstart::"]],
        except: &[NOT_FOR_PODS],
        ..Pass::new("kubernetes", Environment::Cluster)
    },
    Pass {
        tests: &[&["capabilities::"], MICROSANDBOX_SAMPLE],
        with_all: &[&["compose::", "contract::", "microsandbox::", "quickstart::", "settings::"]],
        // The emulated machine has no Docker to build with.
        except: &[&["compose::stacks::an_image_is_built"]],
        ..Pass::new("microsandbox", Environment::Backend(MICROSANDBOX))
    },
    Pass { tests: &[COMMON, &["faulty::"]], ..Pass::new("common", Environment::AnyBackend) },
    Pass {
        extra: Some(Extra::DocTests),
        tests: &[&["misuse::", "runs::consumers::", "runs::tutorial::"]],
        // Each builds rightsize once more, and the tutorial gets it by git URL too.
        slow: &[&["runs::consumers::the_first_example_passes"]],
        ..Pass::new("builds", Environment::AnyBackend)
    },
    // CI has built these tests by now, and still has lints to run while their images download.
    Pass { extra: Some(Extra::Services), ..Pass::new("services", Environment::AnyBackend) },
    Pass {
        tests: &[&["capabilities::"], DIFFERS_OVER_TLS],
        with_all: &[&["contract::"]],
        except: &[GIGABYTE_CASES, ENDLESS_OUTPUT],
        ..Pass::new("tls", Environment::DockerOverTls)
    },
    Pass {
        tests: &[&["capabilities::"], DIFFERS_ON_PODMAN],
        with_all: &[&["contract::"]],
        except: &[GIGABYTE_CASES, ENDLESS_OUTPUT],
        ..Pass::new("podman", Environment::Podman)
    },
    Pass {
        tests: &[&["capabilities::"], DIFFERS_WITH_CONTAINERD],
        with_all: &[&["contract::", "engines::dockerfile::", "engines::dockerignore::", "warm::"]],
        except: &[GIGABYTE_CASES],
        ..Pass::new("new-docker", Environment::NewDocker)
    },
    without_root("rootless", "subordinate"),
    without_root("single-id", "single"),
    Pass {
        extra: Some(Extra::Services),
        needs_all: true,
        ..Pass::new("services-docker", Environment::Backend(DOCKER))
    },
];

const fn without_root(name: &'static str, ids: &'static str) -> Pass {
    Pass {
        tests: &[&["capabilities::"], DIFFERS_WITHOUT_ROOT],
        with_all: &[&["contract::", "native::", "warm::"]],
        except: &[GIGABYTE_CASES],
        ..Pass::new(name, Environment::OrdinaryUser(ids))
    }
}

const EACH_LOCAL_BACKEND: Prefixes = &[
    "capabilities::",
    "cli::",
    "compose::files::",
    "compose::order::a_service_starts_once",
    "compose::stacks::a_service_has",
    "compose::stacks::fixed_addresses",
    "compose::stacks::the_engines_options",
    "compose::stacks::two_stacks",
    "contract::",
    "corners::",
    "modules::custom::what_is_set_with_the_mapped_ports",
    "modules::forks::each_fork_is_a_private_copy",
    "modules::forks::forks_survive_a_restart",
    "modules::postgres::a_later_server_starts_from_the_cached_state",
    "modules::postgres::members_of_its_network",
    "modules::recycling::neither_an_old_url",
    "modules::redis::a_copy",
    "modules::redis::a_keyed",
    "modules::redis::a_server_that_wants",
    "modules::redis::it_answers",
    "modules::redis_forks::each_is_a_private_copy",
    "options::",
    "quickstart::",
    "release::",
    "runs::application::each_line_to_paste",
    "runs::application::live_output",
    "runs::compose::a_kill",
    "runs::crowd::forty_tests",
    "runs::crowd::ten_processes",
    "runs::dying::",
    "runs::failures::the_last_words",
    "runs::pull::",
    "runs::settings::",
    "runs::sharing::it_goes_however_the_runner_ends",
    "runs::sharing::networks_modules_and_users_own_resources",
    "runs::sharing::tests_after_a_shared_container_has_died",
    "runs::sweeps::what_an_engine",
    "runs::teardown::all_is_gone",
    "settings::alone::",
    "settings::together::",
    "warm::cache::a_corrupt_state",
    "warm::set_ups::what_a_seed_does",
];

/// The `native` pass has these, and other tests take Docker's driver along the same paths in less time.
const SLOW_ON_DOCKER: Prefixes = &[
    "cli::run::a_command_gets",
    "cli::run::each_signal",
    "cli::run::nohup",
    "cli::run::the_command_has",
    "contract::modules::postgres_answers_its_first_query",
    "contract::networks::a_suite_may_use_more_networks",
    "engines::logins::a_mirror",
    "engines::pulls::those_who_wait",
    "modules::postgres::a_later_server_starts_from_the_cached_state",
    "modules::redis::a_keyed",
    "runs::crowd::",
    "runs::sharing::it_goes_however_the_runner_ends",
    "warm::cache::a_corrupt_state",
];

/// Topics that are decided above the drivers. The list above has those of their tests that lean on
/// a driver.
const COMMON: Prefixes = &[
    "compose::",
    "modules::",
    "reuse::",
    "runs::application::",
    "runs::compose::",
    "runs::examples::",
    "runs::failures::",
    "runs::lifecycle::",
    "runs::sharing::",
    "runs::sweeps::a_",
    "runs::sweeps::the_",
    "runs::teardown::",
    "runs::timings::",
    "warm::",
    // The other examples.
    "best_sellers::",
    "orders::",
    "outages::",
    "schema::",
    "stack::",
];

/// The native backend has its own registry client, and takes what Docker has built.
const ENGINES_ON_NATIVE: Prefixes = &[
    "engines::dockerfile::a_backend_that_cannot_build",
    "engines::dockerfile::a_dockerfile_may_be_text",
    "engines::logins::",
    "engines::platforms::a_platform",
    "engines::pulls::",
];

/// Streams go through TLS, the keeper needs the certificates, and the engine counts as remote.
const DIFFERS_OVER_TLS: Prefixes = &[
    "contract::capabilities::a_call_works",
    "contract::cleanup::nothing_outlives_sigkill",
    "contract::exec::",
    "contract::lifecycle::an_image_runs_from_an_archive",
    "contract::logs::",
    "contract::named_checkpoints::an_export_is_imported",
    "contract::ports::",
    "contract::runtime_copy::",
    "contract::start_files::",
    "contract::volumes::",
    "contract::waits::an_unexposed_port",
];

/// Podman answers each call in its own way. What is decided above the driver is left out.
const DIFFERS_ON_PODMAN: Prefixes = &[
    "contract::boot_retries::a_missing_program",
    "contract::capabilities::a_call_works",
    "contract::checkpoint_gating::capture_works",
    "contract::cleanup::nothing_outlives_sigkill",
    "contract::exec::",
    "contract::failed_waits::a_crash_during_start",
    "contract::ledger::a_sweep_reaps",
    "contract::lifecycle::an_",
    "contract::limits::",
    "contract::links::a_cut_ends",
    "contract::logs::",
    "contract::networks::a_member_of_two",
    "contract::networks::an_alias",
    "contract::networks::members_reach",
    "contract::outages::",
    "contract::partitions::a_member_keeps",
    "contract::ports::",
    "contract::reuse::an_equal_definition",
    "contract::runtime_copy::",
    "contract::start_files::",
    "contract::volumes::",
    "contract::waits::a_healthcheck",
    "contract::waits::a_port_wait",
    "contract::workload::",
    "settings::alone::",
    "settings::together::",
];

/// Whatever builds, loads, saves or captures an image.
const DIFFERS_WITH_CONTAINERD: Prefixes = &[
    "contract::lifecycle::an_image_runs_from_an_archive",
    "contract::named_checkpoints::an_export_is_imported",
    "engines::dockerfile::a_dockerfile_may_be_text",
    "engines::dockerfile::a_failed_build",
    "engines::dockerfile::a_here_document",
    "engines::dockerfile::arguments_a_target",
    "engines::platforms::",
    "modules::postgres::a_later_server_starts_from_the_cached_state",
];

/// Whatever touches ids, owners, mounts, cgroups or namespaces.
const DIFFERS_WITHOUT_ROOT: Prefixes = &[
    "compose::files::",
    "contract::checkpoints::",
    "contract::cleanup::nothing_outlives_sigkill",
    "contract::limits::",
    "contract::modules::",
    "contract::networks::a_member_of_two",
    "contract::networks::members_reach",
    "contract::outages::",
    "contract::partitions::a_member_keeps",
    "contract::ports::",
    "contract::runtime_copy::",
    "contract::start_files::",
    "contract::volumes::",
    "contract::warm_starts::",
    "contract::workload::",
    "modules::postgres::a_later_server_starts_from_the_cached_state",
    "modules::recycling::neither_an_old_url",
    "native::",
    "warm::cache::a_seed_is_cached",
    "warm::set_ups::what_a_seed_does",
];

const KUBERNETES_SAMPLE: Prefixes = &[
    "cli::exec::",
    "compose::files::a_service_has",
    "compose::stacks::a_service_reaches",
    "contract::cleanup::nothing_outlives_sigkill",
    "contract::exec::exec_gives_the_exit_code",
    "contract::failed_waits::a_crash_during_start",
    "contract::lifecycle::an_image_runs_from_an_archive",
    "contract::links::a_link_leads",
    "contract::logs::following_gives",
    "contract::networks::an_alias_resolves",
    "contract::ports::each_mapped_port",
    "contract::runtime_copy::a_tree_goes_both_ways",
    "contract::start_files::files_are_in_place",
    "contract::workload::env_arrives",
    "kubernetes::connection::",
    "kubernetes::failures::what_a_pod_cannot_express",
    "modules::forks::each_fork_is_a_private_copy",
    "modules::redis_forks::each_is_a_private_copy",
    "settings::alone::",
    "settings::together::",
];

const NOT_FOR_PODS: Prefixes = &[
    // These restart a container, or need the warm starts that rest on that.
    "modules::forks::after_a_crash",
    "modules::recycling::a_used_fork_is_whole_after_a_restart",
    "modules::custom::a_warm_state",
    "modules::forks::forks_survive_a_restart",
    "modules::migrations::they_start_warm",
    "modules::postgres::a_later_server_starts_from_the_cached_state",
    "modules::redis::a_keyed_seed_runs_once",
    "modules::redis_forks::a_server_that_saves_nothing",
    "modules::redis_forks::forks_are_the_same_after",
    "quickstart::restarts::",
    // These need a volume that containers share, or keep files across a restart.
    "compose::files::a_bound_folder",
    "compose::files::a_file_within",
    "compose::order::restart_retries",
    "compose::stacks::two_stacks",
    // This one makes a checkpoint.
    "modules::postgres::the_data_of_a_plain_containers_checkpoint",
    // A node pulls an image only as it starts a container.
    "compose::order::nothing_starts_until",
    // Each of its connections would be a port forward, for minutes in all.
    "modules::forks::a_thousand_forks",
];

/// Few, since a boot in the emulator takes ten seconds or more.
const MICROSANDBOX_SAMPLE: Prefixes = &[
    "cli::exec::",
    "contract::cleanup::nothing_outlives_sigkill",
    "contract::exec::exec_gives_the_exit_code",
    "contract::networks::an_alias_resolves",
    "contract::runtime_copy::a_tree_goes_both_ways",
    "microsandbox::provisioning::a_",
    "microsandbox::provisioning::msb_path",
    "settings::together::",
];

/// Where the `microsandbox` pass runs there is always KVM, real or emulated.
const WITHOUT_KVM: &str = "microsandbox::provisioning::a_machine_without_virtualisation";

const ENDLESS_OUTPUT: Prefixes = &["contract::safety::a_command_that_never_stops_writing"];
