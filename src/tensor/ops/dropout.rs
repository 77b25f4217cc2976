//! Dropout.

use crate::device::{Array, Rng};
use crate::error::{Result, ensure};
use crate::kernels::random::Dropout;
use crate::tensor::Tensor;
use crate::tensor::graph::{Backward, GradientList};
use crate::tensor::op::{Attribute, DTypeRule, Op, Primitive, attributes};

impl Tensor {
    /// Zeroes each element with the given probability, and scales the others to keep the mean.
    ///
    /// ```
    /// # use oculograd::{DType, Rng, Tensor};
    /// let y = Tensor::ones(&[100], DType::F32)?.dropout(0.5, &mut Rng::new(0))?;
    /// assert_eq!((y.min()?.item()?, y.max()?.item()?), (0.0, 2.0));
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    pub fn dropout(&self, probability: f64, rng: &mut Rng) -> Result<Self> {
        DropoutOp(Dropout { probability, draw: rng.draw() }).apply(&[self])
    }
}

struct DropoutOp(Dropout);

impl Op for DropoutOp {
    fn name(&self) -> &'static str {
        "dropout"
    }

    fn dtypes(&self) -> DTypeRule {
        DTypeRule::FLOATS
    }

    fn attributes(&self) -> Vec<(&'static str, Attribute)> {
        attributes(&[("probability", &self.0.probability)])
    }
}

impl Primitive for DropoutOp {
    type Results = Array;
    /// The backward pass draws the same mask again, so none is saved.
    type Saved = Dropout;

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, Dropout)> {
        let probability = self.0.probability;
        ensure!((0.0..=1.0).contains(&probability), self.name(), "{probability} is not a probability");
        Ok((self.0.apply(&inputs[0].array)?, self.0))
    }

    fn backward(dropout: &Dropout, upstream: Tensor, _: &Backward) -> Result<GradientList> {
        Ok(vec![Some(Self(*dropout).apply(&[&upstream])?)])
    }
}
