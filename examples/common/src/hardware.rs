//! The flags that choose what a program computes on.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{Args, value_parser};
use oculograd::{Device, Precision, profile};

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
    /// Print the time of each op at the end, and write a Chrome trace if a file is named
    #[arg(long, value_name = "TRACE.json", value_parser = trace_path)]
    profile: Option<Option<PathBuf>>,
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
        let work = || precision.scope(|| work(device));
        match &self.profile {
            Some(trace) => run_profiled(trace.as_deref(), work),
            None => work(),
        }
    }
}

/// Reports work that was stopped or failed too: a long run is profiled by starting it and pressing Ctrl-C.
fn run_profiled(trace: Option<&Path>, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let (outcome, profile) = profile(work);
    if profile.by_op().is_empty() {
        return outcome;
    }
    say(&profile);
    let written = trace.map_or(Ok(()), |path| profile.write_chrome_trace(path));
    outcome?;
    Ok(written?)
}

/// Checked before the work, which may take hours. The extension keeps a slip from replacing an input.
fn trace_path(text: &str) -> Result<PathBuf> {
    let path = std::path::absolute(text)?;
    ensure!(path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json")), "a trace is a .json file");
    ensure!(path.parent().is_some_and(Path::is_dir), "its folder does not exist");
    Ok(path)
}
