//! The shared suite on a CUDA device, and what holds for CUDA alone.
//!
//! The device is the machine's GPU if it has one, and else the PTX simulator. Tests of what only the simulator
//! can see always use it, in a process of their own.

#[macro_use]
#[allow(dead_code, unused_macros)]
#[path = "../suite/mod.rs"]
mod suite;

mod budgets;
mod captured;
#[allow(dead_code)]
#[path = "../../benches/cases/catalogue/mod.rs"]
mod catalogue;
mod coverage;
mod driver;
#[path = "../../benches/cases/dry_run.rs"]
mod dry_run;
mod extensions;
mod failures;
mod full_size;
#[path = "../suite/image_pool.rs"]
mod image_pool;
mod networks;
mod precisions;
mod runtime;
mod shipped;
#[path = "../../examples/custom_op/snake.rs"]
mod snake;
mod tiles;
mod tracker;
mod traffic;
mod training;
mod transfers;

small_tests!(crate::driver::on_gpu);

/// The rows that cross the CPU kernels' sizes take the simulator many minutes.
mod large_tables {
    use oculograd::DType;

    use crate::suite::harness::Target;

    macro_rules! table_test {
        (() $family:ident) => {
            #[test]
            #[ignore = "for a real GPU"]
            fn $family() {
                crate::driver::on_gpu(|device| {
                    Target::new(device, DType::F32).check(&crate::suite::tables::$family::large())
                });
            }
        };
    }
    for_each_table!(table_test!());
}
