//! Scaled dot-product attention.

use std::cell::RefCell;

use super::shapes::{broadcast_shape, joint_shape};
use super::softmax::SoftmaxOp;
use crate::device::{DType, Rng};
use crate::error::{Error, Result, ensure};
use crate::kernels::softmax::Kind;
use crate::tensor::Tensor;
use crate::tensor::op::{Attribute, Composite, DTypeRule, Op, Primitive, attributes};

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
        let AttentionOptions { mask, causal, scale, dropout } = options;
        let attention = Attention {
            causal,
            scale,
            dropout: dropout.map(|(probability, rng)| (probability, RefCell::new(rng))),
            mask_is_additive: mask.is_some_and(|mask| mask.dtype().is_float()),
        };
        attention.apply(&Vec::from_iter([self, keys, values].into_iter().chain(mask)))
    }

    /// What `mask` adds to scores that have this tensor's dtype and device.
    pub(crate) fn bias_from(&self, mask: &Self) -> Result<Self> {
        if mask.dtype() != DType::Bool {
            return mask.converted(self.dtype());
        }
        let constant = |value| Self::full(&[], value, self.options());
        mask.where_cond(&constant(0.0)?, &constant(f64::NEG_INFINITY)?)
    }
}

/// Its inputs are the queries, the keys, the values, and perhaps a mask.
struct Attention<'a> {
    causal: bool,
    scale: Option<f64>,
    dropout: Option<(f64, RefCell<&'a mut Rng>)>,
    mask_is_additive: bool,
}

impl Op for Attention<'_> {
    fn name(&self) -> &'static str {
        OP
    }

    fn dtypes(&self) -> DTypeRule {
        let rule = DTypeRule::FLOATS.widening();
        if self.mask_is_additive { rule } else { rule.with_companion(3, "the mask", DType::Bool) }
    }

    fn attributes(&self) -> Vec<(&'static str, Attribute)> {
        let dropout = self.dropout.as_ref().map(|(probability, _)| *probability);
        attributes(&[("causal", &self.causal), ("scale", &self.scale), ("dropout", &dropout)])
    }
}

impl Composite for Attention<'_> {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let [queries, keys, values] = [inputs[0], inputs[1], inputs[2]];
        let mask = inputs.get(3).copied();
        let [query_count, key_count, width] = checked_sizes([queries, keys, values], mask)?;
        let queries = queries.mul(self.scale.unwrap_or(1.0 / (width.max(1) as f64).sqrt()))?;
        let transposed_keys = keys.t()?;

        let block_starts = (0..query_count.max(1)).step_by(BLOCK);
        let block_lens = Vec::from_iter(block_starts.map(|first| BLOCK.min(query_count - first)));
        let split_mask = |mask| {
            let bias = queries.bias_from(mask)?;
            bias.expand(&joint_shape(OP, bias.shape(), &[query_count, key_count])?)?.split(&block_lens, -2)
        };
        let biases = mask.map(split_mask).transpose()?;

        let mut blocks = Vec::new();
        for (block, queries) in queries.split(&block_lens, -2)?.iter().enumerate() {
            let first_query = block * BLOCK;
            let visible_keys =
                if self.causal { key_count.min(first_query + block_lens[block]) } else { key_count };
            let visible = |x: &Tensor, axis| {
                if visible_keys < key_count { x.narrow(axis, 0, visible_keys) } else { Ok(x.clone()) }
            };
            let mut scores = queries.matmul(&visible(&transposed_keys, -1)?)?;
            if let Some(biases) = &biases {
                scores = scores.add(visible(&biases[block], -1)?)?;
            }
            let kind = Kind::Attention { first_query: self.causal.then_some(first_query) };
            let mut weights = SoftmaxOp { kind, axis: -1 }.apply(&[&scores])?;
            if let Some((probability, rng)) = &self.dropout {
                weights = weights.dropout(*probability, &mut rng.borrow_mut())?;
            }
            blocks.push(weights.matmul(&visible(values, -2)?)?);
        }
        if blocks.len() == 1 { Ok(blocks.remove(0)) } else { Tensor::cat(&blocks, -2) }
    }
}

/// The number of queries, the number of keys, and their width, if all the shapes fit.
fn checked_sizes(queries_keys_values: [&Tensor; 3], mask: Option<&Tensor>) -> Result<[usize; 3]> {
    let [queries, keys, values] = queries_keys_values.map(Tensor::shape);
    let misfit = || {
        Error::invalid(
            OP,
            format_args!("queries {queries:?}, keys {keys:?} and values {values:?} do not fit"),
        )
    };
    let (query_batch, &[query_count, width]) = queries.split_last_chunk().ok_or_else(misfit)?;
    let (key_batch, &[key_count, key_width]) = keys.split_last_chunk().ok_or_else(misfit)?;
    let (value_batch, &[value_count, _]) = values.split_last_chunk().ok_or_else(misfit)?;
    let batch =
        broadcast_shape(query_batch, key_batch).and_then(|batch| broadcast_shape(&batch, value_batch));
    let batch = batch.filter(|_| width == key_width && key_count == value_count).ok_or_else(misfit)?;
    if let Some(mask) = mask {
        let scores = [&*batch, &[query_count, key_count]].concat();
        let fits = broadcast_shape(mask.shape(), &scores).is_some_and(|joint| *joint == scores);
        ensure!(fits, OP, "the mask's shape {:?} does not broadcast to {scores:?}", mask.shape());
    }
    Ok([query_count, key_count, width])
}
