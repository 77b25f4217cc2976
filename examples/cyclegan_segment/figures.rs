//! What the segmenter's report shows.

use anyhow::Result;
use oculograd::data::eyes::LabelledImage;
use oculograd::models::cyclegan::{ImageScore, SegmentationTask, Segmenter};
use oculograd_cli::eye_pictures::{evenly_spaced, picture};
use oculograd_cli::report::{Content, Figure};

pub fn content<'a>(task: &SegmentationTask, data: &'a str) -> Result<Content<'a>> {
    let segmenter = task.segmenter()?;
    Ok(Content {
        title: "CycleGAN segmenter training",
        data,
        metric_charts: &[
            ("Validation overlap and detection", &["pupil_jaccard", "eyelid_jaccard", "detection_5px"]),
            ("Validation error of the centres found, in source pixels", &["centre_error"]),
        ],
        guide: "Evenly spaced validation images. From left to right: the image, its label, and the prediction. \
                The pupil is orange, and the eye between the lids is blue.",
        predictions: evenly_spaced(task.validation())
            .map(|sample| comparison(&segmenter, sample))
            .collect::<Result<_>>()?,
    })
}

fn comparison(segmenter: &Segmenter, sample: &LabelledImage) -> Result<Figure> {
    let predicted = segmenter.segment(sample.image())?;
    let label = sample.masks();
    let ImageScore { pupil_jaccard, eyelid_jaccard, .. } = ImageScore::of(&predicted, &label)?;
    let [pupil, eyelid] = [(": pupil", pupil_jaccard), (", eyelid", eyelid_jaccard)]
        .map(|(name, jaccard)| jaccard.map(|jaccard| format!("{name} {jaccard:.2}")).unwrap_or_default());
    let picture = |masks| picture(sample.image(), masks);
    Figure::images(
        &format!("{}{pupil}{eyelid}", sample.name()),
        [
            ("image", picture(None)?),
            ("label", picture(Some(&label))?),
            ("prediction", picture(Some(&predicted))?),
        ],
    )
}
