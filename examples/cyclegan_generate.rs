//! Trains the CycleGAN that generates labelled eye images, and writes them as a data set.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;
use oculograd::Device;
use oculograd::data::eyes::{EyeDataset, LabelledImage};
use oculograd::models::cyclegan::{CycleGanRecipe, DataGenerator, GenerationTask};
use oculograd_cli::console::{invocation, quoted, run_program, say};
use oculograd_cli::cyclegan::{self, CycleGanFlags, TRAINING_ONLY};
use oculograd_cli::eye_pictures::{evenly_spaced, picture};
use oculograd_cli::hardware::HardwareFlags;
use oculograd_cli::report::{Content, Figure};
use oculograd_cli::results::ResultsFolder;
use oculograd_cli::training::{OutputFlags, TrainingFlags};
use regex::Regex;

const EXAMPLES: &str = "Examples:
  cyclegan_generate                                                 small networks on the synthetic eye
  cyclegan_generate --data eyes --subjects '^(\\d+)_' --out runs/g   train, and write runs/g/data
  cyclegan_generate --weights runs/g/model.safetensors --data other --out generated

The new data set has two generated images for each training image, and the real validation images.";

/// Train the data generator, and write new labelled images in the layout of --data.
#[derive(Parser)]
#[command(name = "cyclegan_generate", after_help = EXAMPLES)]
struct Flags {
    /// Do not train: generate from --data with this model, into --out
    #[arg(long, value_name = "FILE", requires = "out", conflicts_with_all = TRAINING_ONLY, conflicts_with = "subjects")]
    weights: Option<PathBuf>,
    /// Halve the data by subject: a regular expression whose first group is the subject in a file's stem
    /// [default: halve it in the order of the names]
    #[arg(long, value_name = "PATTERN")]
    subjects: Option<Regex>,
    #[command(flatten)]
    training: TrainingFlags,
    #[command(flatten)]
    cyclegan: CycleGanFlags,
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
    ensure!(
        flags.cyclegan.paired_weight.is_none(),
        "--paired-weight has no use here: generation has no pairs"
    );
    flags.output.protect_inputs([&flags.cyclegan.init])?;
    let data = cyclegan::open(&flags.training)?;
    let data_description = cyclegan::describe(&data, &flags.training);
    say(&data_description);
    if let Some((weights, out)) = flags.weights.as_ref().zip(flags.output.out.as_ref()) {
        return write_data_set(&DataGenerator::load(weights, device)?, &data, out, flags);
    }
    let (recipe, init) = flags.cyclegan.recipe(
        &flags.training,
        &flags.output,
        CycleGanRecipe::generation,
        GenerationTask::config_in,
    )?;
    let mut task = cyclegan::generation_task(&data, flags.subjects.as_ref(), &recipe, device)?;
    init.iter().try_for_each(|file| task.start_from(file))?;

    let report = flags.training.train(&mut task, &recipe.plan, &flags.output)?;
    let generator = task.generator()?;
    let folder = report.model_path.with_file_name("data");
    write_data_set(&generator, &data, &folder, flags)?;
    let content = Content {
        title: "CycleGAN data generator training",
        data: &data_description,
        metric_charts: &[
            ("Validation distances from the source, in grey levels", &["change", "cycle_error"]),
            ("Validation overlap with the source's masks", &["pupil_kept", "eyelid_kept"]),
        ],
        guide: "Evenly spaced training images. From left to right: the source, and what each generator makes of it, \
                each with its masks. The pupil is orange, and the eye between the lids is blue.",
        predictions: evenly_spaced(&data.train)
            .map(|source| figure(&generator, source))
            .collect::<Result<_>>()?,
    };
    let real =
        flags.training.data.as_deref().map(|data| format!(" --data {}", quoted(data))).unwrap_or_default();
    let next = format!(
        "Next, train a segmenter on both:\n  {}{real} --extra {}",
        invocation("cyclegan_segment"),
        quoted(&folder)
    );
    report.publish(content, &next)
}

fn write_data_set(generator: &DataGenerator, data: &EyeDataset, out: &Path, flags: &Flags) -> Result<()> {
    let files = |side: &str, sample: &LabelledImage| {
        ["images", "labels"].map(|kind| format!("{side}/{kind}/{}.png", sample.name()))
    };
    let planned: Vec<String> = data.val.iter().flat_map(|sample| files("val", sample)).collect();
    if flags.training.resume && planned.last().is_some_and(|last| out.join(last).exists()) {
        say(format_args!("{} is complete, and stays as it is", out.display()));
        return Ok(());
    }
    let inputs: Vec<PathBuf> = flags
        .training
        .data
        .iter()
        .flat_map(|data| EyeDataset::folders(data).map(|[images, _]| images))
        .collect();
    let inputs: Vec<&Path> = inputs.iter().map(AsRef::as_ref).collect();
    let mut results =
        ResultsFolder::claim(out, &planned, &inputs, flags.output.overwrite || flags.training.resume)?;
    let mut write = |side: &str, sample: &LabelledImage| -> Result<()> {
        let [image, label] = files(side, sample);
        sample.image().write_png(results.file(&image)?)?;
        Ok(data.kind.stored(sample.classes()).write_png(results.file(&label)?)?)
    };
    for pair in cyclegan::generate_pairs(generator, &data.train) {
        pair?.iter().try_for_each(|sample| write("train", sample))?;
    }
    // The validation images go last, so that an interrupted write leaves a data set that fails to open.
    data.val.iter().try_for_each(|sample| write("val", sample))?;
    say(format_args!("Wrote {} generated images to {}", 2 * data.train.len(), out.display()));
    Ok(())
}

fn figure(generator: &DataGenerator, source: &LabelledImage) -> Result<Figure> {
    let [a_to_b, b_to_a] = generator.generate(source)?;
    let with_masks = |sample: &LabelledImage| picture(sample.image(), Some(&sample.masks()));
    Figure::images(
        source.name(),
        [("source", with_masks(source)?), ("A to B", with_masks(&a_to_b)?), ("B to A", with_masks(&b_to_a)?)],
    )
}
