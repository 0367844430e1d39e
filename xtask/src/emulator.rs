//! The microsandbox backend's tests in `tests/with-kvm`, for a machine without virtualisation.

use std::str::FromStr;

use anyhow::{Error, Result, bail};

use crate::images::{self, Source};
use crate::passes::Pass;

pub(crate) const BACKEND: &str = "microsandbox";

/// A case from each area of the contract, and the backend's own tests that show the most.
const SAMPLE: &[&str] = &[
    "lifecycle::an_exit_gives_its_code",
    "outages::restart_keeps_files_and_ports",
    "limits::a_tmpfs_is_open_to_all",
    "ports::a_container_reaches_a_server_on_the_hosts_loopback",
    "ports::a_lost_race",
    "workload::env_arrives_byte_for_byte",
    "start_files::the_guest_cannot_write_them",
    "runtime_copy::a_tree_goes_both_ways",
    "exec::exec_gives_the_exit_code",
    "logs::broken_and_split_characters",
    "waits::a_port_wait_passes_only_once",
    "failed_waits::a_crash_during_start",
    "networks::an_alias_resolves_from_the_first_instruction",
    "boot_retries::",
    "ledger::the_ledger_has_a_line_per_container",
    "cleanup::nothing_outlives_sigkill",
    "reuse::an_equal_definition_adopts",
    "capabilities::",
    "isolation::",
    "diagnostics::the_report_has_the_last_fifty_lines",
    "checkpoint_gating::another_backends_checkpoint",
    "named_checkpoints::a_later_process_finds",
    "checkpoints::mounts_are_left_out",
    "modules::redis_is_restored",
    "safety::a_link_from_an_earlier_copy",
    "networking::the_first_instruction_holds_300",
    "processes::a_start_and_a_removal",
    "provisioning::",
    "recovery::a_lost_race",
    "greetings::counts_a_returning_visitor",
];

/// An emulated guest's agent passes on a few hundred kilobytes of output a second, so this case
/// needs timeouts that would slow every other.
const FLOOD: &[&str] = &["safety::a_gigabyte_of_logs"];
const FLOOD_TIMEOUT_SCALE: u32 = 30;

/// How much to run. All of it takes hours.
#[derive(Clone, Copy)]
pub(crate) enum Part {
    All,
    Sample,
    Rest,
}

impl FromStr for Part {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match text {
            "all" => Self::All,
            "sample" => Self::Sample,
            "rest" => Self::Rest,
            _ => bail!("`--emulator` takes `all`, `sample` or `rest`, and not `{text}`"),
        })
    }
}

pub(crate) fn prepare(part: Part, source: Source) -> Result<Vec<Pass>> {
    let images = images::names_or_archives(&images::CORE, source)?.join("\n");
    let pass =
        |name, filters, skips: &[&[_]]| Pass::emulated(name, &images, filters, skips.concat());
    let flood = pass("the flood of logs", FLOOD, &[]).patient(FLOOD_TIMEOUT_SCALE);
    Ok(match part {
        Part::All => vec![pass("all", &[], &[FLOOD]), flood],
        Part::Sample => vec![pass("the sample", SAMPLE, &[])],
        Part::Rest => vec![pass("all but the sample", &[], &[SAMPLE, FLOOD]), flood],
    })
}
