//! Everything that must hold on every device.
//!
//! A case is a `fn(Device) -> Result<()>`. A test binary declares this module with `#[macro_use]`, as
//! `suite`, and calls `small_tests!(run)`, and `large_tests!(run)` too if its device is fast. Its `run` gives
//! each case the device.

pub mod autograd;
pub mod choosing;
pub mod conventions;
pub mod custom_ops;
pub mod dtypes;
pub mod edge_cases;
pub mod errors;
pub mod half_precision;
pub mod harness;
pub mod higher_order;
pub mod layers;
pub mod observing;
pub mod optimizer;
pub mod printing;
pub mod random;
pub mod ranges;
pub mod recomputing;
pub mod recorded;
pub mod tables;
pub mod weight_files;

/// What a binary's `run` is given.
pub type Case = fn(oculograd::Device) -> oculograd::Result<()>;

/// Calls `$tests!($arguments family)` for each op table.
macro_rules! for_each_table {
    ($tests:ident!$arguments:tt) => {
        for_each_table!(@each $tests $arguments compare conv elementwise index loss matmul norm pool recurrent reduce scan shape softmax);
    };
    (@each $tests:ident $arguments:tt $($family:ident)+) => {$(
        $tests!($arguments $family);
    )+};
}

/// A module for one table, with a test for each dtype.
macro_rules! table_tests {
    (($run:path, $size:ident: $($name:ident $dtype:ident),+) $family:ident) => {
        mod $family {$(
            #[test]
            fn $name() {
                use $crate::suite::{harness::Target, tables};
                $run(|device| Target::new(device, oculograd::DType::$dtype).check(&tables::$family::$size()));
            }
        )+}
    };
}

macro_rules! case_tests {
    ($run:path; $($module:ident: $($case:ident),+;)+) => {$(
        mod $module {$(
            #[test]
            fn $case() {
                $run($crate::suite::$module::$case);
            }
        )+}
    )+};
}

/// The tests that even a slow device can afford. `$run` is the path, from `crate`, of a `fn(Case)`.
macro_rules! small_tests {
    ($run:path) => {
        mod small_tables {
            for_each_table!(table_tests!($run, small: in_f32 F32, in_bf16 BF16, in_f16 F16));
        }
        case_tests! { $run;
            autograd:
                a_graph_serves_one_backward_pass,
                with_grad_keeps_an_activation_in_its_graph,
                only_variables_that_were_used_get_a_gradient,
                no_grad_nests_and_ends_even_in_a_panic,
                summing_gradients_changes_no_other_tensor,
                gradients_follow_a_tensor_between_devices;
            choosing:
                integers_compare_and_sum_exactly,
                every_dtype_can_be_indexed_and_chosen_from,
                the_first_extremum_wins_and_nan_beats_all,
                extreme_logits_and_large_means_give_finite_results,
                masked_keys_have_no_effect_and_a_query_without_keys_gives_zeros,
                bad_indices_masks_and_shapes_are_explained;
            conventions:
                ops_match_pytorch,
                layers_match_pytorch,
                optimizers_match_pytorch,
                schedules_match_pytorch,
                first_weights_have_pytorchs_ranges;
            custom_ops:
                a_custom_op_has_its_gradient_and_if_it_says_so_a_second,
                a_wrong_or_missing_custom_gradient_is_refused,
                the_first_nan_is_traced_to_its_op;
            dtypes:
                casts_between_all_dtypes_keep_values_and_layouts,
                casts_round_as_pytorchs_do,
                integer_arithmetic_is_exact_and_wraps,
                narrow_floats_are_summed_in_f32,
                every_dtype_can_be_made_joined_and_padded,
                nothing_is_converted_silently;
            edge_cases:
                strided_conv_gives_the_input_a_gradient_of_its_own_size,
                input_that_no_window_reaches_has_gradient_zero,
                strided_transposed_conv_has_both_gradients,
                max_pool_gives_the_whole_gradient_to_one_maximum,
                batch_norm_is_not_drowned_by_a_large_mean,
                batch_norm_is_not_misled_by_an_outlier_in_the_first_pixel,
                running_variance_is_unbiased,
                gru_carries_its_state_and_resets_after_the_hidden_projection,
                a_scan_cut_in_two_is_the_whole_scan,
                a_fused_norm_has_the_gradient_of_the_composed_one,
                saturated_activations_stay_finite,
                a_prediction_on_its_target_has_gradient_zero,
                nan_is_passed_on_by_ops_that_compare,
                a_variable_joined_with_constants_gets_its_own_part,
                empty_tensors_have_pytorchs_shapes_and_values,
                views_of_more_than_four_billion_elements_index_correctly,
                impossible_sizes_are_errors;
            errors:
                shapes_that_do_not_fit_are_shown,
                axes_and_ranges_outside_the_shape_are_shown,
                bad_windows_are_explained,
                bad_layers_and_sequences_are_explained;
            half_precision:
                small_steps_add_up_in_a_half_precision_weight,
                half_precision_training_resumes_with_or_without_its_master_weights,
                many_small_gradients_add_up,
                running_statistics_reach_their_target;
            higher_order:
                second_derivatives_agree_with_their_reference,
                derivatives_go_to_any_order_and_leave_the_graph_whole,
                grad_takes_results_on_the_way_and_operands_that_come_twice,
                grad_says_what_it_cannot_do;
            layers:
                every_layer_agrees_with_its_reference,
                every_layer_keeps_a_narrow_dtype,
                evaluation_and_empty_batches_leave_running_statistics_alone,
                a_shared_parameter_counts_once_and_gets_both_gradients,
                recurrent_layers_go_on_from_their_state;
            observing:
                an_observer_sees_each_public_op_once_with_its_attributes,
                observers_nest_and_see_custom_ops_and_into_recomputed_blocks,
                a_composite_op_fails_under_its_own_name,
                a_profile_has_each_ops_calls_shapes_and_bytes_and_a_trace;
            optimizer:
                adam_agrees_with_its_reference,
                sgd_agrees_with_its_reference,
                a_group_follows_the_rate_by_its_factor_and_has_its_own_decay,
                gradients_add_up_across_a_checkpoint,
                the_first_step_moves_each_weight_by_the_rate_in_any_dtype,
                a_step_changes_nothing_that_was_handed_out,
                frozen_and_unused_weights_keep_their_values_and_state,
                training_resumes_from_files_to_the_same_bits,
                a_layer_that_would_never_train_is_refused,
                bad_settings_are_refused;
            printing:
                small_tensors_print_in_full_and_aligned,
                large_tensors_print_their_edges;
            random:
                draws_have_the_right_moments_and_no_correlation,
                all_dtypes_and_devices_draw_the_same_stream,
                random_integers_fill_any_range_alike_on_all_devices,
                dropout_keeps_the_mean_and_masks_the_gradient_alike,
                dropout_can_keep_all_or_nothing;
            ranges:
                large_integers_are_exact_operands,
                a_number_that_the_dtype_cannot_hold_is_refused,
                a_variance_survives_a_large_mean_and_large_deviations,
                a_half_precision_gradient_is_rounded_only_at_its_end,
                a_sparse_input_hides_no_nan,
                a_group_of_one_value_is_normalised_to_the_bias,
                gradients_of_mixed_dtypes_are_clipped_together;
            recomputing:
                a_recomputed_block_draws_the_same_numbers_and_tracks_statistics_once,
                a_recomputed_block_sees_parameters_as_they_were,
                a_block_that_changes_its_mind_is_refused,
                a_block_with_a_generator_of_its_own_is_refused;
            weight_files:
                every_dtype_comes_back_and_is_written_the_same_again,
                a_file_that_does_not_fit_names_the_key_and_changes_nothing,
                loading_converts_to_the_models_dtype_and_device,
                a_partial_load_reports_the_other_keys_and_a_shared_parameter_needs_one,
                a_file_cut_anywhere_is_refused,
                a_change_to_any_byte_of_a_tensor_is_noticed,
                every_integer_dtype_is_read,
                one_key_for_two_parameters_and_two_values_for_one_are_refused,
                writers_of_one_path_take_turns,
                damaged_files_are_read_or_refused_without_a_panic;
        }
    };
}

/// The large rows. `f16` has too little range for their sums and means.
macro_rules! large_tests {
    ($run:path) => {
        mod large_tables {
            for_each_table!(table_tests!($run, large: in_f32 F32, in_bf16 BF16));
        }
    };
}
