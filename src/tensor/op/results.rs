//! The types that an op's results can have: one, a fixed number, or any number.

use crate::device::Array;
use crate::tensor::Tensor;
use crate::tensor::graph::{GradientList, only_gradient};

/// The results of an op.
pub(crate) trait Tensors {
    fn as_slice(&self) -> &[Tensor];
    fn as_mut_slice(&mut self) -> &mut [Tensor];
}

impl Tensors for Tensor {
    fn as_slice(&self) -> &[Tensor] {
        std::slice::from_ref(self)
    }

    fn as_mut_slice(&mut self) -> &mut [Tensor] {
        std::slice::from_mut(self)
    }
}

impl<const N: usize> Tensors for [Tensor; N] {
    fn as_slice(&self) -> &[Tensor] {
        self
    }

    fn as_mut_slice(&mut self) -> &mut [Tensor] {
        self
    }
}

impl Tensors for Vec<Tensor> {
    fn as_slice(&self) -> &[Tensor] {
        self
    }

    fn as_mut_slice(&mut self) -> &mut [Tensor] {
        self
    }
}

/// A result of any other type.
pub(super) struct NoTensors<T>(pub T);

impl<T> Tensors for NoTensors<T> {
    fn as_slice(&self) -> &[Tensor] {
        &[]
    }

    fn as_mut_slice(&mut self) -> &mut [Tensor] {
        &mut []
    }
}

/// The results of a kernel, before they are tensors.
pub(crate) trait KernelResults {
    type Tensors: Tensors;
    /// How the gradient rule is given their gradients.
    type Gradients;

    fn as_slice(&self) -> &[Array];

    /// `wrap` is given each one's position.
    fn into_tensors(self, wrap: impl Fn(usize, Array) -> Tensor) -> Self::Tensors;

    fn gradients(list: GradientList) -> Self::Gradients;
}

impl KernelResults for Array {
    type Tensors = Tensor;
    type Gradients = Tensor;

    fn as_slice(&self) -> &[Array] {
        std::slice::from_ref(self)
    }

    fn into_tensors(self, wrap: impl Fn(usize, Array) -> Tensor) -> Tensor {
        wrap(0, self)
    }

    fn gradients(list: GradientList) -> Tensor {
        only_gradient(list)
    }
}

impl<const N: usize> KernelResults for [Array; N] {
    type Tensors = [Tensor; N];
    type Gradients = GradientList;

    fn as_slice(&self) -> &[Array] {
        self
    }

    fn into_tensors(self, wrap: impl Fn(usize, Array) -> Tensor) -> [Tensor; N] {
        let mut positions = 0..;
        self.map(|array| wrap(positions.next().unwrap_or_default(), array))
    }

    fn gradients(list: GradientList) -> GradientList {
        list
    }
}

impl KernelResults for Vec<Array> {
    type Tensors = Vec<Tensor>;
    type Gradients = GradientList;

    fn as_slice(&self) -> &[Array] {
        self
    }

    fn into_tensors(self, wrap: impl Fn(usize, Array) -> Tensor) -> Vec<Tensor> {
        self.into_iter().enumerate().map(|(position, array)| wrap(position, array)).collect()
    }

    fn gradients(list: GradientList) -> GradientList {
        list
    }
}
