//! Cleaning images with trained weights.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use oculograd::data::eyes::ImageFile;
use oculograd::models::cyclegan::Refiner;
use oculograd_cli::console::say;
use oculograd_cli::cyclegan::TRAINING_ONLY;
use oculograd_cli::progress::Progress;
use oculograd_cli::results::{ResultsFolder, picture_name};

use crate::Flags;

#[derive(Args)]
#[command(next_help_heading = "Cleaning")]
#[group(conflicts_with_all = TRAINING_ONLY, conflicts_with_all = ["data", "segmenter"], requires_all = ["weights", "images", "out"])]
pub struct CleanFlags {
    /// A model file that this program trained
    #[arg(long, value_name = "FILE")]
    pub weights: Option<PathBuf>,
    /// A folder of images, or one image
    #[arg(long, value_name = "PATH")]
    pub images: Option<PathBuf>,
    /// Corrupt the images instead, with the reverse generator
    #[arg(long)]
    reverse: bool,
}

pub fn clean(refiner: &Refiner, images: &Path, out: &Path, flags: &Flags) -> Result<()> {
    let files = ImageFile::list(images, None)?;
    let names: Vec<String> = files.iter().map(|file| picture_name(file.path())).collect();
    let mut results = ResultsFolder::claim(out, &names, &[images], flags.output.overwrite)?;
    let translate = if flags.clean.reverse { Refiner::corrupt } else { Refiner::refine };
    let mut progress = Progress::new(0, files.len() as u64, "images");
    for (done, (file, name)) in (1..).zip(files.iter().zip(&names)) {
        translate(refiner, &file.read_image()?)?.write_png(results.file(name)?)?;
        progress.update(done, "");
    }
    drop(progress);
    say(format_args!("Wrote {} images to {}", files.len(), out.display()));
    Ok(())
}
