//! The loss of a classifier.

use crate::device::DType;
use crate::error::{Result, ensure};
use crate::tensor::Tensor;
use crate::tensor::op::{Composite, DTypeRule, Op, declare_op};

/// The settings of [`Tensor::cross_entropy_with`], with PyTorch's defaults.
#[derive(Clone, Copy, Debug)]
pub struct CrossEntropyOptions<'a> {
    /// A target that does not count, such as padding; -100 by default.
    pub ignore_index: i64,
    /// The share of each target that is spread evenly over all classes; 0 by default.
    pub label_smoothing: f64,
    /// How much each class counts, as `[classes]`; by default all alike.
    pub weight: Option<&'a Tensor>,
}

impl Default for CrossEntropyOptions<'_> {
    fn default() -> Self {
        Self { ignore_index: -100, label_smoothing: 0.0, weight: None }
    }
}

impl Tensor {
    /// The mean cross-entropy of logits, `[batch, classes, ..]`, against `i64` class numbers, `[batch, ..]`.
    ///
    /// As in PyTorch, the classes are axis 1. For `[batch, time, classes]`, flatten the first two axes of both.
    ///
    /// ```
    /// # use oculograd::{DType, Tensor};
    /// let (logits, classes) = (Tensor::zeros(&[2, 4], DType::F32)?, Tensor::from_slice(&[3i64, 0], &[2])?);
    /// assert!((logits.cross_entropy(&classes)?.item()? - 4f64.ln()).abs() < 1e-6);
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    pub fn cross_entropy(&self, target: &Self) -> Result<Self> {
        self.cross_entropy_with(target, CrossEntropyOptions::default())
    }

    /// [`cross_entropy`](Self::cross_entropy) with options. If no target counts, the mean is NaN.
    ///
    /// ```
    /// # use oculograd::{CrossEntropyOptions, Tensor};
    /// let logits = Tensor::from_slice(&[0f32, 99.0, 0.0, 99.0], &[2, 2])?;
    /// let padded = CrossEntropyOptions { ignore_index: 0, ..Default::default() };
    /// assert_eq!(logits.cross_entropy_with(&Tensor::from_slice(&[1i64, 0], &[2])?, padded)?.item()?, 0.0);
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    pub fn cross_entropy_with(&self, target: &Self, options: CrossEntropyOptions) -> Result<Self> {
        let CrossEntropyOptions { ignore_index, label_smoothing, weight } = options;
        let inputs = Vec::from_iter([self, target].into_iter().chain(weight));
        CrossEntropy { ignore_index, label_smoothing }.apply(&inputs)
    }
}

declare_op! {
    /// Its inputs are the logits, the target, and perhaps the weight.
    struct CrossEntropy("cross_entropy", DTypeRule::FLOATS.with_companion(1, "the target", DType::I64).widening()) {
        ignore_index: i64,
        label_smoothing: f64,
    }
}

impl Composite for CrossEntropy {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let op = self.name();
        let [logits, target] = [inputs[0], inputs[1]];
        let shape = logits.shape();
        ensure!(
            shape.len() >= 2 && target.shape() == [&shape[..1], &shape[2..]].concat(),
            op,
            "logits {shape:?} and target {:?} are not [batch, classes, ..] and [batch, ..]; flatten a sequence's first two axes",
            target.shape()
        );
        let smoothing = self.label_smoothing;
        ensure!((0.0..=1.0).contains(&smoothing), op, "label smoothing must be 0 to 1, not {smoothing}");

        // With the classes last, the common transposed sequence of logits needs no copy.
        let classes_last = Vec::from_iter([0].into_iter().chain(2..shape.len() as isize).chain([1]));
        let mut log_probabilities = logits.permute(&classes_last)?.log_softmax(-1)?;
        let is_ignored = target.eq(self.ignore_index as f64)?.unsqueeze(-1)?;
        let classes = target.unsqueeze(-1)?.masked_fill(&is_ignored, 0.0)?;
        let mut target_weights = Tensor::broadcast_constant(classes.shape(), 1.0, logits.options())?;
        if let Some(&weight) = inputs.get(2) {
            weight.expect_shape(op, "the weight", &shape[1..2])?;
            log_probabilities = log_probabilities.mul(weight)?;
            target_weights = weight.index_select(0, &classes)?;
        }
        let mut terms = log_probabilities.gather(-1, &classes)?;
        if smoothing > 0.0 {
            let uniform = log_probabilities.mean_over(&[-1], true)?;
            terms = terms.mul(1.0 - smoothing)?.add(uniform.mul(smoothing)?)?;
        }
        let total = |x: &Tensor| x.masked_fill(&is_ignored, 0.0)?.sum();
        total(&terms)?.neg()?.div(total(&target_weights)?)
    }
}
