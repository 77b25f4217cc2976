//! Labels of eye images, in whatever form a labelling tool saves them.
//!
//! Every form becomes a [`Label`]: layers of pixels, each with the [`Value`] that the file gives it. Only the whole
//! set can tell which value is which class, so that is decided afterwards, by a [`Legend`].

mod annotations;
mod class_map;
mod legend;
mod mask;
mod shapes;
mod source;
mod value;

use std::ops::Range;

pub use class_map::ClassMap;
pub(super) use legend::Legend;
pub(super) use source::LabelSource;
use value::Value;

use crate::data::eyes::Size;

/// Neighbouring pixels of one row.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Span {
    y: usize,
    columns: Range<usize>,
}

/// The pixels of one value.
struct Layer {
    value: Value,
    /// Or what it is instead of an outline, such as `a box`. That is an error only if it is to be a class.
    spans: Result<Vec<Span>, String>,
}

/// The label of one image. Its layers may overlap.
pub(super) struct Label {
    pub size: Size,
    layers: Vec<Layer>,
}
