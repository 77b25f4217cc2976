//! Supervised losses for paired training, which the paper does not have.

use crate::{Result, Tensor};

/// Added to greys from 0 to 2 before their logarithm, so that the noise of black pixels stays small.
const BLACK_LEVEL: f64 = 0.1;
/// The sizes of the average pools after which edges are compared.
const EDGE_SCALES: [usize; 3] = [1, 4, 8];

/// Binary cross-entropy plus Dice loss on the two mask channels. The Dice term weights a small pupil as much as a
/// large eye.
pub(super) fn mask_loss(logits: &Tensor, target: &Tensor) -> Result<Tensor> {
    // (tanh(x) + 1) / 2 is sigmoid(2x).
    let logits = logits.narrow(1, 1, 2)?.mul(2.0)?;
    let masks = target.narrow(1, 1, 2)?.add(1.0)?.mul(0.5)?;
    let cross_entropy = logits.bce_with_logits(&masks)?;
    let predicted = logits.sigmoid()?;
    let over_pixels = |x: Tensor| x.sum_over(&[2, 3], false);
    let sizes = over_pixels(predicted.square()?.add(masks.square()?)?)?.add(1.0)?;
    let dice = over_pixels(predicted.sub(&masks)?.square()?)?.div(sizes)?.mean()?;
    cross_entropy.add(dice)
}

/// The L1 distance between the spatial gradients of the log grey channel, at several scales. The logarithm makes it
/// nearly invariant to exposure.
pub(super) fn edge_loss(translation: &Tensor, target: &Tensor) -> Result<Tensor> {
    // Continued linearly below black, so that a pixel that overshoots still gets a gradient.
    let log = |x: &Tensor| {
        let grey = x.narrow(1, 0, 1)?.add(1.0)?;
        grey.relu()?.add(BLACK_LEVEL)?.log()?.sub(grey.neg()?.relu()?.div(BLACK_LEVEL)?)
    };
    let difference = log(translation)?.sub(log(target)?)?;
    let mut terms = Vec::new();
    for scale in EDGE_SCALES {
        let means = difference.avg_pool2d(scale)?;
        for axis in [2, 3] {
            let len = means.size(axis)? - 1;
            terms.push(means.narrow(axis, 1, len)?.l1_loss(&means.narrow(axis, 0, len)?)?);
        }
    }
    Tensor::stack(&terms, 0)?.mean()
}
