//! Turns an event recording into a pupil track.

mod common;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use oculograd::Device;
use oculograd::data::events::{LabelledRecording, Recording, Sensor, Sequence};
use oculograd::models::mambapupil::{Position, TrackScores, Tracker};
use oculograd::train::replace_file;
use serde_json::json;

use common::console::{exit_status, print_metrics, say};
use common::hardware::HardwareFlags;
use common::progress::Progress;

const EXAMPLES: &str = "Examples:
  mambapupil_track --weights runs/a/model.safetensors --events eye.h5 --out track.csv
  mambapupil_track --weights runs/a/model.safetensors --events eye.h5 --labels label.txt --out track.csv

Each row is t_us,x,y: microseconds on the recording's clock, and sensor pixels.";

/// Turn an event recording into a pupil track, with trained weights.
#[derive(Parser)]
#[command(name = "mambapupil_track", after_help = EXAMPLES)]
struct Flags {
    /// A model file of mambapupil_train, or the published weights as safetensors
    #[arg(long, value_name = "FILE")]
    weights: PathBuf,
    /// The recording, in HDF5
    #[arg(long, value_name = "FILE")]
    events: PathBuf,
    /// Its labels at 100 Hz, to score the track
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// The size of the camera's sensor, which the file does not state
    #[arg(long, value_name = "WIDTHxHEIGHT", default_value_t = Sensor::THREE_ET, value_parser = parse_sensor)]
    sensor: Sensor,
    /// The CSV file to write
    #[arg(long, value_name = "FILE", default_value = "track.csv")]
    out: PathBuf,
    /// Replace that file if it exists
    #[arg(long)]
    overwrite: bool,
    /// Has no effect: nothing in tracking is random
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    hardware: HardwareFlags,
}

fn main() -> ExitCode {
    let flags = Flags::parse();
    exit_status(flags.hardware.run(|device| track(&flags, device)))
}

fn track(flags: &Flags, device: Device) -> Result<()> {
    check_output(flags)?;
    let tracker = Tracker::load(&flags.weights, device)?;
    let frames = &tracker.config().frames;
    let sequence = match &flags.labels {
        Some(labels) => {
            Sequence::labelled(&LabelledRecording::read(&flags.events, labels, flags.sensor)?, frames)?
        }
        None => Sequence::new(&Recording::read_hdf5(&flags.events, flags.sensor)?, frames)?,
    };

    let mut progress = Progress::new(0, sequence.steps() as u64, "steps");
    let track = tracker.track_sequence(&sequence, &mut |done| progress.update(done as u64, ""))?;
    drop(progress);
    write_track(&flags.out, &track)?;
    say(format_args!("Wrote {} positions to {}", track.len(), flags.out.display()));
    if flags.labels.is_some() {
        print_metrics(&json!(TrackScores::of(&[sequence], &[track], tracker.config().training_mean)?))?;
    }
    Ok(())
}

/// Fails now, and not after the work, if the track cannot or must not be written.
fn check_output(Flags { weights, events, labels, out, overwrite, .. }: &Flags) -> Result<()> {
    let name = out.display();
    let Ok(existing) = out.canonicalize() else {
        let made = out.parent().map_or(Ok(()), fs::create_dir_all);
        return made.with_context(|| format!("{name}: its folder could not be made"));
    };
    let mut inputs = [weights, events].into_iter().chain(labels).flat_map(|input| input.canonicalize());
    ensure!(inputs.all(|input| input != existing), "{name}: it is one of the inputs; choose another --out");
    ensure!(out.symlink_metadata()?.is_file(), "{name}: it is not a plain file; choose another --out");
    ensure!(*overwrite, "{name}: it exists; give --overwrite to replace it, or choose another --out");
    Ok(())
}

fn write_track(path: &Path, track: &[Position]) -> Result<()> {
    let mut table = csv::Writer::from_writer(Vec::new());
    track.iter().try_for_each(|position| table.serialize(position))?;
    Ok(replace_file(path, &table.into_inner()?)?)
}

fn parse_sensor(text: &str) -> Result<Sensor> {
    let (width, height) = text.split_once('x').context("expected a size such as 640x480")?;
    Ok(Sensor { width: width.parse()?, height: height.parse()? })
}
