use super::{Init, Linear, Mode, Param};
use crate::device::{DType, Rng};
use crate::error::{Result, ensure};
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
    /// let (attention, x) = (MultiheadAttention::new(16, 4, rng)?, Tensor::randn(&[2, 5, 16], DType::F32, rng)?);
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
        /// Mixes the heads.
        pub out_proj: Linear,
        /// The heads, which divide the width among them.
        pub heads: usize,
        /// The probability of dropping an attention weight in training; 0 by default.
        pub dropout: f64,
    }
}

impl MultiheadAttention {
    /// A layer for `width` features.
    pub fn new(width: usize, heads: usize, rng: &mut Rng) -> Result<Self> {
        let (tripled, zeros) = (width.saturating_mul(3), Init::Constant(0.0));
        let layer = Self {
            // Glorot and Bengio's bound.
            in_proj_weight: Init::Uniform((1.5 / width as f64).sqrt()).param(&[tripled, width], rng)?,
            in_proj_bias: Some(zeros.param(&[tripled], rng)?),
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
        let ([batch, time, _], width) = (x.dims_for(OP, "the input")?, self.width()?);
        x.expect_shape(OP, "the input", &[batch, time, width])?;
        let bias = self.in_proj_bias.as_ref().map(Param::tensor);
        self.mix(
            &x.linear(&self.in_proj_weight.tensor(), bias.as_ref())?.split(&[width; 3], -1)?,
            masks,
            mode,
        )
    }

    /// Attention of queries, `[batch, queries, width]`, to keys and values, each `[batch, keys, width]`.
    pub fn attend(&self, inputs: [&Tensor; 3], masks: AttentionMasks, mode: &mut Mode) -> Result<Tensor> {
        let (width, [batch, queries, _], [_, keys, _]) =
            (self.width()?, inputs[0].dims_for(OP, "the queries")?, inputs[1].dims_for(OP, "the keys")?);
        let thirds = |param: &Param| param.tensor().split(&[width; 3], 0);
        let (weights, biases) =
            (thirds(&self.in_proj_weight)?, self.in_proj_bias.as_ref().map(thirds).transpose()?);
        let project = |(which, (name, len)): (usize, (&str, usize))| {
            inputs[which].expect_shape(OP, name, &[batch, len, width])?;
            inputs[which].linear(&weights[which], biases.as_ref().map(|biases| &biases[which]))
        };
        let roles = [("the queries", queries), ("the keys", keys), ("the values", keys)];
        self.mix(&roles.into_iter().enumerate().map(project).collect::<Result<Vec<_>>>()?, masks, mode)
    }

    fn width(&self) -> Result<usize> {
        let (width, heads) = (self.in_proj_weight.tensor().size(-1)?, self.heads);
        ensure!(
            heads > 0 && width.is_multiple_of(heads),
            OP,
            "{heads} heads do not divide a width of {width}"
        );
        Ok(width)
    }

    fn mix(&self, projected: &[Tensor], masks: AttentionMasks, mode: &mut Mode) -> Result<Tensor> {
        let ([batch, _, width], keys) = (projected[0].dims()?, projected[1].size(1)?);
        let by_head =
            |x: &Tensor| x.reshape(&[batch, x.size(1)?, self.heads, width / self.heads])?.transpose(1, 2);
        let bias = |mask: &Tensor| {
            let is_bool = mask.dtype() == DType::Bool;
            ensure!(
                is_bool || mask.dtype().is_float(),
                OP,
                "a mask must be bool or floating-point, got {mask:?}"
            );
            projected[0].bias_from(&if is_bool { mask.logical_not()? } else { mask.clone() })
        };
        let mut mask = masks.hidden.map(bias).transpose()?;
        if let Some(padding) = masks.padding {
            padding.expect_shape(OP, "the padding mask", &[batch, keys])?;
            let padding = bias(padding)?.reshape(&[batch, 1, 1, keys])?;
            mask = Some(mask.map_or(Ok(padding.clone()), |hidden| hidden.add(&padding))?);
        }
        let dropout = match mode {
            Mode::Train(rng) if self.dropout != 0.0 => Some((self.dropout, rng)),
            _ => None,
        };
        let options = AttentionOptions { mask: mask.as_ref(), causal: masks.causal, scale: None, dropout };
        let mixed =
            by_head(&projected[0])?.attention(&by_head(&projected[1])?, &by_head(&projected[2])?, options)?;
        self.out_proj.forward(&mixed.transpose(1, 2)?.flatten(2, 3)?)
    }
}
