use super::{Kind, Mask};
use crate::device::Array;
use crate::error::Result;
use crate::kernels::ndarray::NdArray;

pub(super) fn forward(kind: Kind, x: &Array, mask: Mask) -> Result<Array> {
    let x = NdArray::<2>::read(x)?;
    let mut y = NdArray::zeros(x.shape)?;
    for line in 0..x.shape[0] {
        let x = &x.line(&[line])[..mask.unmasked_len(line)];
        if matches!(kind, Kind::Attention { .. }) && x.iter().all(|&x| x == f64::NEG_INFINITY) {
            continue;
        }
        let largest = x.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let sum: f64 = x.iter().map(|x| (x - largest).exp()).sum();
        for (y, x) in y.line_mut(&[line]).iter_mut().zip(x) {
            *y = if kind == Kind::Log { x - largest - sum.ln() } else { (x - largest).exp() / sum };
        }
    }
    y.to_array()
}

pub(super) fn backward(is_log: bool, y: &Array, upstream: &Array) -> Result<Array> {
    let y = NdArray::<2>::read(y)?;
    let upstream = NdArray::read(upstream)?;
    let term = |at| if is_log { upstream[at] } else { upstream[at] * y[at] };
    let sums = NdArray::from_fn([y.shape[0]], |[line]| (0..y.shape[1]).map(|i| term([line, i])).sum())?;
    let probability = |at| if is_log { y[at].exp() } else { y[at] };
    NdArray::from_fn(y.shape, |at @ [line, _]| term(at) - probability(at) * sums[[line]])?.to_array()
}
