//! The list of cases. One that is missing from it is reported as dead code.

mod boot_retries;
mod capabilities;
mod checkpoint_gating;
mod checkpoints;
mod cleanup;
mod diagnostics;
mod exec;
mod failed_waits;
mod isolation;
mod ledger;
mod lifecycle;
mod limits;
mod links;
mod logs;
mod modules;
mod named_checkpoints;
mod networks;
mod outages;
mod partitions;
mod ports;
mod prelude;
mod reuse;
mod runtime_copy;
mod safety;
mod start_files;
mod volumes;
mod waits;
mod warm_starts;
mod workload;

use futures_util::future::LocalBoxFuture;

use super::support::Outcome;

/// Hands every area and its cases to another macro.
#[doc(hidden)]
#[macro_export]
macro_rules! __contract_cases {
    ($then:path, $argument:tt) => {
        $then! { $argument
            lifecycle {
                a_second_stop_does_nothing
                stop_ends_every_clone
                the_last_drop_removes_the_container
                a_half_started_container_is_gone_before_its_error
                a_cancelled_start_leaves_nothing
                a_seed_runs_after_the_waits_and_before_start_returns
                a_failed_seed_removes_the_container
                an_exit_gives_its_code
                an_image_runs_from_an_archive
            }
            outages {
                restart_keeps_files_and_ports_and_waits_on_new_output
                a_halted_container_stays_and_resumes
                a_paused_container_answers_only_once_unpaused
                a_paused_container_can_be_stopped
                a_paused_container_can_be_restarted
                signals_reach_the_workload
            }
            warm_starts {
                a_later_start_has_all_that_the_set_up_has_changed
                containers_that_start_on_one_layer_share_no_change
            }
            limits {
                the_memory_limit_is_enforced
                a_disk_limit_boots_and_binds_where_it_can
                a_tmpfs_root_boots_and_binds_where_it_can
                ports_answer_with_the_network_disabled
                a_tmpfs_is_open_to_all_and_has_its_size
                limits_that_contradict_each_other_are_refused
            }
            ports {
                an_exposed_port_answers_on_loopback
                each_mapped_port_leads_to_its_own_server
                an_unexposed_port_is_a_typed_error
                a_lost_race_for_a_host_port_is_retried
                five_lost_races_are_an_error
                the_mapped_port_is_known_before_start
                a_udp_port_delivers_datagrams
                a_container_reaches_a_server_on_the_hosts_loopback
            }
            workload {
                env_arrives_byte_for_byte
                the_command_arrives_byte_for_byte
                the_command_follows_the_entrypoint
                user_and_workdir_apply
                settings_that_no_process_can_have_are_refused
            }
            start_files {
                files_are_in_place_before_the_first_instruction
                the_guest_cannot_write_them_by_default
                a_writable_copy_never_changes_the_hosts_file
                a_private_script_runs_as_another_user
                the_mode_can_be_set
                a_tree_keeps_long_paths_empty_directories_and_links
                a_tree_is_merged_into_the_images_directory
                a_missing_source_or_a_relative_target_is_named
                a_mount_is_live_in_both_directions
            }
            volumes {
                containers_share_a_volume_that_starts_with_the_images_files
                a_volume_of_a_directory_is_a_copy_that_hides_the_images
                an_anonymous_volume_is_there_and_keeps_the_images_files
                a_read_only_mount_is_live_and_cannot_be_written
            }
            runtime_copy {
                files_and_bytes_go_both_ways_and_parents_are_created
                a_tree_goes_both_ways
                a_copy_replaces_its_file_and_leaves_the_parents_as_they_were
                copying_needs_a_running_container
                a_bad_path_is_named_and_nothing_is_written
            }
            exec {
                exec_gives_the_exit_code_and_both_streams
                megabytes_on_both_streams_come_back_whole
                output_is_available_as_exact_bytes
                a_command_reads_its_stdin_to_the_end
                a_command_inherits_settings_or_has_its_own
                a_command_that_outlasts_its_timeout_is_killed
                a_missing_program_gives_a_shells_code_and_the_reason
                concurrent_commands_keep_their_results_apart
            }
            logs {
                logs_hold_both_streams_in_order
                following_gives_old_and_new_lines_once_each
                the_last_unterminated_line_arrives_on_exit
                a_follower_that_is_far_behind_at_the_exit_misses_nothing
                following_goes_on_after_a_pause
                nothing_arrives_after_the_close
                broken_and_split_characters_do_no_harm
                long_lines_arrive_whole_and_apart
                a_failed_test_shows_its_containers_logs
                a_passing_test_stays_quiet
            }
            waits {
                a_port_wait_passes_only_once_the_server_listens
                a_port_wait_can_name_one_port
                an_http_wait_needs_its_status
                a_log_wait_counts_matching_lines_of_both_streams
                awaited_text_may_arrive_in_pieces
                several_waits_must_all_pass
                a_custom_wait_is_asked_until_it_agrees
                a_healthcheck_wait_runs_the_images_check
                an_exit_wait_accepts_any_code
                completion_counts_as_ready_only_with_code_0
                a_workload_that_exits_early_is_restarted_as_often_as_allowed
                an_unexposed_port_can_be_seen_to_listen
                a_running_container_can_be_waited_on
            }
            failed_waits {
                every_wait_respects_its_timeout
                the_startup_timeout_bounds_start
                the_timeout_scale_stretches_timeouts
                a_crash_fails_every_wait_promptly
                a_crash_during_start_explains_itself
                a_crash_fails_a_healthcheck_wait
                the_last_output_of_an_exit_still_counts
                a_wait_that_makes_no_sense_is_refused
            }
            networks {
                members_reach_each_other_by_alias_and_guest_port
                an_alias_resolves_from_the_first_instruction
                separate_networks_are_isolated
                a_member_of_two_networks_has_names_on_each_and_does_not_join_them
                two_networks_in_one_subnet_give_their_members_the_same_fixed_addresses
                parallel_networks_may_use_the_same_aliases
                parallel_processes_may_use_the_same_aliases
                an_alias_has_one_live_holder
                closing_an_unused_network_is_safe
                a_closed_network_is_released_once_its_members_are_gone
                a_suite_may_use_more_networks_than_an_engine_has_pools
                a_network_that_cannot_be_made_fails_start_with_the_cause
            }
            links {
                a_link_leads_to_a_published_port_until_it_is_cut
                a_container_reaches_a_server_through_a_link
                a_cut_ends_a_containers_connection_after_the_allowed_bytes
            }
            partitions {
                each_side_reaches_only_itself_until_the_heal
                an_open_connection_stalls_and_then_goes_on
                a_member_keeps_its_side_and_a_newcomer_is_among_the_rest
                a_paused_member_can_be_cut_off
                a_members_other_network_stays_whole
                a_partition_needs_members_of_its_network
                a_partition_that_fails_leaves_the_earlier_one
            }
            boot_retries {
                a_transient_failure_is_healed_and_retried
                a_transient_failure_that_stays_ends_in_its_error
                any_other_failure_is_not_retried
                a_missing_program_is_not_called_transient
            }
            ledger {
                the_ledger_has_a_line_per_container_until_its_stop
                a_sweep_reaps_a_dead_run
                a_sweep_spares_a_live_run
                a_sweep_spares_what_rightsize_did_not_create
                a_sweep_leaves_corrupt_records_and_other_backends
            }
            cleanup {
                a_container_that_is_never_dropped_goes_at_exit
                nothing_outlives_an_abort
                nothing_outlives_sigint
                nothing_outlives_sigterm
                nothing_outlives_sigkill
                cleaning_up_one_run_spares_another
                without_a_keeper_the_next_run_cleans_up
                only_a_failed_tests_containers_are_kept_until_the_next_run
            }
            reuse {
                the_hash_matches_the_vectors
                every_setting_that_changes_the_container_changes_the_hash
                reuse_needs_both_the_call_and_the_variable
                an_equal_definition_adopts_the_running_container
                processes_that_start_at_once_get_one_container
                a_lost_container_or_a_corrupt_entry_gives_a_new_one
                a_reused_container_cannot_join_a_network
            }
            capabilities {
                capabilities_are_the_same_in_every_process
                a_call_works_exactly_when_its_capability_is_claimed
                an_unknown_backend_is_an_error_that_lists_the_known_ones
            }
            isolation {
                required_isolation_is_given_or_refused
                the_refusal_comes_before_any_work
            }
            diagnostics {
                the_report_matches_the_fixture
                the_report_has_the_last_fifty_lines
                unreadable_logs_are_reported_with_the_reason
            }
            checkpoint_gating {
                capture_works_exactly_when_it_is_claimed
                a_missing_capability_is_refused_before_any_call
                another_backends_checkpoint_is_refused_before_any_call
                an_invalid_name_is_refused
            }
            checkpoints {
                a_restore_has_the_files_and_settings_and_the_source_goes_on
                each_restore_has_its_own_copy_of_the_images_volumes
                mounts_are_left_out
                an_unnamed_checkpoint_goes_with_its_run
            }
            named_checkpoints {
                a_name_has_one_json_file
                a_later_process_finds_lists_and_removes_it
                a_second_capture_replaces_the_first
                a_failed_capture_keeps_the_old_checkpoint
                a_stale_entry_is_cleaned_up
                a_corrupt_entry_stops_nothing
                an_export_is_imported_under_its_name
                an_unnamed_export_is_imported_without_a_name
                a_bad_archive_is_refused
            }
            modules {
                postgres_answers_its_first_query_after_a_slow_init
                postgres_is_restored_as_its_module_with_its_tables
                redis_is_restored_as_its_module_with_its_saved_keys
            }
            safety {
                a_forged_archive_writes_nothing_outside_its_destination
                a_link_from_an_earlier_copy_leads_nowhere
                a_gigabyte_of_logs_takes_little_memory
                a_gigabyte_file_copies_both_ways_in_little_memory
                a_command_that_never_stops_writing_is_cut_off
            }
        }
    };
}

macro_rules! dispatch {
    ($path:ident $($area:ident { $($case:ident)* })*) => {
        $($(if $path.ends_with(concat!("::", stringify!($area), "::", stringify!($case))) {
            return Box::pin($area::$case());
        })*)*
    };
}

pub(super) fn named(path: &str) -> LocalBoxFuture<'static, Outcome> {
    __contract_cases!(dispatch, path);
    unreachable!("`{path}` comes from the same list")
}
