//! Chaining layers.

use std::fmt;
use std::sync::Arc;

use super::{BatchNorm, Conv1d, Conv2d, ConvTranspose2d, Dropout, GroupNorm, InstanceNorm, LayerNorm};
use super::{Embedding, Linear, Mamba, RmsNorm};
use crate::autograd::sources;
use crate::error::{Result, ensure};
use crate::nn::{Mode, Module, Visitor};
use crate::tensor::Tensor;
use crate::tensor::graph::{Edge, Node};

/// A module that takes one tensor and returns one, and so can be part of a [`Sequential`].
///
/// ```
/// use oculograd::nn::{Layer, Linear, Mode, Sequential};
/// use oculograd::{Result, Rng, Tensor};
///
/// oculograd::module! {
///     struct Residual {
///         inner: Linear,
///     }
/// }
///
/// impl Layer for Residual {
///     fn forward(&self, x: &Tensor, _: &mut Mode) -> Result<Tensor> {
///         self.inner.forward(x)?.relu()?.add(x)
///     }
/// }
///
/// let model = Sequential::new().then(Residual { inner: Linear::new(4, 4, &mut Rng::new(0))? });
/// # Ok::<(), oculograd::Error>(())
/// ```
pub trait Layer: Module + Send + Sync {
    /// The layer's result. A layer's own `forward` takes the mode only if it needs one.
    fn forward(&self, x: &Tensor, mode: &mut Mode) -> Result<Tensor>;
}

macro_rules! impl_layer {
    ($($Plain:ty),+; $($WithMode:ty),+) => {
        $(impl Layer for $Plain {
            fn forward(&self, x: &Tensor, _: &mut Mode) -> Result<Tensor> {
                Self::forward(self, x)
            }
        })+
        $(impl Layer for $WithMode {
            fn forward(&self, x: &Tensor, mode: &mut Mode) -> Result<Tensor> {
                Self::forward(self, x, mode)
            }
        })+
    };
}
impl_layer! {
    Conv1d, Conv2d, ConvTranspose2d, Embedding, GroupNorm, InstanceNorm, LayerNorm, Linear, Mamba, RmsNorm;
    BatchNorm, Dropout, Sequential
}

impl<L: Layer + ?Sized> Layer for Arc<L> {
    fn forward(&self, x: &Tensor, mode: &mut Mode) -> Result<Tensor> {
        (**self).forward(x, mode)
    }
}

/// Layers that each feed the next. As in PyTorch, keys start with the position, and functions take one too.
///
/// ```
/// use oculograd::nn::{Linear, Mode, Module, Sequential};
/// use oculograd::{DType, Rng, Tensor};
///
/// let rng = &mut Rng::new(0);
/// let model = Sequential::new().then(Linear::new(4, 8, rng)?).then_fn(Tensor::gelu).then(Linear::new(8, 2, rng)?);
/// assert_eq!(model.forward(&Tensor::ones(&[5, 4], DType::F32)?, &mut Mode::Eval)?.shape(), [5, 2]);
/// assert!(model.weights().tensors.contains_key("2.weight"));
/// model.layers()[..2].set_requires_grad(false);
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(Default)]
pub struct Sequential(Vec<Box<dyn Layer>>);

impl Sequential {
    /// With no layers, it is the identity.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a layer at the end.
    pub fn then(mut self, layer: impl Layer + 'static) -> Self {
        self.0.push(Box::new(layer));
        self
    }

    /// Adds a function that has no parameters, such as `Tensor::relu` or `|x| x.max_pool2d(2)`. A layer that
    /// it captured would be neither trained nor saved, so running one that is not frozen is an error.
    pub fn then_fn(self, function: impl Fn(&Tensor) -> Result<Tensor> + Send + Sync + 'static) -> Self {
        self.then(Function(function))
    }

    /// The layers and functions, to run or freeze some alone.
    pub fn layers(&self) -> &[Box<dyn Layer>] {
        &self.0
    }

    /// Runs the layers in turn.
    pub fn forward(&self, x: &Tensor, mode: &mut Mode) -> Result<Tensor> {
        self.0.iter().try_fold(x.clone(), |x, layer| layer.forward(&x, mode))
    }
}

impl Module for Sequential {
    fn visit(&self, visitor: &mut Visitor) {
        self.0.visit(visitor);
    }
}

impl fmt::Debug for Sequential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.state()).finish()
    }
}

struct Function<F>(F);

impl<F> Module for Function<F> {
    fn visit(&self, _: &mut Visitor) {}
}

impl<F: Fn(&Tensor) -> Result<Tensor> + Send + Sync> Layer for Function<F> {
    fn forward(&self, x: &Tensor, _: &mut Mode) -> Result<Tensor> {
        let first_node = Node::next_id();
        let result = self.0(x)?;
        if size_of::<F>() > 0 {
            let input = x.edge.as_ref().map(Edge::key);
            let is_captured = |(key, source): (_, &Edge)| source.node.is_parameter() && Some(key) != input;
            ensure!(
                !sources(first_node, &result).into_iter().any(is_captured),
                "then_fn",
                "the function uses a parameter, which the model would neither train nor save; \
                 add its layer with `then`, or freeze it"
            );
        }
        Ok(result)
    }
}
