//! Table 4 of Fuhl et al.: the CycleGAN's time and memory by the side of its images, at batch 1.
//!
//! Each figure is taken in a process of its own, so that its peak memory is its own.

#[path = "common/memory.rs"]
mod memory;

use std::error::Error;
use std::process::Command;
use std::time::{Duration, Instant};

use oculograd::models::cyclegan::{CycleGan, CycleGanConfig, CycleGanTrainer, Generator, StepConfig};
use oculograd::nn::{Mode, Module};
use oculograd::{Device, Rng, Tensor, no_grad};

/// A side, and the published figures for inference and training on a GTX 1050 Ti.
const ROWS: [(usize, [&str; 2]); 5] = [
    (32, ["16.7 ms, 800 MB", "341 ms, 1,500 MB"]),
    (64, ["17.4 ms, 850 MB", "418 ms, 1,700 MB"]),
    (96, ["24 ms, 900 MB", "515 ms, 2,000 MB"]),
    (128, ["33 ms, 1,000 MB", "657 ms, 2,300 MB"]),
    (256, ["91.4 ms, 1,500 MB", "1,715 ms, 5,000 MB"]),
];
const MIN_RUNS: usize = 3;
const MIN_TIME: Duration = Duration::from_secs(1);

fn main() -> Result<(), Box<dyn Error>> {
    if let [_, job, side] = &std::env::args().collect::<Vec<_>>()[..]
        && let Ok(side) = side.parse()
    {
        return measure(job == "training", side);
    }
    println!("On {}. Memory is the process's peak in main memory.\n", Device::best().describe());
    println!("| Side | Inference | Published | Training step | Published |\n|--:|--:|--:|--:|--:|");
    for (side, published) in ROWS {
        print!("| {side} |");
        for (job, published) in ["inference", "training"].into_iter().zip(published) {
            let output = Command::new(std::env::current_exe()?).args([job, &side.to_string()]).output()?;
            let text =
                String::from_utf8(if output.status.success() { output.stdout } else { output.stderr })?;
            print!(" {} | {published} |", text.trim());
        }
        println!();
    }
    Ok(())
}

fn measure(training: bool, side: usize) -> Result<(), Box<dyn Error>> {
    let device = Device::best();
    let rng = &mut Rng::new(0);
    let a = Tensor::rand(&[1, 3, side, side], device, rng)?;
    let b = Tensor::rand(&[1, 3, side, side], device, rng)?;
    let mut work: Box<dyn FnMut() -> oculograd::Result<()>> = if training {
        let model = CycleGan::new(CycleGanConfig::default(), rng)?;
        model.to_device(device)?;
        let mut trainer = CycleGanTrainer::new(model, StepConfig::default())?;
        Box::new(move || trainer.step(&a, &b).map(drop))
    } else {
        let generator = Generator::new(CycleGanConfig::default(), rng)?;
        generator.to_device(device)?;
        Box::new(move || no_grad(|| generator.forward(&a, &Mode::Eval)).map(drop))
    };
    let start = Instant::now();
    let mut times = Vec::new();
    while times.len() < MIN_RUNS || start.elapsed() < MIN_TIME {
        let before = Instant::now();
        work().and_then(|()| device.synchronize())?;
        times.push(before.elapsed());
    }
    times.sort();
    let memory = memory::megabytes("VmHWM").map(|peak| format!(", {peak:.0} MB")).unwrap_or_default();
    println!("{:.1} ms{memory}", times[times.len() / 2].as_secs_f64() * 1e3);
    Ok(())
}
