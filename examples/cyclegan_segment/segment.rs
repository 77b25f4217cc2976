//! Segmenting images or a video with trained weights.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use oculograd::Device;
use oculograd::data::eyes::{EyeMasks, overlay};
use oculograd::models::cyclegan::{CentreScorer, ImageScore, MaskScores, Segmenter};
use oculograd::train::replace_file;
use oculograd_cli::console::{print_metrics, say};
use oculograd_cli::cyclegan::TRAINING_ONLY;
use oculograd_cli::progress::Progress;
use oculograd_cli::report::png;
use oculograd_cli::results::{ResultsFolder, picture_name};
use serde_json::json;

use crate::Flags;
use crate::frames::{Frame, Frames};
use crate::table::{Plot, Row};

const TABLE: &str = "eyes.csv";
/// The table until its last row is written.
const UNFINISHED_TABLE: &str = "eyes.unfinished.csv";
const PLOT: &str = "eyes.svg";
const METRICS: &str = "metrics.json";
const PICTURE_FOLDERS: [&str; 2] = ["masks", "overlays"];

#[derive(Args)]
#[command(next_help_heading = "Segmenting")]
#[group(conflicts_with_all = TRAINING_ONLY, conflicts_with_all = ["data", "SegmenterFlags"], requires_all = ["weights", "images", "out"])]
pub struct SegmentFlags {
    /// A model file that this program trained
    #[arg(long, value_name = "FILE")]
    pub weights: Option<PathBuf>,
    /// A folder of images, one image, or a video, which needs the ffmpeg program
    #[arg(long, value_name = "PATH")]
    pub images: Option<PathBuf>,
    /// The folder of the images' labels, to score the masks
    #[arg(long, value_name = "DIR")]
    labels: Option<PathBuf>,
    /// Pupil centres in the format of LPW, Swirski or ElSe, to score those that are found
    #[arg(long, value_name = "FILE", conflicts_with = "labels")]
    centres: Option<PathBuf>,
    /// Write no masks and no overlays
    #[arg(long)]
    table_only: bool,
}

pub fn segment(weights: &Path, images: &Path, out: &Path, flags: &Flags, device: Device) -> Result<()> {
    let SegmentFlags { labels, centres: centres_path, table_only, .. } = &flags.segment;
    let mut segmenter = Segmenter::load(weights, device)?;
    if let Some(threshold) = flags.threshold {
        segmenter = segmenter.with_threshold(threshold)?;
    }
    let frames = Frames::open(images, labels.as_deref())?;
    let mut centre_scorer = centres_path.as_ref().map(CentreScorer::open).transpose()?;
    let pictures =
        frames.files().filter(|_| !table_only).into_iter().flatten().map(|file| picture_name(file.path()));
    let mut planned: Vec<String> =
        pictures.flat_map(|name| PICTURE_FOLDERS.map(|folder| format!("{folder}/{name}"))).collect();
    planned.extend([TABLE, UNFINISHED_TABLE, PLOT, METRICS].map(String::from));
    let inputs: Vec<&Path> =
        [images].into_iter().chain(labels.as_deref()).chain(centres_path.as_deref()).collect();
    let mut results = ResultsFolder::claim(out, &planned, &inputs, flags.output.overwrite)?;

    let unfinished = results.file(UNFINISHED_TABLE)?;
    let in_table = || unfinished.display().to_string();
    let mut table = csv::Writer::from_path(&unfinished).with_context(in_table)?;
    let mut progress = Progress::up_to(frames.files().map(|files| files.len() as u64), "images");
    let mut plot = Plot::default();
    let mut scores = Vec::new();
    let mut count = 0;
    for frame in frames.read() {
        let frame = frame?;
        let masks = segmenter.segment(&frame.image)?;
        if !table_only {
            write_pictures(&mut results, &frame, &masks)?;
        }
        scores.extend(frame.label.as_ref().map(|label| ImageScore::of(&masks, label)).transpose()?);
        if let Some(scorer) = &mut centre_scorer {
            scorer.add(frame.file.as_deref(), &masks);
        }
        let row = Row::new(count, &frame, &masks);
        table.serialize(&row).with_context(in_table)?;
        plot.add(row);
        count += 1;
        progress.update(count as u64, "");
    }
    drop(progress);
    table.flush().with_context(in_table)?;
    fs::rename(&unfinished, results.file(TABLE)?).with_context(in_table)?;
    replace_file(&results.file(PLOT)?, plot.svg()?.as_bytes())?;
    say(format_args!("Wrote the results for {count} images to {}", out.display()));

    if let Some(scorer) = centre_scorer {
        scores = scorer.finish()?;
    }
    if !scores.is_empty() {
        let metrics = json!(MaskScores::of(&scores));
        replace_file(&results.file(METRICS)?, format!("{metrics:#}\n").as_bytes())?;
        print_metrics(&metrics)?;
    }
    Ok(())
}

/// The mask has the values of a label file, so that it can be corrected and trained on.
fn write_pictures(results: &mut ResultsFolder, frame: &Frame, masks: &EyeMasks) -> Result<()> {
    let [mask, picture] = PICTURE_FOLDERS.map(|folder| results.file(&format!("{folder}/{}", frame.picture)));
    masks.kind().stored(&masks.classes()?).write_png(mask?)?;
    Ok(replace_file(&picture?, &png(&overlay(&frame.image, masks)?)?)?)
}
