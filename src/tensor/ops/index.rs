//! Reading and adding to elements by index.

#[cfg(feature = "cuda")]
use crate::device::cuda::Assertion;
use crate::device::{DType, Layout};
use crate::error::{Result, ensure};
use crate::kernels::index::Index;
use crate::tensor::Tensor;
use crate::tensor::record::{record, record_unary, when};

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
        self.gather_as("gather", axis, index)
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
        self.index_select_as("index_select", axis, index)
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
        const OP: &str = "scatter_add";
        let (axis, own) = (self.axis(OP, axis)?, self.array.layout().shape);
        self.expect_alike(OP, [values])?;
        let fits = index.rank() == self.rank() && index.shape() == &*own.with(axis, index.shape()[axis]);
        ensure!(
            fits,
            OP,
            "shapes {own:?} and, of the index, {:?} differ in more than axis {axis}",
            index.shape()
        );
        values.expect_shape(OP, "like the index, the values", index.shape())?;
        self.with_added(OP, self.checked_index(OP, axis, index)?, values)
    }

    pub(super) fn gather_as(&self, op: &'static str, axis: isize, index: &Self) -> Result<Self> {
        let (axis, own, wanted) = (self.axis(op, axis)?, self.shape(), index.shape());
        let others = || (0..own.len()).filter(|&other| other != axis);
        let fits = wanted.len() == own.len() && others().all(|other| wanted[other] <= own[other]);
        ensure!(fits, op, "an index of shape {wanted:?} does not fit axis {axis} of shape {own:?}");
        let mut shorter = others().filter(|&other| wanted[other] < own[other]);
        let x = shorter.try_fold(self.clone(), |x, other| x.narrow(other as isize, 0, wanted[other]))?;
        x.picked(op, x.checked_index(op, axis, index)?)
    }

    pub(crate) fn index_select_as(&self, op: &'static str, axis: isize, index: &Self) -> Result<Self> {
        let (axis, own) = (self.axis(op, axis)?, self.shape());
        self.expect_companion(op, "the index", index, DType::I64)?;
        let shape = [&own[..axis], index.shape(), &own[axis + 1..]].concat();
        Layout::check_shape(op, &shape)?;
        self.picked(op, self.checked_index(op, axis, &index.reshape(&[index.numel()])?)?)?.reshape(&shape)
    }

    fn checked_index(&self, op: &'static str, axis: usize, index: &Self) -> Result<Index> {
        self.expect_companion(op, "the index", index, DType::I64)?;
        let shape = self.array.layout().shape;
        let problem =
            move |place| format!("index {place} is out of range for axis {axis} of shape {shape:?}");
        let places = Index::new(&index.array, axis)?;
        #[cfg(feature = "cuda")]
        if index.array.is_being_captured() {
            places.check_in_replays(shape[axis], Assertion { op, problem: Box::new(problem) })?;
            return Ok(places);
        }
        if index.numel() > 0 {
            for end in Self::stack(&[index.min()?, index.max()?], 0)?.to_vec::<i64>()? {
                ensure!(usize::try_from(end).is_ok_and(|end| end < shape[axis]), op, "{}", problem(end));
            }
        }
        Ok(places)
    }

    /// This and [`with_added`](Self::with_added) are each other's gradient.
    fn picked(&self, op: &'static str, index: Index) -> Result<Self> {
        let shape = self.array.layout().shape;
        record_unary(op, index.gather(&self.array)?, self, move |upstream| {
            Self::broadcast_constant(&shape, 0.0, upstream.options())?.with_added(
                op,
                index.clone(),
                &upstream,
            )
        })
    }

    fn with_added(&self, op: &'static str, index: Index, values: &Self) -> Result<Self> {
        record(
            op,
            index.scatter_add(&self.array, &values.array)?,
            [self, values].map(Some),
            move |upstream, wanted| {
                let picked = when(wanted[1], || upstream.picked(op, index.clone()))?;
                Ok([Some(upstream), picked])
            },
        )
    }
}
