//! Short lists with one entry per axis, kept inline so that a view allocates nothing.

use std::fmt;
use std::ops::{Deref, DerefMut};

/// The most axes that a tensor can have.
pub(crate) const MAX_RANK: usize = 8;

/// Up to [`MAX_RANK`] values. Ranks that come from users are checked before they get here.
#[derive(Clone, Copy, Default)]
pub(crate) struct Dims<T = usize> {
    len: usize,
    items: [T; MAX_RANK],
}

impl<T: Copy> Dims<T> {
    pub(crate) fn push(&mut self, item: T) {
        self.items[self.len] = item;
        self.len += 1;
    }

    /// A copy with another value for one axis.
    pub(crate) fn with(mut self, axis: usize, item: T) -> Self {
        self[axis] = item;
        self
    }
}

impl<T> Deref for Dims<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items[..self.len]
    }
}

impl<T> DerefMut for Dims<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items[..self.len]
    }
}

impl<T: Copy + Default> FromIterator<T> for Dims<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut dims = Self::default();
        items.into_iter().for_each(|item| dims.push(item));
        dims
    }
}

impl<T: Copy + Default> From<&[T]> for Dims<T> {
    fn from(items: &[T]) -> Self {
        items.iter().copied().collect()
    }
}

impl<T: fmt::Debug> fmt::Debug for Dims<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

/// How axes nest in memory: a generalisation of PyTorch's memory formats.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Order {
    /// The last axis is innermost.
    RowMajor,
    /// Axis 1 is innermost, the others keep their order.
    ChannelsLast,
    /// These axes, from the outermost to the innermost.
    Axes(Dims),
}

impl Order {
    pub(crate) fn of(axes: &[usize]) -> Self {
        Self::Axes(axes.into())
    }

    /// The axes from the outermost to the innermost.
    pub(crate) fn axes(self, rank: usize) -> Dims {
        match self {
            Self::Axes(axes) => axes,
            Self::ChannelsLast if rank > 2 => [0].into_iter().chain(2..rank).chain([1]).collect(),
            Self::RowMajor | Self::ChannelsLast => (0..rank).collect(),
        }
    }
}
