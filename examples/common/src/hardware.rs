//! The flags that choose what a program computes on.

use anyhow::{Result, ensure};
use clap::{Args, value_parser};
use oculograd::{Device, Precision};

use crate::console::say;

#[derive(Args)]
#[command(next_help_heading = "Hardware")]
pub struct HardwareFlags {
    /// Where to compute; auto takes a usable GPU, or else the CPU
    #[arg(long, value_name = "auto|cpu|cuda[:N]", default_value = "auto")]
    device: String,
    /// What the factors of products are rounded to; weights are kept in f32 [default: tf32 on a GPU that has it,
    /// else f32]
    #[arg(long, value_name = "f32|tf32|bf16")]
    precision: Option<Precision>,
    /// CPU threads; results do not depend on them [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

impl HardwareFlags {
    /// Starts the threads, opens the device, says which, and runs `work` on it at the chosen precision.
    pub fn run(&self, work: impl FnOnce(Device) -> Result<()>) -> Result<()> {
        self.run_resuming(None, work)
    }

    /// Like [`run`](Self::run), with the precision of a run that is being resumed in place of the default.
    pub fn run_resuming(
        &self,
        stored: Option<Precision>,
        work: impl FnOnce(Device) -> Result<()>,
    ) -> Result<()> {
        rayon::ThreadPoolBuilder::new().num_threads(self.threads.unwrap_or(0).into()).build_global()?;
        let device: Device = self.device.parse()?;
        if self.device.eq_ignore_ascii_case("auto")
            && let Some(reason) = Device::why_no_gpu()
        {
            say(format_args!("An NVIDIA driver is installed, but no GPU is used. {reason}"));
        }
        let default = if device.supports(Precision::Tf32) { Precision::Tf32 } else { Precision::F32 };
        let precision = self.precision.or(stored).unwrap_or(default);
        // A run may be resumed on a device that lacks the precision that it began with.
        ensure!(
            device.supports(precision) || Some(precision) == stored,
            "--precision {precision} is not available on {}",
            device.describe()
        );
        let remark = match precision {
            _ if !device.supports(precision) => format!("f32, since it lacks the checkpoint's {precision}"),
            Precision::Tf32 if self.precision.or(stored).is_none() => {
                "tf32 on tensor cores (--precision f32 does not round)".into()
            }
            _ => precision.to_string(),
        };
        say(format_args!("Device: {}; products in {remark}", device.describe()));
        precision.scope(|| work(device))
    }
}
