//! No kernel ships untested.

use std::collections::BTreeSet;

use oculograd::{DType, Device, Precision, Result};
use oculograd_simulator::{dry_run, launched_kernels};

use crate::driver::in_own_simulator;
use crate::suite::harness::{Row, Target};
use crate::suite::{Case, choosing, dtypes, edge_cases, optimizer, random, tables};
use crate::{captured, shipped, tiles};

/// The cases that reach what the tables do not.
const CASES: [Case; 10] = [
    choosing::integers_compare_and_sum_exactly,
    dtypes::casts_between_all_dtypes_keep_values_and_layouts,
    dtypes::integer_arithmetic_is_exact_and_wraps,
    edge_cases::running_variance_is_unbiased,
    optimizer::adam_agrees_with_its_reference,
    optimizer::sgd_agrees_with_its_reference,
    random::all_dtypes_and_devices_draw_the_same_stream,
    random::random_integers_fill_any_range_alike_on_all_devices,
    captured::dropout_masks_are_those_of_each_steps_generator,
    captured::a_stray_index_fails_the_next_wait,
];

/// The kernels that checking these rows launches. The tests of the rows run them; this only lists them.
fn launched_by(rows: &[Row], precision: Precision, device: Device) -> Result<Vec<String>> {
    let run = |row: &Row| {
        let operands = Target::new(device, DType::F32).operands(row)?;
        let (upstream, inputs) = operands.split_last().unwrap();
        row.run(inputs, upstream, &Vec::from_iter(0..inputs.len())).map(drop)
    };
    let (outcome, activity) = dry_run(0, || precision.scope(|| rows.iter().try_for_each(run)));
    outcome.map(|()| activity.launches.into_iter().map(|launch| launch.kernel).collect())
}

#[test]
fn the_suite_launches_every_shipped_kernel() {
    in_own_simulator(&[("OCULOGRAD_CUDA_POOL", "off")], |device| {
        CASES.iter().try_for_each(|case| case(device))?;
        let mut launched = BTreeSet::from_iter(launched_kernels());
        let mut rows = tiles::others();
        macro_rules! add_table {
            (() $family:ident) => {
                rows.extend(tables::$family::small())
            };
        }
        for_each_table!(add_table!());
        launched.extend(launched_by(&rows, Precision::F32, device)?);
        let products = [tables::matmul::small(), tables::conv::small(), tiles::products()];
        for precision in [Precision::F32, Precision::Tf32, Precision::Bf16] {
            products.iter().try_for_each(|rows| {
                launched_by(rows, precision, device).map(|names| launched.extend(names))
            })?;
        }
        assert_eq!(Vec::from_iter(shipped::kernels().symmetric_difference(&launched)), Vec::<&String>::new());
        Ok(())
    });
}
