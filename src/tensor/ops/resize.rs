//! Resizing images.

use super::pool::{WindowAverage, windows_for_size};
use crate::error::Result;
use crate::kernels::pool::Windows;
use crate::tensor::Tensor;
use crate::tensor::op::{Attribute, Composite, DTypeRule, Op, Primitive, ToAttribute, declare_op};

/// How [`Tensor::interpolate`] reads between pixels. None smooths before it shrinks;
/// [`adaptive_avg_pool2d`](Tensor::adaptive_avg_pool2d) does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interpolation {
    /// Output `i` is input `floor(i * inputs / outputs)`.
    Nearest,
    /// Linear along each axis, with the images' outer edges aligned: `align_corners=False`.
    Bilinear,
    /// The same with the centres of the corner pixels aligned: `align_corners=True`.
    BilinearAlignCorners,
}

impl Tensor {
    /// Resizes `[batch, channels, height, width]` to a `size` of `[height, width]`.
    ///
    /// ```
    /// # use oculograd::{Interpolation, Tensor};
    /// let x = Tensor::from_slice(&[0f32, 4.0], &[1, 1, 1, 2])?;
    /// assert_eq!(x.interpolate([1, 4], Interpolation::Nearest)?.to_vec::<f32>()?, [0.0, 0.0, 4.0, 4.0]);
    /// assert_eq!(x.interpolate([1, 4], Interpolation::Bilinear)?.to_vec::<f32>()?, [0.0, 1.0, 3.0, 4.0]);
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    pub fn interpolate(&self, size: [usize; 2], interpolation: Interpolation) -> Result<Self> {
        Interpolate { size, interpolation }.apply(&[self])
    }
}

impl ToAttribute for Interpolation {
    fn to_attribute(&self) -> Option<Attribute> {
        format!("{self:?}").to_attribute()
    }
}

declare_op! {
    struct Interpolate("interpolate", DTypeRule::FLOATS) { size: [usize; 2], interpolation: Interpolation }
}

impl Composite for Interpolate {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let windows = match self.interpolation {
            Interpolation::Nearest => Windows::Nearest,
            Interpolation::Bilinear => Windows::Linear { align_corners: false },
            Interpolation::BilinearAlignCorners => Windows::Linear { align_corners: true },
        };
        WindowAverage::new(windows_for_size(self.name(), inputs[0], self.size, windows)?).apply(inputs)
    }
}
