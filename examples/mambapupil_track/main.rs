//! Turns events into a pupil track.

mod animation;
mod outputs;
mod plot;
mod table;

use std::io::stdin;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use oculograd::Device;
use oculograd::data::events::{EventReader, LabelledRecording, Recording, Region, Sensor, Sequence, View};
use oculograd::models::mambapupil::{LiveOptions, LiveTracker, Position, TrackScores, Tracker};
use oculograd::train::replace_file;
use oculograd_cli::console::{print_metrics, run_program, say};
use oculograd_cli::hardware::HardwareFlags;
use oculograd_cli::progress::Progress;
use oculograd_cli::recordings::{EventFileFlags, say_faults};
use serde_json::json;

use outputs::{OutputFlags, is_standard_stream};
use table::TrackTable;

const EXAMPLES: &str = "Examples:
  mambapupil_track --weights model.safetensors --events eye.aedat4 --out track.csv
  mambapupil_track --weights model.safetensors --events eye.h5 --labels label.txt --plot track.svg
  mambapupil_track --weights model.safetensors --events eye.raw --roi 400,200,480,360 --animation eye.gif
  camera | mambapupil_track --weights causal.safetensors --events - --rate 100 --out -

Each row is t_us,x,y,status: microseconds on the events' clock, sensor pixels, and ok, closed or unsure.";

/// Turn events into a pupil track, with trained weights. A causal model tracks them as they come.
#[derive(Parser)]
#[command(name = "mambapupil_track", after_help = EXAMPLES)]
struct Flags {
    /// A model file of mambapupil_train, or the published weights as safetensors
    #[arg(long, value_name = "FILE")]
    weights: PathBuf,
    /// HDF5, AEDAT, RAW, DAT, AERDAT, NPY, NPZ or text; - is standard input, for a causal model
    #[arg(long, value_name = "FILE")]
    events: PathBuf,
    /// Labels at 100 Hz or with a column of times, to score the track
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// Where the eye is, in sensor pixels [default: the model's, or the whole sensor]
    #[arg(long, value_name = "X,Y,WIDTH,HEIGHT")]
    roi: Option<Region>,
    /// Positions a second: 1 to 1000 for a causal model, else a multiple of the default [default: 20]
    #[arg(long, value_name = "HZ")]
    rate: Option<f64>,
    /// Has no effect: nothing in tracking is random
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    files: EventFileFlags,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    hardware: HardwareFlags,
}

fn main() -> ExitCode {
    run_program(|flags: &Flags| flags.hardware.run(|device| track(flags, device)))
}

fn track(flags: &Flags, device: Device) -> Result<()> {
    let inputs: Vec<&Path> =
        [&flags.weights, &flags.events].into_iter().chain(&flags.labels).map(AsRef::as_ref).collect();
    flags.output.check(&inputs)?;
    let tracker = Tracker::load(&flags.weights, device)?;
    let is_live = tracker.config().is_live();
    let needs_all_events = flags.labels.is_some() || flags.output.has_pictures();
    if is_standard_stream(&flags.events) {
        ensure!(
            is_live,
            "standard input needs a model that was trained with --causal; this one looks ahead in time"
        );
        ensure!(
            !needs_all_events,
            "--labels, --plot and --animation need the events in a file, not on standard input"
        );
    }
    if is_live && !needs_all_events { track_stream(flags, tracker) } else { track_recording(flags, tracker) }
}

/// `--roi`, or else the model's own region. The user is told what became of that.
fn choose_region(flags: &Flags, tracker: &Tracker, sensor: Sensor) -> Option<Region> {
    match (flags.roi, tracker.trained_region(), tracker.region_on(sensor)) {
        (None, _, Some(region)) => say(format_args!("Region: {region}, as in training")),
        (None, Some(region), None) => say(format_args!(
            "The model was trained on the region {region} of another sensor. \
             All of this {sensor} one is used; choose a part with --roi."
        )),
        _ => {}
    }
    flags.roi.or(tracker.region_on(sensor))
}

/// Writes each position as soon as it is known, and keeps nothing.
fn track_stream(flags: &Flags, tracker: Tracker) -> Result<()> {
    let options = flags.files.options();
    let out = &flags.output.out;
    let is_piped = is_standard_stream(&flags.events);
    let name = if is_piped { "standard input".into() } else { flags.events.display().to_string() };
    let mut reader = if is_piped {
        EventReader::from_stream(&name, stdin(), &options)?
    } else {
        EventReader::open(&flags.events, &options)?
    };
    let region = choose_region(flags, &tracker, reader.sensor());
    let view = View::new(reader.sensor(), region, &tracker.config().frames)?;
    let mut live = LiveTracker::new(tracker, reader.sensor(), LiveOptions { region, rate: flags.rate })?;
    let mut table = TrackTable::new(out);
    let mut has_event_in_view = false;
    let mut track_all = || -> Result<()> {
        while let Some(events) = reader.next_packet()? {
            has_event_in_view = has_event_in_view
                || events.iter().any(|event| view.contains([event.x, event.y].map(f32::from)));
            table.append(&live.push(events).with_context(|| name.clone())?)?;
        }
        Ok(())
    };
    let outcome = track_all();
    table.say_count();
    outcome?;
    say_faults(&name, reader.faults());
    ensure!(
        has_event_in_view,
        "{}: it has no event in {} (X,Y,WIDTH,HEIGHT)",
        flags.events.display(),
        view.region()
    );
    ensure!(table.rows() > 0, "{}: the events end before the first step does", flags.events.display());
    Ok(())
}

fn track_recording(flags: &Flags, tracker: Tracker) -> Result<()> {
    let config = *tracker.config();
    let options = flags.files.options();
    let labelled = flags
        .labels
        .as_ref()
        .map(|labels| LabelledRecording::read(&flags.events, labels, &options))
        .transpose()?;
    let recording = match &labelled {
        Some(labelled) => labelled.recording().clone(),
        None => Recording::read(&flags.events, &options)?,
    };
    say_faults(&flags.events.display(), recording.faults());
    let region = choose_region(flags, &tracker, recording.sensor());
    let sequence = match &labelled {
        Some(labelled) => Sequence::labelled(labelled, &config.frames, region)?,
        None => Sequence::new(&recording, &config.frames, region)?,
    };
    let track = if config.is_live() {
        replay(flags, tracker, sequence.recording())?
    } else {
        track_in_windows(flags, &tracker, &sequence)?
    };
    TrackTable::write_whole(&flags.output.out, &track)?;
    if let Some(path) = &flags.output.plot {
        replace_file(path, plot::svg(&sequence, &track)?.as_bytes())?;
        say(format_args!("Plot: {}", path.display()));
    }
    if let Some(path) = &flags.output.animation {
        replace_file(path, &animation::gif(&sequence, &track)?)?;
        say(format_args!("Animation: {}", path.display()));
    }
    if flags.labels.is_some() {
        print_metrics(&json!(TrackScores::of(&[sequence], &[track], config.training_mean)?))?;
    }
    Ok(())
}

/// The positions that the recording would have given live.
fn replay(flags: &Flags, tracker: Tracker, recording: &Recording) -> Result<Vec<Position>> {
    const PACKET: usize = 4096;
    let mut live =
        LiveTracker::new(tracker, recording.sensor(), LiveOptions { region: flags.roi, rate: flags.rate })?;
    let mut progress = Progress::new(0, recording.events().len() as u64, "events");
    let mut track = Vec::new();
    for (number, events) in recording.events().chunks(PACKET).enumerate() {
        track.extend(live.push(events).with_context(|| flags.events.display().to_string())?);
        progress.update((number * PACKET) as u64, "");
    }
    Ok(track)
}

fn track_in_windows(flags: &Flags, tracker: &Tracker, sequence: &Sequence) -> Result<Vec<Position>> {
    let step_rate = tracker.config().step_rate();
    let per_step =
        tracker.config().positions_per_step(flags.rate.unwrap_or(step_rate)).with_context(|| {
            format!("--rate must be a multiple of {step_rate} up to 1000, since the model is not causal")
        })?;
    let mut progress = Progress::new(0, sequence.steps() as u64 * u64::from(per_step), "positions");
    Ok(tracker.track_sequence(sequence, per_step, &mut |done| progress.update(done as u64, ""))?)
}
