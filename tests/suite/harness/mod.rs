//! What the cases are written with.

mod compare;
mod row;
mod target;
mod views;

pub use compare::{assert_close, assert_refused, bits, difference, largest, values};
pub use row::{Input, Row, joined, normal, row, uniform};
pub use target::{Target, check_at};
pub use views::View;

use oculograd::{DType, Device, Result, Rng, Tensor};

/// An `f32` tensor with these values.
pub fn tensor(device: Device, values: &[f32], shape: &[usize]) -> Result<Tensor> {
    Tensor::from_slice(values, shape)?.to_device(device)
}

/// Random `i64` places below `len`, on the device of `x`. The same arguments give the same ones.
pub fn places(shape: &[usize], len: usize, x: &Tensor) -> Result<Tensor> {
    Tensor::rand(shape, DType::F64, &mut Rng::new(7))?
        .mul(len as f64)?
        .to_dtype(DType::I64)?
        .to_device(x.device())
}

/// The dtypes that `device` has.
pub fn dtypes(device: Device) -> impl Iterator<Item = DType> {
    use DType::*;
    [F64, F32, BF16, F16, I64, U8, Bool]
        .into_iter()
        .filter(move |&dtype| dtype != F64 || device == Device::Cpu)
}

/// The floating-point dtypes that `device` has.
pub fn float_dtypes(device: Device) -> impl Iterator<Item = DType> {
    dtypes(device).filter(|dtype| dtype.is_float())
}

/// The gradient of the sum of `result` for one variable.
pub fn gradient(result: &Tensor, variable: &Tensor) -> Result<Tensor> {
    Ok(result.sum()?.backward()?.get(variable).expect("the result depends on the variable").clone())
}
