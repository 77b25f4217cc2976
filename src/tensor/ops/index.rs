//! Reading and adding to elements by index.

#[cfg(feature = "cuda")]
use crate::device::cuda::Assertion;
use crate::device::{Array, DType, Dims, Layout};
use crate::error::{Result, ensure};
use crate::kernels::index::Index;
use crate::tensor::Tensor;
use crate::tensor::graph::{Backward, GradientList};
#[cfg(feature = "cuda")]
use crate::tensor::modes::Modes;
use crate::tensor::op::{Composite, DTypeRule, Op, Primitive, declare_op};

/// # Indexing
///
/// An index is an `i64` tensor, and a value outside the axis is an error. On a GPU that check waits for the index.
/// A replay of a [captured step](crate::nn::CapturedStep) does not wait: its error comes from the next call
/// that does, such as reading the loss.
///
/// Repeated indices add up in their order, so the same input always gives the same bits.
impl Tensor {
    /// Picks an element for each one of `index`. For `axis` 1, `result[i][j] = self[i][index[i][j]]`. The index has
    /// the same number of axes, and is no longer on the others.
    ///
    /// ```
    /// # use oculograd::Tensor;
    /// let x = Tensor::from_slice(&[1f32, 2.0, 3.0, 4.0], &[2, 2])?;
    /// let picked = x.gather(1, &Tensor::from_slice(&[1i64, 0], &[2, 1])?)?;
    /// assert_eq!(picked.to_vec::<f32>()?, [2.0, 3.0]);
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    pub fn gather(&self, axis: isize, index: &Self) -> Result<Self> {
        Gather { axis }.apply(&[self, index])
    }

    /// Picks whole slices along `axis`. The axes of `index` take the place of that one, so picking rows of a table
    /// for `[batch, time]` tokens gives `[batch, time, width]`.
    ///
    /// ```
    /// # use oculograd::Tensor;
    /// let x = Tensor::from_slice(&[1f32, 2.0, 3.0, 4.0], &[2, 2])?;
    /// let rows = x.index_select(0, &Tensor::from_slice(&[1i64, 1, 0], &[3])?)?;
    /// assert_eq!(rows.to_vec::<f32>()?, [3.0, 4.0, 3.0, 4.0, 1.0, 2.0]);
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    pub fn index_select(&self, axis: isize, index: &Self) -> Result<Self> {
        IndexSelect { axis }.apply(&[self, index])
    }

    /// Adds each element of `values` where [`gather`](Self::gather) would read it. `values` and `index` have one
    /// shape, which differs from this tensor's along `axis` alone.
    ///
    /// ```
    /// # use oculograd::{DType, Tensor};
    /// let bins = Tensor::from_slice(&[2i64, 0, 2], &[3])?;
    /// let counts = Tensor::zeros(&[3], DType::F32)?.scatter_add(0, &bins, &Tensor::ones(&[3], DType::F32)?)?;
    /// assert_eq!(counts.to_vec::<f32>()?, [1.0, 0.0, 2.0]);
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    pub fn scatter_add(&self, axis: isize, index: &Self, values: &Self) -> Result<Self> {
        ScatterAdd { axis }.apply(&[self, index, values])
    }

    /// The rows of this table for `tokens`.
    pub(crate) fn embedding(&self, tokens: &Self) -> Result<Self> {
        Embedding {}.apply(&[self, tokens])
    }

    /// `index` for the kernels, once its values are known to lie within `axis`.
    fn checked_index(&self, op: &'static str, axis: usize, index: &Self) -> Result<Index> {
        let shape = self.owned_shape();
        let problem =
            move |value| format!("index {value} is out of range for axis {axis} of shape {shape:?}");
        index.expect_indices_below(self.shape()[axis], op, problem)?;
        Index::new(&index.array, axis)
    }

    /// Refuses an `i64` tensor with a value outside `0..len`. In a captured step, each replay makes the check.
    pub(crate) fn expect_indices_below(
        &self,
        len: usize,
        op: &'static str,
        problem: impl Fn(i64) -> String + Send + Sync + 'static,
    ) -> Result<()> {
        #[cfg(feature = "cuda")]
        if self.array.is_being_captured() {
            // This error comes long after the ops around it have returned, so it must have their name already.
            let op = Modes::current().inside.map_or(op, |outermost| outermost.op);
            return Index::new(&self.array, 0)?
                .check_in_replays(len, Assertion { op, problem: Box::new(problem) });
        }
        if self.numel() > 0 {
            for extreme in Self::stack(&[self.min()?, self.max()?], 0)?.to_vec::<i64>()? {
                let is_inside = usize::try_from(extreme).is_ok_and(|extreme| extreme < len);
                ensure!(is_inside, op, "{}", problem(extreme));
            }
        }
        Ok(())
    }
}

const INDEXED: DTypeRule = DTypeRule::ANY.with_companion(1, "the index", DType::I64);

declare_op! {
    struct Gather("gather", INDEXED) { axis: isize }
    struct IndexSelect("index_select", INDEXED) { axis: isize }
    struct Embedding("embedding", INDEXED) {}
    struct ScatterAdd("scatter_add", INDEXED) { axis: isize }
}

impl Composite for Gather {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let op = self.name();
        let [table, index] = [inputs[0], inputs[1]];
        let axis = table.axis(op, self.axis)?;
        let [own, wanted] = [table.shape(), index.shape()];
        let other_axes = || (0..own.len()).filter(|&other| other != axis);
        let fits = wanted.len() == own.len() && other_axes().all(|other| wanted[other] <= own[other]);
        ensure!(fits, op, "an index of shape {wanted:?} does not fit axis {axis} of shape {own:?}");
        let mut shorter_axes = other_axes().filter(|&other| wanted[other] < own[other]);
        let table =
            shorter_axes.try_fold(table.clone(), |x, other| x.narrow(other as isize, 0, wanted[other]))?;
        CheckedGather(table.checked_index(op, axis, index)?).apply(&[&table])
    }
}

impl Composite for IndexSelect {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let op = self.name();
        let [table, index] = [inputs[0], inputs[1]];
        let axis = table.axis(op, self.axis)?;
        let shape = [&table.shape()[..axis], index.shape(), &table.shape()[axis + 1..]].concat();
        Layout::check_shape(op, &shape)?;
        let flat_index = table.checked_index(op, axis, &index.reshape(&[index.numel()])?)?;
        CheckedGather(flat_index).apply(&[table])?.reshape(&shape)
    }
}

impl Composite for Embedding {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        inputs[0].index_select(0, inputs[1])
    }
}

impl Composite for ScatterAdd {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let op = self.name();
        let [table, index, values] = [inputs[0], inputs[1], inputs[2]];
        let axis = table.axis(op, self.axis)?;
        let own = table.owned_shape();
        let fits = index.rank() == table.rank() && index.shape() == &*own.with(axis, index.shape()[axis]);
        ensure!(
            fits,
            op,
            "shapes {own:?} and, of the index, {:?} differ in more than axis {axis}",
            index.shape()
        );
        values.expect_shape(op, "like the index, the values", index.shape())?;
        CheckedScatterAdd(table.checked_index(op, axis, index)?).apply(&[table, values])
    }
}

/// This and [`CheckedScatterAdd`] are each other's gradient, so an index is checked only once.
struct CheckedGather(Index);

impl Op for CheckedGather {
    fn name(&self) -> &'static str {
        "gather"
    }

    fn dtypes(&self) -> DTypeRule {
        DTypeRule::ANY
    }
}

impl Primitive for CheckedGather {
    type Results = Array;
    /// With the table's shape.
    type Saved = (Index, Dims);

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, Self::Saved)> {
        let table = inputs[0];
        Ok((self.0.gather(&table.array)?, (self.0.clone(), table.owned_shape())))
    }

    fn backward((index, shape): &Self::Saved, upstream: Tensor, _: &Backward) -> Result<GradientList> {
        let zeros = Tensor::broadcast_constant(shape, 0.0, upstream.options())?;
        Ok(vec![Some(CheckedScatterAdd(index.clone()).apply(&[&zeros, &upstream])?)])
    }
}

struct CheckedScatterAdd(Index);

impl Op for CheckedScatterAdd {
    fn name(&self) -> &'static str {
        "scatter_add"
    }

    fn dtypes(&self) -> DTypeRule {
        DTypeRule::ANY
    }
}

impl Primitive for CheckedScatterAdd {
    type Results = Array;
    type Saved = Index;

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, Index)> {
        let [table, values] = [inputs[0], inputs[1]];
        Ok((self.0.scatter_add(&table.array, &values.array)?, self.0.clone()))
    }

    fn backward(index: &Index, upstream: Tensor, context: &Backward) -> Result<GradientList> {
        let of_values = context.gradient(1, || CheckedGather(index.clone()).apply(&[&upstream]))?;
        Ok(vec![Some(upstream), of_values])
    }
}
