//! Trains the CycleGAN that generates labelled eye images, and writes them as a data set.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;
use oculograd::Device;
use oculograd::data::eyes::{EyeDataset, LabelledImage};
use oculograd::models::cyclegan::{CycleGanRecipe, DataGenerator, GenerationTask};
use oculograd::train::Run;
use oculograd_cli::console::{invocation, quoted, run_program, say};
use oculograd_cli::cyclegan::{self, CycleGanFlags, LabelFlags, TRAINING_ONLY};
use oculograd_cli::eye_pictures::{evenly_spaced, picture};
use oculograd_cli::hardware::HardwareFlags;
use oculograd_cli::report::{Content, Figure};
use oculograd_cli::results::ResultsFolder;
use oculograd_cli::training::{OutputFlags, TrainingFlags};
use regex::Regex;

const DATA_FOLDER: &str = "data";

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
    ensure!(
        flags.cyclegan.paired_weight.is_none(),
        "--paired-weight has no use here: generation has no pairs"
    );
    flags.output.protect_inputs([&flags.cyclegan.init])?;
    let (recipe, init) = flags.cyclegan.recipe(
        &flags.training,
        &flags.output,
        CycleGanRecipe::generation,
        GenerationTask::config_in,
    )?;
    let data =
        cyclegan::open(&flags.training, &flags.labels.options(recipe.model.size), flags.subjects.as_ref())?;
    let data_description = cyclegan::describe(&data, &flags.training);
    say(&data_description);
    if let Some((weights, out)) = flags.weights.as_ref().zip(flags.output.out.as_ref()) {
        return write_data_set(&DataGenerator::load(weights, device)?, &data, out, flags);
    }
    let mut task = cyclegan::generation_task(&data, flags.subjects.as_ref(), &recipe, device)?;
    init.iter().try_for_each(|file| task.start_from(file))?;
    let is_resumed = |out: &Path| flags.training.resume && out.join(Run::CHECKPOINT).exists();
    if let Some(out) =
        flags.output.out.as_ref().filter(|out| out.join(DATA_FOLDER).exists() && !is_resumed(out))
    {
        // An earlier model's images go before that model does, so that they can never pass for the new one's.
        claim(&out.join(DATA_FOLDER), &data, flags)?;
    }

    let report = flags.training.train(&mut task, &recipe.plan, &flags.output)?;
    let generator = task.generator()?;
    let folder = report.model_path.with_file_name(DATA_FOLDER);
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

fn file_names(side: &str, sample: &LabelledImage) -> [String; 2] {
    ["images", "labels"].map(|kind| format!("{side}/{kind}/{}.png", sample.name()))
}

fn claim(out: &Path, data: &EyeDataset, flags: &Flags) -> Result<ResultsFolder> {
    let planned = Vec::from_iter(data.val.iter().flat_map(|sample| file_names("val", sample)));
    let inputs = flags.training.data.as_ref().map(EyeDataset::sources).transpose()?.unwrap_or_default();
    let inputs = Vec::from_iter(inputs.iter().map(PathBuf::as_path));
    ResultsFolder::claim(out, &planned, &inputs, flags.output.overwrite || flags.training.resume)
}

fn write_data_set(generator: &DataGenerator, data: &EyeDataset, out: &Path, flags: &Flags) -> Result<()> {
    let last_file = data.val.iter().flat_map(|sample| file_names("val", sample)).last();
    if flags.training.resume && last_file.is_some_and(|last| out.join(last).exists()) {
        say(format_args!("{} is complete, and stays as it is", out.display()));
        return Ok(());
    }
    let mut results = claim(out, data, flags)?;
    let mut write = |side: &str, sample: &LabelledImage| -> Result<()> {
        let [image, label] = file_names(side, sample);
        sample.image().write_png(results.file(&image)?)?;
        Ok(data.kind.stored(sample.classes()).write_png(results.file(&label)?)?)
    };
    for source in cyclegan::with_progress(&data.train) {
        generator.generate(source)?.iter().try_for_each(|sample| write("train", sample))?;
    }
    // The validation images go last, so that an interrupted write leaves a data set that fails to open.
    data.val.iter().try_for_each(|sample| write("val", &*sample.at_full_size()?))?;
    say(format_args!("Wrote {} generated images to {}", 2 * data.train.len(), out.display()));
    Ok(())
}

fn figure(generator: &DataGenerator, source: &LabelledImage) -> Result<Figure> {
    let [a_to_b, b_to_a] = generator.generate_for_training(source)?;
    let with_masks = |sample: &LabelledImage| picture(sample.image(), Some(&sample.masks()));
    Figure::images(
        source.name(),
        [("source", with_masks(source)?), ("A to B", with_masks(&a_to_b)?), ("B to A", with_masks(&b_to_a)?)],
    )
}
