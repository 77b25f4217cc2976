//! The flags that choose what a program computes on.

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum, value_parser};
use oculograd::{Device, Precision};

use super::console::say;

#[derive(Args)]
#[command(next_help_heading = "Hardware")]
pub struct HardwareFlags {
    /// Where to compute; auto takes a usable GPU, or else the CPU
    #[arg(long, value_name = "auto|cpu|cuda[:N]", default_value = "auto")]
    device: String,
    /// What the factors of products are rounded to; weights are kept in f32
    #[arg(long, value_enum, default_value = "f32")]
    precision: PrecisionName,
    /// CPU threads; results do not depend on them [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

#[derive(Clone, Copy, ValueEnum)]
enum PrecisionName {
    F32,
    Tf32,
    Bf16,
}

impl HardwareFlags {
    /// Starts the threads, opens the device, says which, and runs `work` on it at the chosen precision.
    pub fn run(&self, work: impl FnOnce(Device) -> Result<()>) -> Result<()> {
        rayon::ThreadPoolBuilder::new().num_threads(self.threads.unwrap_or(0).into()).build_global()?;
        let device: Device = self.device.parse()?;
        let precision = match self.precision {
            PrecisionName::F32 => Precision::F32,
            PrecisionName::Tf32 => Precision::Tf32,
            PrecisionName::Bf16 => Precision::Bf16,
        };
        ensure!(
            device.supports(precision),
            "--precision {precision} is not available on {}",
            device.describe()
        );
        say(format_args!("Device: {}", device.describe()));
        precision.scope(|| work(device))
    }
}
