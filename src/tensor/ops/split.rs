//! Views of parts of a tensor.

use crate::device::{Array, Dims, TensorOptions};
use crate::error::{Result, ensure};
use crate::tensor::Tensor;
use crate::tensor::graph::{Backward, GradientList};
use crate::tensor::op::{Composite, DTypeRule, Op, Primitive, declare_op};

/// Each part is a tensor of some hundred bytes, however few elements it has.
const MAX_PARTS: usize = 1 << 22;

fn expect_few_parts(op: &'static str, count: usize) -> Result<()> {
    ensure!(
        count <= MAX_PARTS,
        op,
        "{count} parts are more than the limit of {MAX_PARTS}; use narrow or select"
    );
    Ok(())
}

/// # Slices
///
/// They are views too.
///
/// ```
/// # use oculograd::{DType, Tensor};
/// let x = Tensor::arange(6, DType::I64)?.reshape(&[2, 3])?;
/// assert_eq!(x.select(0, -1)?.narrow(0, 1, 2)?.to_vec::<i64>()?, [4, 5]);
/// assert_eq!((x.split(&[1, 2], 1)?.len(), x.chunk(3, 1)?.len(), x.unbind(0)?.len()), (2, 3, 2));
/// # Ok::<(), oculograd::Error>(())
/// ```
impl Tensor {
    /// `len` elements along `axis`, from `start`.
    pub fn narrow(&self, axis: isize, start: usize, len: usize) -> Result<Self> {
        Narrow { axis, start, len }.apply(&[self])
    }

    /// The slice at `index` of `axis`, without that axis. A negative index counts from the end.
    pub fn select(&self, axis: isize, index: isize) -> Result<Self> {
        Select { axis, index }.apply(&[self])
    }

    /// Cuts `axis` into parts of the given lengths.
    pub fn split(&self, lens: &[usize], axis: isize) -> Result<Vec<Self>> {
        Split { lens, axis }.apply(&[self])
    }

    /// Cuts `axis` into `count` parts of equal length.
    pub fn chunk(&self, count: usize, axis: isize) -> Result<Vec<Self>> {
        Chunk { count, axis }.apply(&[self])
    }

    /// Every slice along `axis`, without that axis: the reverse of [`stack`](Self::stack).
    pub fn unbind(&self, axis: isize) -> Result<Vec<Self>> {
        Unbind { axis }.apply(&[self])
    }
}

declare_op! {
    struct Split<'a>("split", DTypeRule::ANY) { lens: &'a [usize], axis: isize }
    struct Narrow("narrow", DTypeRule::ANY) { axis: isize, start: usize, len: usize }
    struct Select("select", DTypeRule::ANY) { axis: isize, index: isize }
    struct Chunk("chunk", DTypeRule::ANY) { count: usize, axis: isize }
    struct Unbind("unbind", DTypeRule::ANY) { axis: isize }
}

struct SavedSplit {
    /// The input's.
    shape: Dims,
    options: TensorOptions,
    lens: Vec<usize>,
    axis: usize,
}

impl Primitive for Split<'_> {
    type Results = Vec<Array>;
    type Saved = SavedSplit;

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Vec<Array>, SavedSplit)> {
        let x = inputs[0];
        let axis = x.axis(self.name(), self.axis)?;
        expect_few_parts(self.name(), self.lens.len())?;
        let total = self.lens.iter().try_fold(0usize, |sum, &len| sum.checked_add(len));
        ensure!(
            total == Some(x.shape()[axis]),
            self.name(),
            "lengths {:?} do not add up to axis {} of shape {:?}",
            self.lens,
            self.axis,
            x.shape()
        );
        let mut end = 0;
        let parts = self.lens.iter().map(|&len| {
            end += len;
            x.array.view(x.array.layout().narrow(axis, end - len, len))
        });
        let saved = SavedSplit { shape: x.owned_shape(), options: x.options(), lens: self.lens.into(), axis };
        Ok((parts.collect(), saved))
    }

    /// A part that nothing has used gets zeros.
    fn backward(saved: &SavedSplit, upstream: GradientList, _: &Backward) -> Result<GradientList> {
        let zeros = |len| Tensor::broadcast_constant(&saved.shape.with(saved.axis, len), 0.0, saved.options);
        let parts =
            upstream.into_iter().zip(&saved.lens).map(|(part, &len)| part.map_or_else(|| zeros(len), Ok));
        Ok(vec![Some(Tensor::cat(&parts.collect::<Result<Vec<_>>>()?, saved.axis as isize)?)])
    }
}

impl Composite for Narrow {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let x = inputs[0];
        let Self { axis, start, len } = *self;
        let whole = x.shape()[x.axis(self.name(), axis)?];
        let fits = start <= whole && len <= whole - start;
        ensure!(fits, self.name(), "{len} elements from {start} exceed axis {axis} of shape {:?}", x.shape());
        Ok(x.split(&[start, len, whole - start - len], axis)?.swap_remove(1))
    }
}

impl Composite for Select {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let x = inputs[0];
        let Self { axis, index } = *self;
        let len = x.shape()[x.axis(self.name(), axis)?] as isize;
        let fits = (-len..len).contains(&index);
        ensure!(fits, self.name(), "index {index} exceeds axis {axis} of shape {:?}", x.shape());
        x.narrow(axis, index.rem_euclid(len) as usize, 1)?.squeeze(axis)
    }
}

impl Composite for Chunk {
    type Results = Vec<Tensor>;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
        let x = inputs[0];
        let Self { count, axis } = *self;
        let len = x.shape()[x.axis(self.name(), axis)?];
        let fits = (1..=len).contains(&count) && len.is_multiple_of(count);
        ensure!(fits, self.name(), "{count} parts do not divide axis {axis} of shape {:?}", x.shape());
        expect_few_parts(self.name(), count)?;
        x.split(&vec![len / count; count], axis)
    }
}

impl Composite for Unbind {
    type Results = Vec<Tensor>;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
        let x = inputs[0];
        let count = x.shape()[x.axis(self.name(), self.axis)?];
        expect_few_parts(self.name(), count)?;
        x.split(&vec![1; count], self.axis)?.into_iter().map(|slice| slice.squeeze(self.axis)).collect()
    }
}
