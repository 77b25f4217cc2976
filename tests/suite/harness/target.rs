//! Holding a device's fast kernels against the `f64` reference, one table row at a time.

use oculograd::{DType, Device, Error, Precision, Result, Tensor};

use super::views::broadcast;
use super::{Row, View, difference, largest};

/// Each list is dealt out in turn to the inputs and the upstream gradient.
const LAYOUTS: [&[View]; 8] = {
    use View::*;
    [
        &[Dense],
        &[Stepped, Flipped, Transposed],
        &[ChannelsLast],
        &[Transposed],
        &[Sliced],
        &[Flipped],
        &[Shifted],
        &[Dense, ChannelsLast, Sliced],
    ]
};

/// Fewer numbers than this can all be small by chance, so they say little about the size of their terms.
const FEWEST_TO_GIVE_A_SCALE: usize = 8;
/// A gradient can decay further in the reference than `f32` can follow.
const SMALLEST_SCALE: f64 = 1e-30;

/// What is under test.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub device: Device,
    pub dtype: DType,
    /// The error allowed, as a share of the largest magnitude in the same result or gradient.
    pub tolerance: f64,
    /// Whether to try every layout, broadcast operands and each gradient alone, or just two layouts.
    pub thorough: bool,
}

impl Target {
    /// The 16-bit types go through the `f32` kernels, and are allowed five roundings.
    pub fn new(device: Device, dtype: DType) -> Self {
        let tolerance = match dtype {
            DType::BF16 => 5.0 / 256.0,
            DType::F16 => 5.0 / 2048.0,
            _ => 1e-5,
        };
        Self { device, dtype, tolerance, thorough: dtype == DType::F32 }
    }

    /// Panics with a list of the rows that fail.
    pub fn check(self, rows: &[Row]) -> Result<()> {
        let failure = |row: &Row| self.check_row(row).err().map(|error| format!("{row}\n    {error}"));
        let failures: Vec<String> = rows.iter().filter_map(failure).collect();
        assert!(failures.is_empty(), "{self:?}:\n{}", failures.join("\n"));
        Ok(())
    }

    /// Compares the result and every gradient. The reference gets the inputs as the dtype has rounded them.
    pub fn check_row(self, row: &Row) -> Result<()> {
        let operands = self.operands(row)?;
        let all: Vec<usize> = (0..operands.len() - 1).collect();
        let expected = reference(row, &operands, &all)?;
        let trial = Trial { target: self, row, scales: expected.iter().map(scale).collect() };

        for views in &LAYOUTS[..if self.thorough { LAYOUTS.len() } else { 2 }] {
            let viewed = operands.iter().zip(views.iter().cycle()).map(|(x, view)| view.of(x));
            trial.compare(&format!("{views:?}"), &viewed.collect::<Result<Vec<_>>>()?, &all, &expected)?;
        }
        if !self.thorough {
            return Ok(());
        }
        for &alone in all.iter().filter(|_| all.len() > 1) {
            trial.compare("one gradient alone", &operands, &[alone], &expected)?;
        }
        for (axis, parity) in [(0, 0), (0, 1), (-1, 0), (-1, 1)] {
            let mut operands = operands.clone();
            for x in operands.iter_mut().skip(parity).step_by(2) {
                *x = broadcast(x, axis)?;
            }
            let how = format!("every second operand from {parity} broadcast along axis {axis}");
            trial.compare(&how, &operands, &all, &reference(row, &operands, &all)?)?;
        }
        Ok(())
    }

    /// The row's inputs, then an upstream gradient.
    pub fn operands(self, row: &Row) -> Result<Vec<Tensor>> {
        let mut operands = row.sample()?;
        operands.push(row.sample_upstream(&operands)?);
        operands.iter().map(|x| x.to_dtype(self.dtype)?.to_device(self.device)).collect()
    }
}

fn reference(row: &Row, operands: &[Tensor], wanted: &[usize]) -> Result<Vec<Tensor>> {
    let widen = |x: &Tensor| x.to_device(Device::Cpu)?.to_dtype(DType::F64)?.contiguous();
    let operands = operands.iter().map(widen).collect::<Result<Vec<_>>>()?;
    let (upstream, inputs) = operands.split_last().expect("there is an upstream gradient");
    row.run(inputs, upstream, wanted)
}

fn scale(x: &Tensor) -> f64 {
    largest(x).max(if x.numel() < FEWEST_TO_GIVE_A_SCALE { 1.0 } else { SMALLEST_SCALE })
}

struct Trial<'a> {
    target: Target,
    row: &'a Row,
    /// From the row's own inputs: with broadcast ones, a whole gradient may cancel to 0.
    scales: Vec<f64>,
}

impl Trial<'_> {
    fn compare(&self, how: &str, operands: &[Tensor], wanted: &[usize], expected: &[Tensor]) -> Result<()> {
        let (upstream, inputs) = operands.split_last().expect("there is an upstream gradient");
        // The pool hands these blocks out next, so an element that a kernel leaves unwritten is NaN.
        let litter = |x: &Tensor| Tensor::full(x.shape(), f64::NAN, x.options());
        drop(operands.iter().chain(operands).map(litter).collect::<Result<Vec<_>>>()?);

        let places = [0].into_iter().chain(wanted.iter().map(|input| input + 1));
        for (got, place) in self.row.run(inputs, upstream, wanted)?.iter().zip(places) {
            let (off, scale) =
                (difference(got, &expected[place]), scale(&expected[place]).max(self.scales[place]));
            if off > self.target.tolerance.max(self.row.stated_error) * scale
                || got.options() != upstream.options()
            {
                let what = place.checked_sub(1).map_or("result".into(), |input| format!("gradient {input}"));
                let problem = format!("{how}: {what}, {got:?}, is off by {off:.2e} at scale {scale:.2e}");
                return Err(Error::invalid("mismatch", problem));
            }
        }
        Ok(())
    }
}

/// Checks `f32` rows at a precision. A product of two rounded factors is allowed four roundings.
pub fn check_at(device: Device, precision: Precision, rows: &[Row]) -> Result<()> {
    let tolerance = match precision {
        Precision::F32 => 1e-5,
        Precision::Tf32 => 4.0 / 2048.0,
        Precision::Bf16 => 4.0 / 256.0,
    };
    precision.scope(|| Target { tolerance, thorough: false, ..Target::new(device, DType::F32) }.check(rows))
}
