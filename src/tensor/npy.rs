//! Tensors to and from NumPy's files.

use std::fs::File;
use std::io::{self, BufReader, Seek, Write};
use std::path::Path;

use half::f16;
use npyz::{Endianness, NpyFile, TypeChar, WriteOptions, WriterBuilder};

use super::Tensor;
use crate::atomic_file::write_atomically;
use crate::device::{Array, DType, Layout, Order};
use crate::error::{Error, Result, ensure};
use crate::npy_header;

type Problem = Box<dyn std::error::Error>;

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
        ensure!(self.dtype() != DType::BF16, "write_npy", "NumPy has no bf16; convert with to_dtype first");
        let x = self.to_host()?;
        write_atomically(path.as_ref(), &|file| match x.dtype() {
            DType::F64 => write::<f64>(file, &x),
            DType::F32 => write::<f32>(file, &x),
            DType::F16 | DType::BF16 => write::<f16>(file, &x),
            DType::I64 => write::<i64>(file, &x),
            DType::U8 => write::<u8>(file, &x),
            DType::Bool => write::<bool>(file, &x),
        })
    }
}

fn write<T: npyz::AutoSerialize + crate::Element>(file: &mut dyn Write, x: &Array) -> io::Result<()> {
    let shape = Vec::from_iter(x.shape().iter().map(|&len| len as u64));
    let mut writer = WriteOptions::new().default_dtype().shape(&shape).writer(file).begin_nd()?;
    writer.extend(bytemuck::checked::cast_slice::<u8, T>(x.host()).iter().copied())?;
    writer.finish()
}

fn read(path: &Path) -> Result<Array, Problem> {
    let mut file = BufReader::new(File::open(path)?);
    let header = npy_header::read(&mut file)?;
    let npyz::DType::Plain(element) = header.dtype() else {
        return Err("it holds records; expected numbers".into());
    };
    let (kind, size) = (element.type_char(), element.size_field());
    let dtype = match (kind, size) {
        (TypeChar::Float, 8) => DType::F64,
        (TypeChar::Float, 4) => DType::F32,
        (TypeChar::Float, 2) => DType::F16,
        (TypeChar::Bool, 1) => DType::Bool,
        (TypeChar::Uint, 1) => DType::U8,
        (TypeChar::Int | TypeChar::Uint, 1 | 2 | 4 | 8) => DType::I64,
        _ => return Err(format!("it has dtype {element}; expected floats, integers or booleans").into()),
    };
    let shape = header.shape().iter().map(|&len| len.try_into()).collect::<Result<Vec<usize>, _>>()?;
    Layout::check_shape("read_npy", &shape)?;
    let (needed, left) =
        (shape.iter().product::<usize>() as u64 * size, path.metadata()?.len() - file.stream_position()?);
    if left < needed {
        return Err(
            format!("it is cut short: shape {shape:?} needs {needed} bytes, and there are {left}").into()
        );
    }
    let is_fortran = header.order() == npyz::Order::Fortran;
    let order = if is_fortran { Order::Axes((0..shape.len()).rev().collect()) } else { Order::RowMajor };
    let mut array = Array::empty(&shape, order, dtype)?;
    match (kind, size) {
        (TypeChar::Int, 1) => widen::<i8>(&mut array, NpyFile::with_header(header, file)),
        (TypeChar::Int, 2) => widen::<i16>(&mut array, NpyFile::with_header(header, file)),
        (TypeChar::Int, 4) => widen::<i32>(&mut array, NpyFile::with_header(header, file)),
        (TypeChar::Uint, 2) => widen::<u16>(&mut array, NpyFile::with_header(header, file)),
        (TypeChar::Uint, 4) => widen::<u32>(&mut array, NpyFile::with_header(header, file)),
        (TypeChar::Uint, 8) => widen::<u64>(&mut array, NpyFile::with_header(header, file)),
        _ => {
            array.fill_from(&mut file)?;
            if element.endianness() == Endianness::Big {
                array.host_mut::<u8>().chunks_mut(dtype.size()).for_each(<[u8]>::reverse);
            }
            Ok(())
        }
    }?;
    Ok(array)
}

fn widen<T: npyz::Deserialize + TryInto<i64>>(
    array: &mut Array,
    file: NpyFile<BufReader<File>>,
) -> Result<(), Problem> {
    for (slot, value) in array.host_mut::<i64>().iter_mut().zip(file.data::<T>()?) {
        *slot = value?.try_into().map_err(|_| "it holds an integer beyond i64")?;
    }
    Ok(())
}
