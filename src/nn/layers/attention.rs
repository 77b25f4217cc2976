use super::Linear;
use crate::device::{DType, Rng};
use crate::error::{Result, ensure};
use crate::nn::{Init, Mode, Param};
use crate::tensor::{AttentionOptions, Tensor};

const OP: &str = "multi-head attention";

/// What the queries of a [`MultiheadAttention`] must not see. By default they see everything.
///
/// A `bool` mask hides a key where it is **true**, as in PyTorch's layer and unlike in [`Tensor::attention`]. Any
/// other mask is added to the scores.
#[derive(Clone, Copy, Debug, Default)]
pub struct AttentionMasks<'a> {
    /// Whether query `i` sees the keys up to `i` only.
    pub causal: bool,
    /// `[batch, keys]`: PyTorch's `key_padding_mask`.
    pub padding: Option<&'a Tensor>,
    /// `[queries, keys]`, or what else broadcasts to `[batch, heads, queries, keys]`: PyTorch's `attn_mask`.
    pub hidden: Option<&'a Tensor>,
}

impl AttentionMasks<'_> {
    /// The causal mask alone.
    pub const CAUSAL: Self = Self { causal: true, padding: None, hidden: None };
}

crate::module! {
    /// PyTorch's `MultiheadAttention` with `batch_first=True`.
    ///
    /// ```
    /// use oculograd::nn::{AttentionMasks, Mode, MultiheadAttention};
    /// use oculograd::{DType, Rng, Tensor};
    ///
    /// let rng = &mut Rng::new(0);
    /// let attention = MultiheadAttention::new(16, 4, rng)?;
    /// let x = Tensor::randn(&[2, 5, 16], DType::F32, rng)?;
    /// assert_eq!(attention.forward(&x, AttentionMasks::CAUSAL, &mut Mode::Eval)?.shape(), [2, 5, 16]);
    ///
    /// let memory = Tensor::randn(&[2, 9, 16], DType::F32, rng)?;
    /// let crossed = attention.attend([&x, &memory, &memory], AttentionMasks::default(), &mut Mode::Eval)?;
    /// assert_eq!(crossed.shape(), [2, 5, 16]);
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    #[derive(Debug)]
    pub struct MultiheadAttention {
        /// `[3 width, width]`: for the queries, the keys and the values.
        pub in_proj_weight: Param,
        /// `[3 width]`
        pub in_proj_bias: Option<Param>,
        /// The output projection.
        pub out_proj: Linear,
        /// The number of heads, which must divide the width.
        pub heads: usize,
        /// The probability of dropping an attention weight in training; 0 by default.
        pub dropout: f64,
    }
}

impl MultiheadAttention {
    /// A layer for `width` features.
    pub fn new(width: usize, heads: usize, rng: &mut Rng) -> Result<Self> {
        let qkv_width = width.saturating_mul(3);
        let zeros = Init::Constant(0.0);
        let layer = Self {
            // Xavier initialisation: sqrt(6 / (fan_in + fan_out)).
            in_proj_weight: Init::Uniform((1.5 / width as f64).sqrt()).param(&[qkv_width, width], rng)?,
            in_proj_bias: Some(zeros.param(&[qkv_width], rng)?),
            out_proj: Linear {
                bias: Some(zeros.param(&[width], rng)?),
                ..Linear::without_bias(width, width, rng)?
            },
            heads,
            dropout: 0.0,
        };
        layer.width().map(|_| layer)
    }

    /// Self-attention, from `[batch, time, width]` to the same.
    pub fn forward(&self, x: &Tensor, masks: AttentionMasks, mode: &mut Mode) -> Result<Tensor> {
        let [batch, time, _] = x.dims_for(OP, "the input")?;
        let width = self.width()?;
        x.expect_shape(OP, "the input", &[batch, time, width])?;
        let bias = self.in_proj_bias.as_ref().map(Param::tensor);
        let qkv = x.linear(&self.in_proj_weight.tensor(), bias.as_ref())?.split(&[width; 3], -1)?;
        self.attend_projected(&qkv, masks, mode)
    }

    /// Attention of queries, `[batch, queries, width]`, to keys and values, each `[batch, keys, width]`.
    pub fn attend(&self, inputs: [&Tensor; 3], masks: AttentionMasks, mode: &mut Mode) -> Result<Tensor> {
        let width = self.width()?;
        let [batch, queries, _] = inputs[0].dims_for(OP, "the queries")?;
        let [_, keys, _] = inputs[1].dims_for(OP, "the keys")?;
        let split_qkv = |param: &Param| param.tensor().split(&[width; 3], 0);
        let weights = split_qkv(&self.in_proj_weight)?;
        let biases = self.in_proj_bias.as_ref().map(split_qkv).transpose()?;
        let project = |(index, (name, len)): (usize, (&str, usize))| {
            inputs[index].expect_shape(OP, name, &[batch, len, width])?;
            inputs[index].linear(&weights[index], biases.as_ref().map(|biases| &biases[index]))
        };
        let roles = [("the queries", queries), ("the keys", keys), ("the values", keys)];
        let qkv = roles.into_iter().enumerate().map(project).collect::<Result<Vec<_>>>()?;
        self.attend_projected(&qkv, masks, mode)
    }

    fn width(&self) -> Result<usize> {
        let width = self.in_proj_weight.tensor().size(-1)?;
        let heads = self.heads;
        ensure!(
            heads > 0 && width.is_multiple_of(heads),
            OP,
            "{heads} heads do not divide a width of {width}"
        );
        Ok(width)
    }

    /// Attention on the projected queries, keys and values, and then the output projection.
    fn attend_projected(&self, qkv: &[Tensor], masks: AttentionMasks, mode: &mut Mode) -> Result<Tensor> {
        let [batch, _, width] = qkv[0].dims()?;
        let keys = qkv[1].size(1)?;
        let split_heads =
            |x: &Tensor| x.reshape(&[batch, x.size(1)?, self.heads, width / self.heads])?.transpose(1, 2);
        let additive_mask = |mask: &Tensor| {
            let is_bool = mask.dtype() == DType::Bool;
            ensure!(
                is_bool || mask.dtype().is_float(),
                OP,
                "a mask must be bool or floating-point, got {mask:?}"
            );
            qkv[0].bias_from(&if is_bool { mask.logical_not()? } else { mask.clone() })
        };
        let mut mask = masks.hidden.map(additive_mask).transpose()?;
        if let Some(padding) = masks.padding {
            padding.expect_shape(OP, "the padding mask", &[batch, keys])?;
            let padding = additive_mask(padding)?.reshape(&[batch, 1, 1, keys])?;
            mask = Some(mask.map_or(Ok(padding.clone()), |hidden| hidden.add(&padding))?);
        }
        let dropout = match mode {
            Mode::Train(rng) if self.dropout != 0.0 => Some((self.dropout, rng)),
            _ => None,
        };
        let options = AttentionOptions { mask: mask.as_ref(), causal: masks.causal, scale: None, dropout };
        let queries = split_heads(&qkv[0])?;
        let keys = split_heads(&qkv[1])?;
        let values = split_heads(&qkv[2])?;
        let attended = queries.attention(&keys, &values, options)?;
        self.out_proj.forward(&attended.transpose(1, 2)?.flatten(2, 3)?)
    }
}
