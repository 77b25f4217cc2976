//! The cases of `tools/peers/torch_bench.py` and `tools/compare/`, through the public API.
//!
//! Their ids are `cpu/<case>`, `cpu-bf16/<case>` and, where there is a GPU, `cuda/<case>` and `cuda-bf16/<case>`.
//!
//! With `--dry-run PATTERN` or `--by-kernel PATTERN` first, it reports on the CUDA cases whose ids match. With
//! `--by-op PATTERN` it profiles the CPU cases whose ids match.

mod catalogue;
mod dry_run;
mod peaks;
mod reports;

use std::time::Duration;

use catalogue::{CUDA_GROUPS, Setup, cases};
use criterion::{Criterion, SamplingMode};
use oculograd::{Device, Precision};

fn main() -> anyhow::Result<()> {
    // Cargo adds `--bench`.
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let pattern = arguments.get(1).map_or("", String::as_str);
    match arguments.first().map(String::as_str) {
        Some("--dry-run") => reports::print_counts(pattern)?,
        Some("--by-kernel") => reports::print_times_by_kernel(pattern)?,
        Some("--by-op") => reports::print_profiles(pattern)?,
        _ => time_all(),
    }
    Ok(())
}

fn time_all() {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .nresamples(2000)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    peaks::measure(&mut criterion);
    run(&mut criterion, "cpu", Device::Cpu, Precision::F32);
    run(&mut criterion, "cpu-bf16", Device::Cpu, Precision::Bf16);
    if let Ok(gpu) = Device::cuda(0) {
        for (name, precision) in CUDA_GROUPS {
            run(&mut criterion, name, gpu, precision);
        }
    }
}

fn run(criterion: &mut Criterion, name: &str, device: Device, precision: Precision) {
    let mut group = criterion.benchmark_group(name);
    group.sampling_mode(SamplingMode::Flat);
    for (name, case) in cases() {
        // Set up on first use, so that a filtered run pays for its own cases only.
        let mut work = None;
        group.bench_function(name, |bencher| {
            precision.scope(|| {
                let work =
                    work.get_or_insert_with(|| case(&mut Setup::new(device)).expect("the case sets up"));
                bencher.iter(|| work().and_then(|()| device.synchronize()).expect("the case runs"));
            });
        });
    }
    group.finish();
}
