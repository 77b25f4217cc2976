//! The losses against an image's own pair that the paper does not have.

use crate::{Result, Tensor};

/// Added to greys from 0 to 2 before their logarithm, so that the noise of black pixels stays small.
const BLACK_LEVEL: f64 = 0.1;
/// Edges are taken between the means of squares of these sides.
const EDGE_SCALES: [usize; 3] = [1, 4, 8];

/// Over the green and the blue channel. Dice's loss counts a small pupil as much as a large eye.
pub(super) fn mask_loss(logits: &Tensor, target: &Tensor) -> Result<Tensor> {
    // (tanh(x) + 1) / 2 is sigmoid(2x).
    let (logits, wanted) = (logits.narrow(1, 1, 2)?.mul(2.0)?, target.narrow(1, 1, 2)?.add(1.0)?.mul(0.5)?);
    let cross_entropy = logits.bce_with_logits(&wanted)?;
    let (found, over_pixels) = (logits.sigmoid()?, |x: Tensor| x.sum_over(&[2, 3], false));
    let sizes = over_pixels(found.square()?.add(wanted.square()?)?)?.add(1.0)?;
    cross_entropy.add(over_pixels(found.sub(&wanted)?.square()?)?.div(sizes)?.mean()?)
}

/// Over the red channel. A change of exposure costs nothing.
pub(super) fn edge_loss(translation: &Tensor, target: &Tensor) -> Result<Tensor> {
    // A pixel that is darker than black still gets a gradient.
    let log = |x: &Tensor| {
        let grey = x.narrow(1, 0, 1)?.add(1.0)?;
        grey.relu()?.add(BLACK_LEVEL)?.log()?.sub(grey.neg()?.relu()?.div(BLACK_LEVEL)?)
    };
    let (difference, mut terms) = (log(translation)?.sub(log(target)?)?, Vec::new());
    for scale in EDGE_SCALES {
        let means = difference.avg_pool2d(scale)?;
        for axis in [2, 3] {
            let len = means.size(axis)? - 1;
            terms.push(means.narrow(axis, 1, len)?.l1_loss(&means.narrow(axis, 0, len)?)?);
        }
    }
    Tensor::stack(&terms, 0)?.mean()
}
