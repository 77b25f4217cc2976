//! The loss of a classifier.

use crate::device::DType;
use crate::error::{Result, ensure};
use crate::tensor::Tensor;

const OP: &str = "cross_entropy";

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
        let CrossEntropyOptions { ignore_index, label_smoothing: smoothing, weight } = options;
        self.expect_floats(OP, weight)?;
        self.expect_companion(OP, "the target", target, DType::I64)?;
        let (own, given) = (self.shape(), target.shape());
        let fits = own.len() >= 2 && given == [&own[..1], &own[2..]].concat();
        ensure!(
            fits,
            OP,
            "logits {own:?} and target {given:?} are not [batch, classes, ..] and [batch, ..]; flatten a sequence's first two axes"
        );
        ensure!((0.0..=1.0).contains(&smoothing), OP, "label smoothing must be 0 to 1, not {smoothing}");

        // With the classes last, the common transposed sequence of logits needs no copy.
        let axes = Vec::from_iter([0].into_iter().chain(2..own.len() as isize).chain([1]));
        let mut logs = self.widened()?.permute(&axes)?.log_softmax(-1)?;
        let ignored = target.eq(ignore_index as f64)?.unsqueeze(-1)?;
        let classes = target.unsqueeze(-1)?.masked_fill(&ignored, 0.0)?;
        let mut counts = Self::broadcast_constant(classes.shape(), 1.0, logs.options())?;
        if let Some(weight) = weight {
            weight.expect_shape(OP, "the weight", &own[1..2])?;
            (logs, counts) =
                (logs.mul(weight.widened()?)?, weight.widened()?.index_select_as(OP, 0, &classes)?);
        }
        let mut terms = logs.gather_as(OP, -1, &classes)?;
        if smoothing > 0.0 {
            terms = terms.mul(1.0 - smoothing)?.add(logs.mean_over(&[-1], true)?.mul(smoothing)?)?;
        }
        let total = |x: &Self| x.masked_fill(&ignored, 0.0)?.sum();
        total(&terms)?.neg()?.div(total(&counts)?)?.to_dtype(self.dtype())
    }
}
