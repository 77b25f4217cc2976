//! New labelled images from a data generator.

use anyhow::Result;
use oculograd::data::eyes::LabelledImage;
use oculograd::models::cyclegan::DataGenerator;

use super::progress::Progress;

/// Two for each of `sources`, made as they are asked for, with a progress bar.
pub fn pairs(
    generator: &DataGenerator,
    sources: &[LabelledImage],
) -> impl Iterator<Item = Result<[LabelledImage; 2]>> {
    let mut progress = Progress::new(0, sources.len() as u64, "images");
    (0..).zip(sources).map(move |(done, source)| {
        progress.update(done, "");
        Ok(generator.generate(source)?)
    })
}
