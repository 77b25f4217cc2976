//! The shared suite on the CPU, and what holds for the CPU or the crate alone.

#[macro_use]
#[path = "../suite/mod.rs"]
mod suite;

mod bf16_products;
mod finite_differences;
mod graph;
mod harness_faults;
#[cfg(feature = "eye")]
#[path = "../suite/image_pool.rs"]
mod image_pool;
mod layering;
#[cfg(target_os = "linux")]
mod long_axes;
mod modes;
#[cfg(feature = "eye")]
mod networks;
#[cfg(feature = "npy")]
mod npy;
#[cfg(feature = "npy")]
#[path = "../event_files/writers/npy_file.rs"]
mod npy_writer;
#[cfg(target_os = "linux")]
mod own_process;
#[cfg(feature = "eye")]
mod parity;
#[cfg(target_os = "linux")]
mod peak_memory;
mod resnet18;
mod simd_levels;
mod threads;
mod vector_math;

fn on_cpu(case: suite::Case) {
    case(oculograd::Device::Cpu).unwrap();
}

small_tests!(crate::on_cpu);
large_tests!(crate::on_cpu);

#[test]
fn the_observers_cases_cover_every_public_op() -> oculograd::Result<()> {
    suite::observing::no_public_op_is_missing_from_those_cases()
}
