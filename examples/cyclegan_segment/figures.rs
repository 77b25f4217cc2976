//! What the segmenter's report shows.

use anyhow::Result;
use image::RgbImage;
use image::imageops::thumbnail;
use oculograd::data::eyes::{EyeMasks, LabelledImage, overlay};
use oculograd::models::cyclegan::{ImageScore, SegmentationTask, Segmenter};

use crate::common::report::{Content, Figure};

const MOST_IMAGES: usize = 12;
/// Larger images are scaled down to this, to keep the page light.
const LONGEST_SIDE: u32 = 320;

pub fn content<'a>(task: &SegmentationTask, data: &'a str) -> Result<Content<'a>> {
    let (segmenter, samples) = (task.segmenter()?, task.validation());
    let shown = samples.iter().step_by(samples.len().div_ceil(MOST_IMAGES));
    Ok(Content {
        title: "CycleGAN segmenter training",
        data,
        metric_charts: &[
            ("Validation overlap and detection", &["pupil_jaccard", "eyelid_jaccard", "detection_5px"]),
            ("Validation error of the centres found, in source pixels", &["centre_error"]),
        ],
        guide: "Evenly spaced validation images. From left to right: the image, its label, and the prediction. \
                The pupil is orange, and the eye between the lids is blue.",
        predictions: shown.map(|sample| comparison(&segmenter, sample)).collect::<Result<_>>()?,
    })
}

fn comparison(segmenter: &Segmenter, sample: &LabelledImage) -> Result<Figure> {
    let (predicted, label) = (segmenter.segment(sample.image())?, sample.masks());
    let ImageScore { pupil_jaccard, eyelid_jaccard, .. } = ImageScore::of(&predicted, &label)?;
    let eyelid = eyelid_jaccard.map(|jaccard| format!(", eyelid {jaccard:.2}")).unwrap_or_default();
    let nothing = EyeMasks { pupil: label.pupil.map(|_| false), eye: None };
    let picture = |masks| overlay(sample.image(), masks).map(shrunk);
    Figure::images(
        &format!("{}: pupil {pupil_jaccard:.2}{eyelid}", sample.name()),
        [("image", picture(&nothing)?), ("label", picture(&label)?), ("prediction", picture(&predicted)?)],
    )
}

fn shrunk(image: RgbImage) -> RgbImage {
    let factor = image.width().max(image.height()).div_ceil(LONGEST_SIDE);
    if factor == 1 {
        image
    } else {
        thumbnail(&image, image.width().div_ceil(factor), image.height().div_ceil(factor))
    }
}
