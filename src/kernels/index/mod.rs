//! Picking elements along an axis, and adding to them. No sum is atomic: each element takes its terms in order.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod reference;

use super::Path;
use super::copy::{arrange, cast, duplicate};
#[cfg(feature = "cuda")]
use crate::device::cuda::Assertion;
use crate::device::{Array, Order};
use crate::error::Result;

/// Places along an axis. With one axis of its own, it picks whole slices. Otherwise it has a place for each element.
#[derive(Clone)]
pub(crate) struct Index {
    places: Array,
    axis: usize,
}

/// A table lies as `[outer, len, inner]`, and what is picked from it as `[outer, picks, inner]`.
#[derive(Clone, Copy)]
struct Geometry {
    len: usize,
    picks: usize,
    inner: usize,
    picks_slices: bool,
}

impl Index {
    /// On the CPU the places must be in range.
    pub(crate) fn new(places: &Array, axis: usize) -> Result<Self> {
        Ok(Self { places: arrange(places, Order::RowMajor)?, axis })
    }

    /// Has each replay of the step that is being captured check that the places are from 0 up to `len`.
    #[cfg(feature = "cuda")]
    pub(crate) fn check_in_replays(&self, len: usize, in_range: Assertion) -> Result<()> {
        cuda::check_places(&self.places, len, in_range)
    }

    pub(crate) fn gather(&self, table: &Array) -> Result<Array> {
        let geometry = self.geometry(table);
        let table = arrange(table, Order::RowMajor)?;
        let shape = table.layout().shape.with(self.axis, geometry.picks);
        let mut picked = Array::empty(&shape, Order::RowMajor, table.options())?;
        match Path::of(&[&table, &picked]) {
            Path::Reference => reference::gather(geometry, &mut picked, &table, &self.places),
            Path::Cpu => cpu::gather(geometry, &mut picked, &table, &self.places),
            #[cfg(feature = "cuda")]
            Path::Cuda => cuda::gather(geometry, &mut picked, &table, &self.places)?,
        }
        Ok(picked)
    }

    pub(crate) fn scatter_add(&self, table: &Array, values: &Array) -> Result<Array> {
        let geometry = self.geometry(table);
        let wide = table.dtype().widened();
        let mut sums = duplicate(&cast(table, wide)?, Order::RowMajor)?;
        let values = arrange(&cast(values, wide)?, Order::RowMajor)?;
        match Path::of(&[table, &values]) {
            Path::Reference => reference::scatter_add(geometry, &mut sums, &values, &self.places),
            Path::Cpu => cpu::scatter_add(geometry, &mut sums, &values, &self.places),
            #[cfg(feature = "cuda")]
            Path::Cuda => cuda::scatter_add(geometry, &mut sums, &values, &self.places)?,
        }
        cast(&sums, table.dtype())
    }

    fn geometry(&self, table: &Array) -> Geometry {
        let shape = table.shape();
        let picks_slices = self.places.shape().len() == 1;
        let picks = self.places.shape()[if picks_slices { 0 } else { self.axis }];
        Geometry {
            len: shape[self.axis],
            picks,
            inner: shape[self.axis + 1..].iter().product(),
            picks_slices,
        }
    }
}
