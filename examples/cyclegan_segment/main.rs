//! Trains and evaluates the CycleGAN segmenter, or segments images with it.

mod figures;
mod segment;
mod table;
mod train;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use oculograd::Device;
use oculograd_cli::console::run_program;
use oculograd_cli::cyclegan::{CycleGanFlags, LabelFlags};
use oculograd_cli::hardware::HardwareFlags;
use oculograd_cli::training::{OutputFlags, TrainingFlags};
use segment::SegmentFlags;
use train::SegmenterFlags;

const EXAMPLES: &str = "Examples:
  cyclegan_segment                                      small networks on the synthetic eye
  cyclegan_segment --data eyes --out runs/a             the paper's networks on labelled images
  cyclegan_segment --data eyes --out runs/a --resume    go on after a stop or a crash
  cyclegan_segment --weights runs/a/model.safetensors --images new --out segmented
  cyclegan_segment --weights runs/a/model.safetensors --images eye.mp4 --table-only --out measured
  cyclegan_segment --data eyes --subjects '^(\\d+)_'    leave each subject out in turn

--data holds images/ and labels/, or train/ and val/ with those in each. A label is a mask with its
image's stem (0 background, 1 sclera, 2 iris, 3 pupil, or two values for the pupil alone), or from
LabelMe, COCO, CVAT, YOLO or TEyeD.";

/// Train and evaluate an eye segmenter, or segment new images or a video with --weights and --images.
#[derive(Parser)]
#[command(name = "cyclegan_segment", after_help = EXAMPLES)]
struct Flags {
    /// The output, from 0 to 1, above which a pixel is in a mask [default: the model's; in training the best on
    /// training images, or the paper's 0.9]
    #[arg(long, value_name = "SHARE")]
    threshold: Option<f64>,
    #[command(flatten)]
    training: TrainingFlags,
    #[command(flatten)]
    cyclegan: CycleGanFlags,
    #[command(flatten)]
    segmenter: SegmenterFlags,
    #[command(flatten)]
    segment: SegmentFlags,
    #[command(flatten)]
    labels: LabelFlags,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    hardware: HardwareFlags,
}

fn main() -> ExitCode {
    run_program(|flags: &Flags| {
        flags.training.on_hardware(&flags.hardware, &flags.output, |device| run(flags, device))
    })
}

fn run(flags: &Flags, device: Device) -> Result<()> {
    match (&flags.segment.weights, &flags.segment.images, &flags.output.out) {
        (Some(weights), Some(images), Some(out)) => segment::segment(weights, images, out, flags, device),
        _ => train::train(flags, device),
    }
}
