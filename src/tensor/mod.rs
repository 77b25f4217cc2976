//! [`Tensor`], its views and ops, and the graph that they record.

#[cfg(feature = "cuda")]
mod cuda_kernel;
mod display;
pub(crate) mod graph;
pub(crate) mod modes;
#[cfg(feature = "npy")]
mod npy;
pub(crate) mod op;
mod ops;

#[cfg(feature = "cuda")]
pub use cuda_kernel::{CudaKernel, KernelArgument};
pub use modes::{detect_nan, no_grad};
pub use op::{Attribute, Observer, OpCall, Phase, observe};
pub use ops::*;

use crate::device::{Array, DType, Device, Element, Order, TensorOptions};
use crate::error::{Error, Result, ensure};
use crate::kernels::copy;
use graph::Edge;
use op::Effect;

/// An array of up to 8 axes that remembers how it was computed.
///
/// A tensor never changes, so clones and views share memory. Axes are numbered as in PyTorch, with negative
/// numbers counting from the last. How the elements lie in memory is up to the ops and affects only the
/// rounding of sums.
///
/// ```
/// use oculograd::Tensor;
///
/// let x = Tensor::from_slice(&[1f32, 2.0, 3.0], &[3])?.with_grad()?;
/// let grads = x.mul(&x)?.sum()?.backward()?;
/// assert_eq!(grads.get(&x).unwrap().to_vec::<f32>()?, [2.0, 4.0, 6.0]);
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(Clone)]
pub struct Tensor {
    pub(crate) array: Array,
    /// Where its gradient goes, if anything needs that.
    pub(crate) edge: Option<Edge>,
}

/// # Properties and values
///
/// ```
/// # use oculograd::{DType, Device, Tensor};
/// let x = Tensor::zeros(&[2, 3], DType::F32)?.with_grad()?;
/// let [rows, columns] = x.dims()?;
/// assert_eq!((x.shape(), x.size(-1)?, x.rank(), x.numel()), (&[rows, columns][..], 3, 2, 6));
/// assert_eq!((x.dtype(), x.device()), (DType::F32, Device::Cpu));
/// assert!(x.requires_grad() && !x.detach().requires_grad());
/// assert_eq!((x.to_vec::<f32>()?, x.sum()?.item()?), (vec![0.0; 6], 0.0));
/// # Ok::<(), oculograd::Error>(())
/// ```
impl Tensor {
    pub(crate) fn constant(array: Array) -> Self {
        Self { array, edge: None }
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.array.shape()
    }

    /// The shape as an array, to take apart: `let [batch, time, width] = x.dims()?`.
    pub fn dims<const N: usize>(&self) -> Result<[usize; N]> {
        self.dims_for("dims", "the tensor")
    }

    /// The length of one axis.
    pub fn size(&self, axis: isize) -> Result<usize> {
        Ok(self.shape()[self.axis("size", axis)?])
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.shape().len()
    }

    /// The number of elements.
    pub fn numel(&self) -> usize {
        self.array.numel()
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.array.dtype()
    }

    /// Where the elements live.
    pub fn device(&self) -> Device {
        self.array.device()
    }

    /// The dtype and device, for making another tensor like this one.
    pub fn options(&self) -> TensorOptions {
        self.array.options()
    }

    /// Whether gradients flow back from this tensor: it is a variable, or was computed from one.
    pub fn requires_grad(&self) -> bool {
        self.edge.is_some()
    }

    /// The same values as a tensor whose gradient [`backward`](Self::backward) gives. A constant becomes a new
    /// variable. A tensor that is in a graph stays in it, so gradients still reach what it was computed from; to cut
    /// it off, [`detach`](Self::detach) it first.
    pub fn with_grad(&self) -> Result<Self> {
        ensure!(self.dtype().is_float(), "with_grad", "{} tensors have no gradient", self.dtype());
        Ok(Self { array: self.array.clone(), edge: Some(Edge::retaining(self.edge.clone())) })
    }

    /// The same values as a constant, through which no gradient flows.
    pub fn detach(&self) -> Self {
        Self::constant(self.array.clone())
    }

    /// The elements in row-major order. `T` must match the dtype.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        ensure!(T::DTYPE == self.dtype(), "to_vec", "the tensor holds {}, not {}", self.dtype(), T::DTYPE);
        Effect { name: "to_vec", phase: Phase::Forward }.apply(&[self], || {
            let array = self.to_host()?;
            let bytes: &[u8] = array.host();
            let mut values = Vec::new();
            values
                .try_reserve_exact(self.numel())
                .map_err(|_| Error::out_of_memory(Device::Cpu, bytes.len()))?;
            values.extend_from_slice(bytemuck::checked::cast_slice(bytes));
            Ok(values)
        })
    }

    /// The value of a tensor with one element, of any dtype.
    pub fn item(&self) -> Result<f64> {
        ensure!(self.numel() == 1, "item", "shape {:?} is not one element", self.shape());
        let read = || Ok(copy::cast(&self.to_host()?, DType::F64)?.host()[0]);
        Effect { name: "item", phase: Phase::Forward }.apply(&[self], read)
    }

    /// The elements, row-major and in main memory.
    pub(crate) fn to_host(&self) -> Result<Array> {
        copy::transfer(&copy::contiguous(&self.array, Order::RowMajor)?, Device::Cpu)
    }
}
