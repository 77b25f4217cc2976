//! Trains the CycleGAN that cleans eye images, or cleans images with it.

mod clean;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use oculograd::Device;
use oculograd::data::eyes::{DatasetOptions, GreyImage};
use oculograd::models::cyclegan::{CycleGanRecipe, RefinementTask, Refiner, Segmenter};
use oculograd_cli::console::{invocation, quoted, run_program, say};
use oculograd_cli::cyclegan::{self, CycleGanFlags, LabelFlags};
use oculograd_cli::eye_pictures::{evenly_spaced, picture};
use oculograd_cli::hardware::HardwareFlags;
use oculograd_cli::report::{Content, Figure};
use oculograd_cli::training::{OutputFlags, TrainingFlags};
use serde_json::json;

use clean::CleanFlags;

const EXAMPLES: &str = "Examples:
  cyclegan_refine                                         small networks on the synthetic eye
  cyclegan_refine --data eyes --size 128 --out runs/r     the paper's networks, at half its size
  cyclegan_refine --weights runs/r/model.safetensors --images new --out cleaned

--data holds clean images in train/images and val/images. Only --segmenter needs labels.";

/// Train a refiner that takes noise, blur and reflections out of eye images, or clean images with one.
#[derive(Parser)]
#[command(name = "cyclegan_refine", after_help = EXAMPLES)]
struct Flags {
    /// At the end, score this model of cyclegan_segment on corrupted, rescaled and refined validation images
    #[arg(long, value_name = "FILE")]
    segmenter: Option<PathBuf>,
    #[command(flatten)]
    training: TrainingFlags,
    #[command(flatten)]
    cyclegan: CycleGanFlags,
    #[command(flatten)]
    clean: CleanFlags,
    #[command(flatten)]
    labels: LabelFlags,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    hardware: HardwareFlags,
}

fn main() -> ExitCode {
    run_program(|flags: &Flags| {
        flags.training.on_hardware(&flags.hardware, &flags.output, |device| {
            match (&flags.clean.weights, &flags.clean.images, &flags.output.out) {
                (Some(weights), Some(images), Some(out)) => {
                    clean::clean(&Refiner::load(weights, device)?, images, out, flags)
                }
                _ => train(flags, device),
            }
        })
    })
}

fn train(flags: &Flags, device: Device) -> Result<()> {
    flags.output.protect_inputs([&flags.cyclegan.init, &flags.segmenter])?;
    let (recipe, init) = flags.cyclegan.recipe(
        &flags.training,
        &flags.output,
        CycleGanRecipe::refinement,
        RefinementTask::config_in,
    )?;
    let segmenter = flags.segmenter.as_ref().map(|path| Segmenter::load(path, device)).transpose()?;
    let options =
        DatasetOptions { without_labels: segmenter.is_none(), ..flags.labels.options(recipe.model.size) };
    let data = cyclegan::open(&flags.training, &options, None)?;
    let source = flags.training.source();
    let [train, val] = [data.train.len(), data.val.len()];
    let data_description = format!("Data: {source}; {train} images to train on and {val} to validate");
    say(&data_description);
    let mut task = RefinementTask::for_dataset(&data, &recipe, device)?;
    drop(data.train);
    init.iter().try_for_each(|file| task.start_from(file))?;

    let mut report = flags.training.train(&mut task, &recipe.plan, &flags.output)?;
    let refiner = task.refiner()?;
    if let Some(segmenter) = segmenter {
        report.summary["segmenter"] =
            json!(refiner.effect_on(&segmenter, &data.val, &recipe.augmentation)?);
    }
    let content = Content {
        title: "CycleGAN refiner training",
        data: &data_description,
        metric_charts: &[("Validation PSNR, in decibels", &["psnr", "rescaled_psnr", "clean_psnr"])],
        guide: "Evenly spaced validation images. From left to right: corrupted, refined, and the clean original.",
        predictions: evenly_spaced(task.validation())
            .map(|pair| figure(&refiner, pair))
            .collect::<Result<_>>()?,
    };
    let next = format!(
        "Next, clean new images:\n  {} --weights {} --images DIR --out cleaned",
        invocation("cyclegan_refine"),
        quoted(&report.model_path)
    );
    report.publish(content, &next)
}

fn figure(refiner: &Refiner, [corrupted, clean]: &[GreyImage; 2]) -> Result<Figure> {
    let refined = refiner.refine(corrupted)?;
    Figure::images(
        &format!("{:.1} dB, refined {:.1} dB", corrupted.psnr(clean)?, refined.psnr(clean)?),
        [
            ("corrupted", picture(corrupted, None)?),
            ("refined", picture(&refined, None)?),
            ("clean", picture(clean, None)?),
        ],
    )
}
