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

impl Dims<isize> {
    #[inline]
    pub(crate) fn zeros(len: usize) -> Self {
        Self::from(&[0; MAX_RANK][..len])
    }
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
    #[inline]
    fn from(items: &[T]) -> Self {
        assert!(items.len() <= MAX_RANK, "ranks are checked before they get here");
        Self {
            len: items.len(),
            items: std::array::from_fn(|axis| items.get(axis).copied().unwrap_or_default()),
        }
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
        self.innermost_first(rank).rev().collect()
    }

    /// The axes from the innermost outward. It builds no list, since every op asks several times.
    #[inline]
    pub(crate) fn innermost_first(&self, rank: usize) -> impl DoubleEndedIterator<Item = usize> {
        let rank = if let Self::Axes(axes) = self { axes.len() } else { rank };
        (0..rank).rev().map(move |depth| match self {
            Self::Axes(axes) => axes[depth],
            Self::ChannelsLast if depth > 0 && depth + 1 == rank => 1,
            Self::ChannelsLast if depth > 0 => depth + 1,
            Self::RowMajor | Self::ChannelsLast => depth,
        })
    }
}
