//! The flags that choose what a program computes on.

use anyhow::{Result, ensure};
use clap::{Args, value_parser};
use oculograd::{Device, Precision};

use super::console::say;

#[derive(Args)]
#[command(next_help_heading = "Hardware")]
pub struct HardwareFlags {
    /// Where to compute; auto takes a usable GPU, or else the CPU
    #[arg(long, value_name = "auto|cpu|cuda[:N]", default_value = "auto")]
    device: String,
    /// What the factors of products are rounded to; weights are kept in f32
    #[arg(long, value_name = "f32|tf32|bf16", default_value = "f32")]
    precision: Precision,
    /// CPU threads; results do not depend on them [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

impl HardwareFlags {
    /// Starts the threads, opens the device, says which, and runs `work` on it at the chosen precision.
    pub fn run(&self, work: impl FnOnce(Device) -> Result<()>) -> Result<()> {
        rayon::ThreadPoolBuilder::new().num_threads(self.threads.unwrap_or(0).into()).build_global()?;
        let (device, precision): (Device, _) = (self.device.parse()?, self.precision);
        ensure!(
            device.supports(precision),
            "--precision {precision} is not available on {}",
            device.describe()
        );
        say(format_args!("Device: {}", device.describe()));
        precision.scope(|| work(device))
    }
}
