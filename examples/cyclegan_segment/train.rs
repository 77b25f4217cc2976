//! Training the segmenter.

use anyhow::Result;
use clap::Args;
use oculograd::Device;
use oculograd::data::eyes::{EyeDataset, LabelKind};
use oculograd::data::synthetic;
use oculograd::models::cyclegan::{SegmentationRecipe, SegmentationTask};

use crate::common::console::{quoted, say};
use crate::common::training::{Recipe, synthetic_rng};
use crate::{Flags, figures};

#[derive(Args)]
#[command(next_help_heading = "Training")]
pub struct NetworkFlags {
    /// The side of the square that images are scaled to: 32, 64, 96, 128 or 256
    #[arg(long, value_name = "PIXELS")]
    size: Option<usize>,
    /// The channels after the first convolution
    #[arg(long, value_name = "L")]
    width: Option<usize>,
    /// The residual blocks of each generator
    #[arg(long, value_name = "N")]
    blocks: Option<usize>,
    /// Never show an image together with its own label
    #[arg(long)]
    unpaired: bool,
    /// The weight of the distance from an image's own label; 0 shows pairs without using them
    #[arg(long, value_name = "WEIGHT", conflicts_with = "unpaired")]
    paired_weight: Option<f64>,
}

pub fn train(flags: &Flags, device: Device) -> Result<()> {
    let data = match &flags.training.data {
        Some(folder) => EyeDataset::open(folder)?,
        None => synthetic::eye_dataset(600, 60, &mut synthetic_rng()),
    };
    let marked = match data.kind {
        LabelKind::FourClasses => "the pupil and the lids",
        LabelKind::PupilOnly => "the pupil alone",
    };
    let (source, train, val) = (flags.training.source(), data.train.len(), data.val.len());
    let about_data =
        format!("Data: {source}; {train} images to train on and {val} to validate; labels mark {marked}");
    say(&about_data);
    let recipe = recipe(flags);
    let mut task = SegmentationTask::new(data, &recipe, device)?;

    let report = flags.training.train(&mut task, &recipe.plan, &flags.output)?;
    let next = match flags.training.data {
        Some(_) => format!(
            "Next, segment new images:\n  \
             cargo run --example cyclegan_segment -- --weights {} --images DIR --out segmented",
            quoted(&report.model_path)
        ),
        None => "These scores are on synthetic data, and say nothing of real eyes. Next, train on real images:\n  \
                 cargo run --example cyclegan_segment -- --data DIR"
            .into(),
    };
    report.publish(figures::content(&task, &about_data)?, &next)
}

fn recipe(Flags { training, network, threshold, .. }: &Flags) -> SegmentationRecipe {
    let mut recipe = match training.recipe() {
        Recipe::Standard => SegmentationRecipe::default(),
        Recipe::Paper => SegmentationRecipe::paper(),
        Recipe::Small => SegmentationRecipe::small(),
    };
    recipe.plan = training.adjust(recipe.plan);
    recipe.paired = !network.unpaired;
    recipe.paired_weight = network.paired_weight.unwrap_or(recipe.paired_weight);
    let segmenter = &mut recipe.segmenter;
    segmenter.size = network.size.unwrap_or(segmenter.size);
    segmenter.threshold = threshold.unwrap_or(segmenter.threshold);
    segmenter.network.width = network.width.unwrap_or(segmenter.network.width);
    segmenter.network.blocks = network.blocks.unwrap_or(segmenter.network.blocks);
    recipe
}
