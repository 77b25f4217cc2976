//! Reduced precision for matmuls and convolutions, like PyTorch's `set_float32_matmul_precision`.

use std::cell::Cell;
use std::fmt;
use std::str::FromStr;

use super::{isolated, with_setting};
use crate::error::{Error, Result};

thread_local! {
    static CURRENT: Cell<Precision> = const { Cell::new(Precision::F32) };
}

/// What the factors of `f32` matmuls and convolutions are rounded to. Sums, results and weights stay `f32`.
///
/// A device that does not [support](crate::Device::supports) a precision computes in `f32`.
///
/// ```
/// # use oculograd::{Device, Precision, Tensor};
/// let x = Tensor::ones(&[64, 64], Device::best())?;
/// assert_eq!(Precision::Bf16.scope(|| x.matmul(&x))?.max()?.item()?, 64.0);
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Precision {
    /// No rounding.
    #[default]
    F32,
    /// 11 significant bits, on tensor cores.
    Tf32,
    /// 8 significant bits, on tensor cores or AVX-512 BF16. Other processors get the same results, more slowly
    /// than in `f32`. Kernels that save more in other ways, such as Winograd's, stay in `f32`.
    Bf16,
}

impl Precision {
    /// Runs `work` at this precision. The backward pass of its ops runs at the same, wherever it is called.
    /// Like [`no_grad`](crate::no_grad), this belongs to the calling thread.
    pub fn scope<T>(self, work: impl FnOnce() -> T) -> T {
        isolated(|| with_setting(&CURRENT, self, work))
    }

    /// The precision of the innermost [`scope`](Self::scope) on this thread.
    pub fn current() -> Self {
        CURRENT.get()
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// Takes `f32`, `tf32` or `bf16`.
impl FromStr for Precision {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let named = [Self::F32, Self::Tf32, Self::Bf16]
            .into_iter()
            .find(|known| name.eq_ignore_ascii_case(&known.to_string()));
        named.ok_or_else(|| Error::invalid("precision", format_args!("`{name}` is not f32, tf32 or bf16")))
    }
}
