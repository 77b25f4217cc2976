//! Segmenting images or a video with trained weights.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use oculograd::Device;
use oculograd::data::events::{Region, TimeUnit};
use oculograd::data::eyes::{EyeMasks, FrameOptions, Frames, GreyImage, Timestamps, Timing, overlay};
use oculograd::models::cyclegan::{CentreScorer, ImageScore, MaskScores, Segmenter};
use oculograd::train::replace_file;
use oculograd_cli::console::{print_metrics, say};
use oculograd_cli::cyclegan::TRAINING_ONLY;
use oculograd_cli::progress::Progress;
use oculograd_cli::report::png;
use oculograd_cli::results::ResultsFolder;
use serde_json::json;

use crate::Flags;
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
    /// A folder of images, one image, a TIFF stack, or a video, which needs the ffmpeg program
    #[arg(long, value_name = "PATH")]
    pub images: Option<PathBuf>,
    /// The images' labels, as a folder or one file, to score the masks
    #[arg(long, value_name = "PATH")]
    labels: Option<PathBuf>,
    /// Pupil centres in a table with x and y, or as in LPW, Swirski, ElSe or TEyeD, to score those that are found
    #[arg(long, value_name = "FILE", conflicts_with = "labels")]
    centres: Option<PathBuf>,
    /// Where the eye is, in pixels. Results are still in those of the whole image [default: all of it]
    #[arg(long, value_name = "X,Y,WIDTH,HEIGHT")]
    roi: Option<Region>,
    /// The frames a second [default: each frame's time in the video, if it has one]
    #[arg(long, value_name = "HZ", conflicts_with = "timestamps")]
    fps: Option<f64>,
    /// The time of each frame, as NPY or text
    #[arg(long, value_name = "FILE")]
    timestamps: Option<PathBuf>,
    /// The column of --timestamps, if several hold times
    #[arg(long, value_name = "NAME", requires = "timestamps")]
    time_column: Option<String>,
    /// What --timestamps counts, if its header does not say [default: s]
    #[arg(long, value_name = "s|ms|us|ns", requires = "timestamps")]
    time_unit: Option<TimeUnit>,
    /// Write no masks and no overlays
    #[arg(long)]
    table_only: bool,
}

impl SegmentFlags {
    fn timing(&self) -> Result<Timing> {
        Ok(match &self.timestamps {
            Some(path) => Timing::Given(Timestamps::read(path, self.time_column.as_deref(), self.time_unit)?),
            None => self.fps.map_or(Timing::Container, Timing::Rate),
        })
    }
}

pub fn segment(weights: &Path, images: &Path, out: &Path, flags: &Flags, device: Device) -> Result<()> {
    let SegmentFlags { labels, centres: centres_path, timestamps, roi, table_only, .. } = &flags.segment;
    let mut segmenter = Segmenter::load(weights, device)?;
    if let Some(threshold) = flags.threshold {
        segmenter = segmenter.with_threshold(threshold)?;
    }
    let options = FrameOptions {
        labels: labels.clone(),
        classes: flags.labels.classes.clone(),
        timing: flags.segment.timing()?,
    };
    let mut frames = Frames::open(images, options)?;
    let mut centre_scorer = centres_path.as_ref().map(CentreScorer::open).transpose()?;
    let mut planned =
        Vec::from_iter(frames.stems().iter().filter(|_| !table_only).flat_map(|stem| picture_names(stem)));
    planned.extend([TABLE, UNFINISHED_TABLE, PLOT, METRICS].map(String::from));
    let inputs: Vec<&Path> =
        [labels, centres_path, timestamps].into_iter().filter_map(Option::as_deref).chain([images]).collect();
    let mut results = ResultsFolder::claim(out, &planned, &inputs, flags.output.overwrite)?;

    let unfinished = results.file(UNFINISHED_TABLE)?;
    let in_table = || unfinished.display().to_string();
    let mut table = csv::Writer::from_path(&unfinished).with_context(in_table)?;
    let mut progress = Progress::new(0, frames.stems().len() as u64, "images");
    let mut plot = Plot::default();
    let mut scores = Vec::new();
    let mut count = 0;
    for frame in frames.by_ref() {
        let frame = frame?;
        let segment =
            |image| roi.map_or_else(|| segmenter.segment(image), |roi| segmenter.segment_within(image, roi));
        let masks = frame.image.as_ref().map(segment).transpose().with_context(|| frame.stem.clone())?;
        if let Some((image, masks)) = frame.image.as_ref().zip(masks.as_ref()).filter(|_| !table_only) {
            write_pictures(&mut results, &frame.stem, image, masks)?;
        }
        if let Some((label, masks)) = frame.label.as_ref().zip(masks.as_ref()) {
            let label = roi.map_or_else(|| Ok(label.clone()), |roi| label.within(roi))?;
            scores.push(ImageScore::of(masks, &label)?);
        }
        let name = frame.file.as_deref().filter(|_| frame.is_whole_file);
        match (&mut centre_scorer, &masks) {
            (Some(scorer), Some(masks)) => scorer.add(name, masks),
            (Some(scorer), None) => scorer.add_damaged(name),
            (None, _) => {}
        }
        let row = Row::new(count, &frame, masks.as_ref());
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
    if frames.damaged() > 0 {
        say(format_args!(
            "Damaged frames: {} of {count}. Their rows are marked in the column `damaged`.",
            frames.damaged()
        ));
    }
    if frames.lost() > 0 {
        say(format_args!("The video is cut short: about {} frames at its end are lost.", frames.lost()));
    }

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

/// Those of a frame's mask and its overlay.
fn picture_names(stem: &str) -> [String; 2] {
    PICTURE_FOLDERS.map(|folder| format!("{folder}/{stem}.png"))
}

/// The mask has the values of a label file, so that it can be corrected and trained on.
fn write_pictures(
    results: &mut ResultsFolder,
    stem: &str,
    image: &GreyImage,
    masks: &EyeMasks,
) -> Result<()> {
    let [mask, picture] = picture_names(stem).map(|name| results.file(&name));
    masks.kind().stored(&masks.classes()?).write_png(mask?)?;
    Ok(replace_file(&picture?, &png(&overlay(image, masks)?)?)?)
}
