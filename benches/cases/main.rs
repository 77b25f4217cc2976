//! The cases of `tools/peers/torch_bench.py` and `tools/compare/`, through the public API.
//!
//! Their ids are `cpu/<case>`, `cpu-bf16/<case>` and, where there is a GPU, `cuda/<case>` and `cuda-bf16/<case>`.

mod general;
mod kernels;
mod models;
mod peaks;
mod setup;

use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use oculograd::{Device, Precision};
use setup::Setup;

fn main() {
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
        // TF32 is what PyTorch gives its convolutions by default.
        run(&mut criterion, "cuda", gpu, Precision::Tf32);
        run(&mut criterion, "cuda-bf16", gpu, Precision::Bf16);
    }
}

fn run(criterion: &mut Criterion, name: &str, device: Device, precision: Precision) {
    let mut group = criterion.benchmark_group(name);
    group.sampling_mode(SamplingMode::Flat);
    for (name, case) in kernels::cases().into_iter().chain(models::cases()).chain(general::cases()) {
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
