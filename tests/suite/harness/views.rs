//! The same values, lying in memory in different ways.

use oculograd::{Pad, Result, Tensor};

/// Whatever a view skips is NaN, so a kernel that strays from the strides spoils its result.
#[derive(Clone, Copy, Debug)]
pub enum View {
    Dense,
    /// The first axis is innermost.
    Transposed,
    /// The middle of a larger tensor.
    Sliced,
    /// Every second element.
    Stepped,
    /// Dense, but from an address that is not aligned for vectors.
    Shifted,
    /// All strides are negative.
    Flipped,
    ChannelsLast,
}

impl View {
    pub fn of(self, x: &Tensor) -> Result<Tensor> {
        let (x, gap) = (x.contiguous()?, Pad::Constant(f64::NAN));
        let backwards: Vec<isize> = (0..x.rank() as isize).rev().collect();
        match self {
            Self::Dense => Ok(x),
            Self::Transposed => x.permute(&backwards)?.contiguous()?.permute(&backwards),
            Self::Sliced => {
                let framed = x.pad(&vec![1; 2 * x.rank()], gap)?.contiguous()?;
                x.shape().iter().zip(0..).try_fold(framed, |view, (&len, axis)| view.narrow(axis, 1, len))
            }
            Self::Stepped => x.unsqueeze(-1)?.pad(&[0, 1], gap)?.contiguous()?.select(-1, 0),
            Self::Shifted => {
                x.reshape(&[x.numel()])?.pad(&[1, 1], gap)?.narrow(0, 1, x.numel())?.reshape(x.shape())
            }
            Self::Flipped => x.flip(&backwards)?.contiguous()?.flip(&backwards),
            Self::ChannelsLast => x.channels_last(),
        }
    }
}

/// The first slice along `axis`, repeated with stride 0. Scalars and empty tensors have none to repeat.
pub(super) fn broadcast(x: &Tensor, axis: isize) -> Result<Tensor> {
    if x.rank() == 0 || x.numel() == 0 { Ok(x.clone()) } else { x.narrow(axis, 0, 1)?.expand(x.shape()) }
}
