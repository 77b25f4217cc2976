//! Printing tensors: aligned columns, with the middle of large ones left out.

use std::fmt;

use super::Tensor;
use crate::device::{DType, Device};
use crate::error::Result;

const MOST_SHOWN_IN_FULL: usize = 1000;
/// What is shown at each end of a long axis.
const EDGE: usize = 3;

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tensor({:?}, {}, {}", self.shape(), self.dtype(), self.device())?;
        f.write_str(if self.requires_grad() { ", requires_grad)" } else { ")" })
    }
}

/// The values, then a line with the shape, dtype and device. A precision, as in `{:.2}`, sets the decimals.
impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.numel() == 0 {
            return write!(f, "[]\n{self:?}");
        }
        let shortened: Vec<bool> =
            self.shape().iter().map(|&len| self.numel() > MOST_SHOWN_IN_FULL && len > 2 * EDGE).collect();
        match edges(self.detach(), &shortened).and_then(|shown| Ok((cells(&shown, f.precision())?, shown))) {
            Ok((cells, shown)) => {
                let width = cells.iter().map(String::len).max().unwrap_or(0);
                write_nested(f, &cells, shown.shape(), &shortened, width)?;
            }
            Err(error) => write!(f, "<{error}>")?,
        }
        write!(f, "\n{self:?}")
    }
}

fn edges(x: Tensor, shortened: &[bool]) -> Result<Tensor> {
    // Both ends of each axis as views first, so that only what is shown gets copied.
    let Some(axis) = shortened.iter().position(|&shortened| shortened) else { return Ok(x) };
    let mut rest = shortened.to_vec();
    rest[axis] = false;
    let end = |start| edges(x.narrow(axis as isize, start, EDGE)?, &rest);
    Tensor::cat(&[&end(0)?, &end(x.shape()[axis] - EDGE)?], axis as isize)
}

fn cells(x: &Tensor, precision: Option<usize>) -> Result<Vec<String>> {
    let x = x.to_device(Device::Cpu)?;
    Ok(match x.dtype() {
        DType::Bool => x.to_vec::<bool>()?.iter().map(bool::to_string).collect(),
        DType::I64 | DType::U8 => {
            x.to_dtype(DType::I64)?.to_vec::<i64>()?.iter().map(i64::to_string).collect()
        }
        _ => {
            let values = x.to_dtype(DType::F64)?.to_vec::<f64>()?;
            let largest = values
                .iter()
                .filter(|value| value.is_finite())
                .fold(0.0, |most, value| value.abs().max(most));
            let plain = largest == 0.0 || (1e-2..1e6).contains(&largest);
            let decimals = precision.unwrap_or(4);
            let cell =
                |value| if plain { format!("{value:.decimals$}") } else { format!("{value:.decimals$e}") };
            values.iter().map(cell).collect()
        }
    })
}

/// `shape` is that of `cells`, and is the end of the shape that `shortened` describes.
fn write_nested(
    f: &mut fmt::Formatter<'_>,
    cells: &[String],
    shape: &[usize],
    shortened: &[bool],
    width: usize,
) -> fmt::Result {
    let Some((&len, inner)) = shape.split_first() else { return write!(f, "{:>width$}", cells[0]) };
    let axis = shortened.len() - shape.len();
    let separator = if inner.is_empty() {
        ", ".into()
    } else {
        format!(",{}{}", "\n".repeat(inner.len()), " ".repeat(axis + 1))
    };
    f.write_str("[")?;
    for (index, part) in cells.chunks(cells.len() / len).enumerate() {
        if index > 0 {
            f.write_str(&separator)?;
        }
        if index == EDGE && shortened[axis] {
            write!(f, "...{separator}")?;
        }
        write_nested(f, part, inner, shortened, width)?;
    }
    f.write_str("]")
}
