//! Scaled dot-product attention.

use super::checks::{broadcast_shape, joint_shape};
use crate::device::{DType, Rng};
use crate::error::{Result, ensure};
use crate::kernels::softmax::Kind;
use crate::tensor::Tensor;

const OP: &str = "attention";
/// The queries that are scored at once. A causal block then skips all later keys, and outside training only one
/// block's scores are ever in memory.
const BLOCK: usize = 128;

/// The settings of [`Tensor::attention`].
#[derive(Debug, Default)]
pub struct AttentionOptions<'a> {
    /// Broadcasts to `[.., queries, keys]`. If it is `bool`, a query sees the keys where it is **true**. Otherwise
    /// it is added to the scores.
    pub mask: Option<&'a Tensor>,
    /// Whether query `i` sees the keys up to `i` only. It applies together with a mask.
    pub causal: bool,
    /// What the scores are multiplied by; by default one over the root of the width.
    pub scale: Option<f64>,
    /// The probability of dropping each weight, and the generator for that.
    pub dropout: Option<(f64, &'a mut Rng)>,
}

impl Tensor {
    /// `softmax(self · keysᵀ * scale) · values`: PyTorch's `scaled_dot_product_attention`.
    ///
    /// The shapes are `[.., queries, width]`, `[.., keys, width]` and `[.., keys, outputs]`, whose leading axes
    /// broadcast. A query that may see no key gives zeros.
    ///
    /// ```
    /// # use oculograd::{AttentionOptions, DType, Tensor};
    /// let (alike, values) = (Tensor::ones(&[2, 4], DType::F32)?, Tensor::from_slice(&[2f32, 4.0], &[2, 1])?);
    /// let causal = AttentionOptions { causal: true, ..Default::default() };
    /// assert_eq!(alike.attention(&alike, &values, causal)?.to_vec::<f32>()?, [2.0, 3.0]);
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    pub fn attention(&self, keys: &Self, values: &Self, options: AttentionOptions) -> Result<Self> {
        let AttentionOptions { mask, causal, scale, mut dropout } = options;
        let [rows, columns, width] = self.attention_sizes(keys, values, mask)?;
        let scaled = self.widened()?.mul(scale.unwrap_or(1.0 / (width.max(1) as f64).sqrt()))?;
        let (keys, values) = (keys.widened()?.t()?, values.widened()?);
        let lens = Vec::from_iter((0..rows.max(1)).step_by(BLOCK).map(|first| BLOCK.min(rows - first)));
        let biases = mask.map(|mask| {
            let bias = scaled.bias_from(mask)?;
            bias.expand(&joint_shape(OP, bias.shape(), &[rows, columns])?)?.split(&lens, -2)
        });
        let (biases, mut results) = (biases.transpose()?, Vec::new());
        for (block, queries) in scaled.split(&lens, -2)?.iter().enumerate() {
            let first = block * BLOCK;
            let seen = if causal { columns.min(first + lens[block]) } else { columns };
            let visible =
                |x: &Self, axis| if seen < columns { x.narrow(axis, 0, seen) } else { Ok(x.clone()) };
            let mut scores = queries.matmul(&visible(&keys, -1)?)?;
            if let Some(biases) = &biases {
                scores = scores.add(visible(&biases[block], -1)?)?;
            }
            let mut weights =
                scores.normalized(OP, Kind::Attention { first_query: causal.then_some(first) }, -1)?;
            if let Some((probability, rng)) = &mut dropout {
                weights = weights.dropout(*probability, rng)?;
            }
            results.push(weights.matmul(&visible(&values, -2)?)?);
        }
        if let [only] = &results[..] { only.clone() } else { Self::cat(&results, -2)? }.to_dtype(self.dtype())
    }

    /// The queries, the keys and the width, once everything fits.
    fn attention_sizes(&self, keys: &Self, values: &Self, mask: Option<&Self>) -> Result<[usize; 3]> {
        self.expect_floats(OP, [keys, values])?;
        let [q, k, v] = [self, keys, values].map(Self::shape);
        let sizes = || {
            let [(q, &[rows, width]), (k, &[columns, key_width]), (v, &[count, _])] =
                [q.split_last_chunk()?, k.split_last_chunk()?, v.split_last_chunk()?];
            let batch = broadcast_shape(&broadcast_shape(q, k)?, v)?;
            (width == key_width && columns == count)
                .then(|| ([&*batch, &[rows, columns]].concat(), [rows, columns, width]))
        };
        let Some((scores, sizes)) = sizes() else {
            return Err(crate::Error::invalid(
                OP,
                format_args!("queries {q:?}, keys {k:?} and values {v:?} do not fit"),
            ));
        };
        if let Some(mask) = mask {
            let dtype = if mask.dtype().is_float() { self.dtype() } else { DType::Bool };
            self.expect_companion(OP, "the mask", mask, dtype)?;
            let fits = broadcast_shape(mask.shape(), &scores).is_some_and(|joint| *joint == scores);
            ensure!(fits, OP, "the mask's shape {:?} does not broadcast to {scores:?}", mask.shape());
        }
        Ok(sizes)
    }

    /// What a mask adds to the scores.
    pub(crate) fn bias_from(&self, mask: &Self) -> Result<Self> {
        if mask.dtype() != DType::Bool {
            return mask.to_dtype(self.dtype());
        }
        let constant = |value| Self::full(&[], value, self.options());
        mask.where_cond(&constant(0.0)?, &constant(f64::NEG_INFINITY)?)
    }
}
