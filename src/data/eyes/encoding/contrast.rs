//! Global and local contrast normalisation, which makes a faint pupil stand out whatever the exposure.

use crate::data::eyes::Plane;

/// Added before the logarithm, so that the noise of black pixels stays small.
const BLACK_LEVEL: f32 = 0.02;
/// Keeps the logarithms under 1, since the blur clamps its values to `[0, 1]`.
const LOG_RANGE: f32 = 4.0;
/// The neighbourhood of the local view, as a fraction of the image's side.
const NEIGHBOURHOOD: f32 = 1.0 / 16.0;
/// A neighbourhood with less contrast than this, as a ratio of brightness, is not stretched further.
const MIN_CONTRAST: f32 = 0.02;

/// The log intensity, normalised by the statistics of the whole image and by those of each neighbourhood.
pub(super) fn contrast_views(image: &Plane<f32>) -> [Plane<f32>; 2] {
    let logs = image.map(|intensity| (intensity / BLACK_LEVEL).ln_1p() / LOG_RANGE);
    let sigma = NEIGHBOURHOOD * image.size().shorter_side() as f32;
    let global_mean = |plane: &Plane<f32>| {
        let mean = plane.mean();
        plane.map(|_| mean)
    };
    [normalise(&logs, &global_mean), normalise(&logs, &|plane| plane.blurred(sigma))]
}

/// Subtracts the mean, divides by the mean absolute deviation, and squashes the result into `[-1, 1]`.
fn normalise(logs: &Plane<f32>, average: &dyn Fn(&Plane<f32>) -> Plane<f32>) -> Plane<f32> {
    let differences = logs.zip(&average(logs), |log, mean| log - mean);
    let spread = average(&differences.map(f32::abs));
    differences.zip(&spread, |difference, spread| {
        let score = difference / (2.0 * (spread + MIN_CONTRAST / LOG_RANGE));
        score / score.hypot(1.0)
    })
}
