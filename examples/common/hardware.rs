//! The flags that choose what a program computes on.

use anyhow::{Result, bail};
use clap::{Args, ValueEnum, value_parser};
use oculograd::Device;

use super::console::say;

#[derive(Args)]
#[command(next_help_heading = "Hardware")]
pub struct HardwareFlags {
    /// Where to compute; auto takes a usable GPU, or else the CPU
    #[arg(long, value_name = "auto|cpu|cuda[:N]", default_value = "auto", value_parser = parse_device)]
    device: DeviceChoice,
    /// The arithmetic; weights are kept in f32
    #[arg(long, value_enum, default_value = "f32")]
    precision: Precision,
    /// CPU threads; results do not depend on them [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

#[derive(Clone, Copy)]
enum DeviceChoice {
    Auto,
    Cpu,
    Cuda(usize),
}

#[derive(Clone, Copy, ValueEnum)]
enum Precision {
    F32,
    Tf32,
    Bf16,
}

impl HardwareFlags {
    /// Starts the threads, chooses the device, and says which.
    pub fn start(&self) -> Result<Device> {
        rayon::ThreadPoolBuilder::new().num_threads(self.threads.unwrap_or(0).into()).build_global()?;
        let device = choose_device(self.device, self.precision)?;
        say(format_args!("Device: {}", device.describe()));
        Ok(device)
    }
}

fn choose_device(choice: DeviceChoice, precision: Precision) -> Result<Device> {
    match (choice, precision) {
        (DeviceChoice::Cuda(number), _) => {
            bail!("cuda:{number} cannot be used: this build has no CUDA support")
        }
        (_, Precision::Tf32 | Precision::Bf16) => bail!("only --precision f32 can be used on the CPU"),
        (DeviceChoice::Auto | DeviceChoice::Cpu, Precision::F32) => Ok(Device::Cpu),
    }
}

fn parse_device(text: &str) -> Result<DeviceChoice> {
    match (text, text.strip_prefix("cuda:").map(str::parse)) {
        ("auto", _) => Ok(DeviceChoice::Auto),
        ("cpu", _) => Ok(DeviceChoice::Cpu),
        ("cuda", _) => Ok(DeviceChoice::Cuda(0)),
        (_, Some(Ok(number))) => Ok(DeviceChoice::Cuda(number)),
        _ => bail!("expected auto, cpu, cuda or cuda:N"),
    }
}
