//! Segmenting a folder of images with trained weights.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use oculograd::Device;
use oculograd::data::eyes::{EyeMasks, GreyImage, ImageFile, overlay};
use oculograd::models::cyclegan::{EyeMeasurements, ImageScore, MaskScores, Segmenter};
use oculograd::train::replace_file;
use serde::Serialize;
use serde_json::json;

use crate::Flags;
use crate::common::console::{print_metrics, say};
use crate::common::progress::Progress;
use crate::common::report::png;
use crate::results::ResultsFolder;

/// The flags that have no meaning without training.
const TRAINING_ONLY: [&str; 10] = [
    "data",
    "recipe",
    "steps",
    "epochs",
    "batch",
    "learning_rate",
    "evaluate_every",
    "checkpoint_every",
    "resume",
    "NetworkFlags",
];

#[derive(Args)]
#[command(next_help_heading = "Segmenting")]
pub struct SegmentFlags {
    /// A model file that this program trained
    #[arg(long, value_name = "FILE", requires_all = ["images", "out"], conflicts_with_all = TRAINING_ONLY)]
    pub weights: Option<PathBuf>,
    /// The folder of images to segment
    #[arg(long, value_name = "DIR", requires = "weights", conflicts_with_all = TRAINING_ONLY)]
    pub images: Option<PathBuf>,
    /// The folder of their labels, to score the masks
    #[arg(long, value_name = "DIR", requires = "images", conflicts_with_all = TRAINING_ONLY)]
    labels: Option<PathBuf>,
}

/// A row of `eyes.csv`. What is not there is an empty cell.
#[derive(Serialize)]
struct Row {
    file: String,
    pupil_x: Option<f32>,
    pupil_y: Option<f32>,
    semi_major: Option<f32>,
    semi_minor: Option<f32>,
    angle_degrees: Option<f32>,
    pupil_area: Option<usize>,
    eye_opening: Option<usize>,
}

impl Row {
    fn new(image: &Path, masks: &EyeMasks) -> Self {
        let EyeMeasurements { pupil, pupil_area, eye_opening, .. } = EyeMeasurements::of(masks);
        Self {
            file: as_text(&image.file_name().unwrap_or_default().to_string_lossy()),
            pupil_x: pupil.map(|ellipse| ellipse.centre[0] as f32),
            pupil_y: pupil.map(|ellipse| ellipse.centre[1] as f32),
            semi_major: pupil.map(|ellipse| ellipse.semi_major as f32),
            semi_minor: pupil.map(|ellipse| ellipse.semi_minor as f32),
            angle_degrees: pupil.map(|ellipse| ellipse.angle.to_degrees() as f32),
            pupil_area,
            eye_opening,
        }
    }
}

pub fn segment(weights: &Path, images: &Path, out: &Path, flags: &Flags, device: Device) -> Result<()> {
    let mut segmenter = Segmenter::load(weights, device)?;
    if let Some(threshold) = flags.threshold {
        segmenter = segmenter.with_threshold(threshold)?;
    }
    let labels = flags.segment.labels.as_deref();
    let files = ImageFile::list(images, labels)?;
    let inputs: Vec<&Path> = [images].into_iter().chain(labels).collect();
    let results = ResultsFolder::claim(out, &files, &inputs, flags.output.overwrite)?;

    let (mut table, mut scores) = (csv::Writer::from_writer(Vec::new()), Vec::new());
    let mut progress = Progress::new(0, files.len() as u64, "images");
    for (done, file) in (1..).zip(&files) {
        let image = file.read_image()?;
        let masks = segmenter.segment(&image)?;
        let [mask_path, overlay_path] = results.pictures(file);
        as_label(&masks).write_png(mask_path)?;
        replace_file(&overlay_path, &png(&overlay(&image, &masks)?)?)?;
        table.serialize(Row::new(file.path(), &masks))?;
        scores.extend(file.read_masks()?.map(|label| ImageScore::of(&masks, &label)).transpose()?);
        progress.update(done, "");
    }
    drop(progress);

    replace_file(&results.table(), &table.into_inner()?)?;
    say(format_args!("Wrote masks, overlays and eyes.csv for {} images to {}", files.len(), out.display()));
    if labels.is_some() {
        let metrics = json!(MaskScores::of(&scores));
        replace_file(&results.metrics(), format!("{metrics:#}\n").as_bytes())?;
        print_metrics(&metrics)?;
    }
    Ok(())
}

/// Masks in the values of a label file, so that they can be corrected and trained on. The iris counts as sclera.
fn as_label(EyeMasks { pupil, eye }: &EyeMasks) -> GreyImage {
    match eye {
        Some(eye) => {
            GreyImage::from_fn(pupil.size(), |x, y| if pupil[(x, y)] { 3 } else { eye[(x, y)].into() })
        }
        None => pupil.map(|inside| if inside { u8::MAX } else { 0 }),
    }
}

/// A cell that no spreadsheet takes for a formula.
fn as_text(cell: &str) -> String {
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{cell}", if is_formula { "'" } else { "" })
}
