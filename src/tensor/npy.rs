//! Tensors to and from NumPy's files.

use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::path::Path;

use super::Tensor;
use crate::atomic_file::write_atomically;
use crate::device::{Array, DType, Layout, Order};
use crate::error::{Error, Result};
use crate::npy_header::{self, ElementType, ScalarKind};

type Problem = Box<dyn std::error::Error>;

/// How many integers are read at a time to be widened.
const BLOCK_LEN: usize = 8192;

/// # NPY files
///
/// With the feature `npy`.
///
/// ```
/// # use oculograd::Tensor;
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("x.npy");
/// Tensor::from_slice(&[1f32, 2.0, 3.0, 4.0], &[2, 2])?.t()?.write_npy(&path)?;
/// assert_eq!(Tensor::read_npy(&path)?.to_vec::<f32>()?, [1.0, 3.0, 2.0, 4.0]);
/// # Ok::<(), oculograd::Error>(())
/// ```
impl Tensor {
    /// Reads an array of floats, integers or booleans, in C or Fortran order and either byte order, onto the CPU.
    /// Integers other than `u8` become `i64`. NumPy's default, `f64`, stays that: convert it to compute at speed.
    pub fn read_npy(path: impl AsRef<Path>) -> Result<Self> {
        read(path.as_ref()).map(Self::constant).map_err(|problem| Error::file(path, problem))
    }

    /// Writes the tensor, of any dtype but `bf16`, which NumPy lacks. A file that was there stays whole until the
    /// new one is.
    pub fn write_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        let type_string = match self.dtype() {
            DType::F64 => "<f8",
            DType::F32 => "<f4",
            DType::F16 => "<f2",
            DType::I64 => "<i8",
            DType::U8 => "|u1",
            DType::Bool => "|b1",
            DType::BF16 => {
                return Err(Error::invalid("write_npy", "NumPy has no bf16; convert with to_dtype first"));
            }
        };
        let array = self.to_host()?;
        write_atomically(path.as_ref(), &|file| {
            npy_header::write(file, type_string, array.shape())?;
            file.write_all(array.host())
        })
    }
}

fn read(path: &Path) -> Result<Array, Problem> {
    let mut file = BufReader::new(File::open(path)?);
    let header = npy_header::read(&mut file)?;
    let ElementType::Scalar(element) = header.element else {
        return Err("it holds records; expected numbers".into());
    };
    let dtype = match (element.kind, element.bytes) {
        (ScalarKind::Float, 8) => DType::F64,
        (ScalarKind::Float, 4) => DType::F32,
        (ScalarKind::Float, 2) => DType::F16,
        (ScalarKind::Bool, _) => DType::Bool,
        (ScalarKind::Unsigned, 1) => DType::U8,
        (ScalarKind::Signed | ScalarKind::Unsigned, _) => DType::I64,
        _ => {
            let found = element.type_string;
            return Err(format!("it has dtype {found}; expected floats, integers or booleans").into());
        }
    };
    let shape = header.shape.iter().map(|&len| len.try_into()).collect::<Result<Vec<usize>, _>>()?;
    Layout::check_shape("read_npy", &shape)?;

    // Nothing is allocated until the file is known to hold it.
    let needed = header.shape.iter().product::<u64>().saturating_mul(element.bytes as u64);
    let left = path.metadata()?.len().saturating_sub(file.stream_position()?);
    if left < needed {
        return Err(
            format!("it is cut short: shape {shape:?} needs {needed} bytes, and there are {left}").into()
        );
    }
    let order =
        if header.fortran_order { Order::Axes((0..shape.len()).rev().collect()) } else { Order::RowMajor };
    let mut array = Array::empty(&shape, order, dtype)?;
    let big_endian = element.big_endian;
    match (element.kind, element.bytes) {
        (ScalarKind::Signed, 1) => read_widened(&mut array, &mut file, big_endian, i8::from_le_bytes)?,
        (ScalarKind::Signed, 2) => read_widened(&mut array, &mut file, big_endian, i16::from_le_bytes)?,
        (ScalarKind::Signed, 4) => read_widened(&mut array, &mut file, big_endian, i32::from_le_bytes)?,
        (ScalarKind::Unsigned, 2) => read_widened(&mut array, &mut file, big_endian, u16::from_le_bytes)?,
        (ScalarKind::Unsigned, 4) => read_widened(&mut array, &mut file, big_endian, u32::from_le_bytes)?,
        (ScalarKind::Unsigned, 8) => read_widened(&mut array, &mut file, big_endian, u64::from_le_bytes)?,
        _ => {
            array.fill_from(&mut file)?;
            if big_endian {
                array.host_mut::<u8>().chunks_mut(dtype.size()).for_each(<[u8]>::reverse);
            }
        }
    }
    Ok(array)
}

/// Fills an array of `i64` from integers of `N` bytes.
fn read_widened<const N: usize, T: TryInto<i64>>(
    array: &mut Array,
    file: &mut dyn Read,
    big_endian: bool,
    from_le_bytes: impl Fn([u8; N]) -> T,
) -> Result<(), Problem> {
    let mut buffer = [[0; N]; BLOCK_LEN];
    for block in array.host_mut::<i64>().chunks_mut(BLOCK_LEN) {
        let stored = &mut buffer[..block.len()];
        file.read_exact(stored.as_flattened_mut())?;
        if big_endian {
            stored.iter_mut().for_each(|bytes| bytes.reverse());
        }
        for (value, &bytes) in block.iter_mut().zip(&*stored) {
            *value = from_le_bytes(bytes).try_into().map_err(|_| "it holds an integer beyond i64")?;
        }
    }
    Ok(())
}
