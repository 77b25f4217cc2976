//! Views of an image in which a faint pupil stands out, whatever the exposure.

use crate::data::eyes::Plane;

/// Added before the logarithm, so that the noise of black pixels stays small.
const BLACK_LEVEL: f32 = 0.02;
/// Keeps the logarithms under 1, as the filters want them.
const LOG_RANGE: f32 = 4.0;
/// The neighbourhood of the local view, as a share of the image's side.
const NEIGHBOURHOOD: f32 = 1.0 / 16.0;
/// A neighbourhood with less contrast than this, as a ratio of brightness, is not stretched further.
const FAINTEST_CONTRAST: f32 = 0.02;

/// The logarithm of the tones against that of the whole image, and against that of each neighbourhood. Both are
/// from -1 to 1.
pub(super) fn contrast_views(tones: &Plane<f32>) -> [Plane<f32>; 2] {
    let logs = tones.map(|tone| (tone / BLACK_LEVEL).ln_1p() / LOG_RANGE);
    let deviation = NEIGHBOURHOOD * tones.size().shorter_side() as f32;
    let whole = |plane: &Plane<f32>| {
        let mean = plane.mean();
        plane.map(|_| mean)
    };
    [against(&logs, &whole), against(&logs, &|plane| plane.blurred(deviation))]
}

fn against(logs: &Plane<f32>, average: &dyn Fn(&Plane<f32>) -> Plane<f32>) -> Plane<f32> {
    let differences = logs.zip(&average(logs), |log, mean| log - mean);
    let spread = average(&differences.map(f32::abs));
    differences.zip(&spread, |difference, spread| {
        let score = difference / (2.0 * (spread + FAINTEST_CONTRAST / LOG_RANGE));
        score / score.hypot(1.0)
    })
}
