//! Runs cases of the suite on the faulty driver, in another process.

use std::env;
use std::process::Command;

use rightsize_backends::host::{self, Lock};

use super::driver::{self, Fault};

/// For each area: a fault, the case that must catch it, and words of that case's complaint.
macro_rules! areas {
    ($($area:ident: $fault:ident, $case:literal, $complaint:literal;)*) => {
        const CASES: &[&str] = &[$($case),*];
        $(
            #[test]
            fn $area() {
                let output = run(Fault::$fault, &[$case]);
                assert!(output.contains("0 passed; 1 failed"), "{output}");
                assert!(output.contains($complaint), "{output}");
            }
        )*
    };
}

areas! {
    lifecycle: NeverRemoves,
        "lifecycle::a_second_stop_does_nothing", "still exists";
    ports: SwapsPorts,
        "ports::each_mapped_port_leads_to_its_own_server", r#"["a81", "a80""#;
    env_and_command: TrimsEnv,
        "workload::env_arrives_byte_for_byte", "[padded]";
    start_time_files: CopiesWritably,
        "start_files::the_guest_cannot_write_them_by_default", "the guest changed";
    runtime_copy: DropsCopies,
        "runtime_copy::a_tree_goes_both_ways", "/new/tree";
    exec: LosesExitCodes,
        "exec::exec_gives_the_exit_code_and_both_streams", r#"(0, "out""#;
    logs_and_follow: RepeatsOutput,
        "logs::following_gives_old_and_new_lines_once_each", r#"["1", "#;
    waits: TrustsTheForwarder,
        "failed_waits::the_startup_timeout_bounds_start", "the call succeeded";
    networks: SharesOneNetwork,
        "networks::separate_networks_are_isolated", r#"left: "secret""#;
    partitions: NeverPartitions,
        "partitions::a_paused_member_can_be_cut_off", r#"left: "ba""#;
    boot_retries: CallsAllTransient,
        "boot_retries::a_missing_program_is_not_called_transient", "heal";
    ledger_and_sweep: RemovesOnlyItsOwn,
        "ledger::a_sweep_reaps_a_dead_run", "still exists";
    reuse: SeesOnlyItsOwn,
        "reuse::an_equal_definition_adopts_the_running_container", r#""2"]"#;
    capabilities: CannotPause,
        "capabilities::a_call_works_exactly_when_its_capability_is_claimed", "pausing";
    required_isolation: ClaimsIsolation,
        "isolation::required_isolation_is_given_or_refused", "they share a kernel";
    diagnostics: HasNoTail,
        "diagnostics::the_report_matches_the_fixture", "Ready to accept";
    checkpoint_gating: CannotCapture,
        "checkpoint_gating::capture_works_exactly_when_it_is_claimed", "checkpoints";
    named_checkpoints: FindsEveryCheckpoint,
        "named_checkpoints::a_stale_entry_is_cleaned_up", "is_none()";
}

#[test]
fn the_same_cases_pass_without_a_fault() {
    let output = run(Fault::None, CASES);
    assert!(output.contains(&format!("{} passed; 0 failed", CASES.len())), "{output}");
}

#[test]
fn the_drivers_cleanup_command_runs_after_sigkill() {
    let output = run(Fault::None, &["cleanup::nothing_outlives_sigkill"]);
    assert!(output.contains("1 passed; 0 failed"), "{output}");
}

fn run(fault: Fault, cases: &[&str]) -> String {
    // A sweep with one fault would otherwise meddle with the records of a run with another.
    let _turn = Lock::acquire(&host::cache_dir().join("locks/faulty-driver")).unwrap();
    let journal = tempfile::NamedTempFile::new().unwrap();
    let output = Command::new(env::current_exe().unwrap())
        .args(["--ignored", "--exact"])
        .args(cases.iter().map(|case| format!("faulty::suite::{case}")))
        .env("RIGHTSIZE_BACKEND", "faulty")
        .env(driver::FAULT, serde_json::to_string(&fault).unwrap())
        .env(driver::JOURNAL, journal.path())
        .output()
        .unwrap();
    for line in std::fs::read_to_string(journal).unwrap().lines().rev() {
        let (kind, name) = line.split_once(' ').unwrap();
        driver::remove(kind, name);
    }
    String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
}
