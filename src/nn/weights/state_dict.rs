//! Tensors by key.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::file::{self, WeightFile};
use crate::atomic_file::write_atomically;
use crate::device::DType;
use crate::error::{Error, Result, ensure};
use crate::tensor::Tensor;

/// Tensors by key, with text metadata: PyTorch's `state_dict`, and the content of a safetensors file.
///
/// ```
/// use oculograd::{DType, Rng};
/// use oculograd::nn::{Linear, Module, Weights};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("model.safetensors");
/// let trained = Linear::new(3, 2, &mut Rng::new(0))?;
/// let fresh = Linear::new(3, 2, &mut Rng::new(1))?;
/// let mut weights = trained.weights().to_dtype(DType::BF16)?;
/// weights.metadata.insert("step".into(), "100".into());
/// weights.write(&path)?;
///
/// let weights = Weights::read(&path)?.strip_prefix("module.")?;
/// fresh.load(&weights)?;
/// assert_eq!(weights.metadata["step"], "100");
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Weights {
    /// The tensors.
    pub tensors: BTreeMap<String, Tensor>,
    /// Anything else that a reader should know.
    pub metadata: BTreeMap<String, String>,
    /// The file that these were read from, for error messages.
    source: Option<PathBuf>,
    /// A key that two tensors were collected under, so that one of them is lost.
    repeated_key: Option<String>,
}

impl FromIterator<(String, Tensor)> for Weights {
    fn from_iter<I: IntoIterator<Item = (String, Tensor)>>(tensors: I) -> Self {
        let mut weights = Self::default();
        for (key, tensor) in tensors {
            let lost =
                weights.tensors.get(&key).filter(|earlier| !earlier.array.shares_buffer(&tensor.array));
            if lost.is_some() {
                weights.repeated_key = Some(key.clone());
            }
            weights.tensors.insert(key, tensor);
        }
        weights
    }
}

impl Weights {
    /// Reads a safetensors file, straight into tensors on the CPU.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = WeightFile::open(path).map_err(|problem| Error::file(path, problem))?;
        let read =
            |key: &String| Ok((key.clone(), file.read(key).map_err(|problem| Error::file(path, problem))?));
        let tensors = file.entries.keys().map(read).collect::<Result<_>>()?;
        Ok(Self { tensors, metadata: file.metadata, source: Some(path.into()), repeated_key: None })
    }

    /// Reads the metadata of a safetensors file, and none of its tensors.
    pub fn read_metadata(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = WeightFile::open(path).map_err(|problem| Error::file(path, problem))?;
        Ok(Self {
            tensors: BTreeMap::new(),
            metadata: file.metadata,
            source: Some(path.into()),
            repeated_key: None,
        })
    }

    /// Writes a safetensors file. The same content gives the same bytes, and an existing file is replaced
    /// atomically.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        if let Some(key) = &self.repeated_key {
            return Err(Error::file(
                path.as_ref(),
                format_args!("not written, since two tensors have the key {key}"),
            ));
        }
        write_atomically(path.as_ref(), &|writer| file::write(writer, &self.tensors, &self.metadata))
    }

    /// Converts the floating-point tensors, as for a file of half the size.
    pub fn to_dtype(mut self, dtype: DType) -> Result<Self> {
        ensure!(dtype.is_float(), "to_dtype", "weights cannot be {dtype}");
        for tensor in self.tensors.values_mut().filter(|tensor| tensor.dtype().is_float()) {
            *tensor = tensor.to_dtype(dtype)?;
        }
        Ok(self)
    }

    /// Removes `prefix` from the keys that start with it, such as the `module.` of PyTorch's `DataParallel`.
    pub fn strip_prefix(mut self, prefix: &str) -> Result<Self> {
        for (key, tensor) in std::mem::take(&mut self.tensors) {
            let short = key.strip_prefix(prefix).unwrap_or(&key);
            if self.tensors.insert(short.into(), tensor).is_some() {
                return Err(self.refuse(format!("{short} is there both with and without `{prefix}`")));
            }
        }
        Ok(self)
    }

    /// An error about these weights, which names their file if they came from one.
    pub fn refuse(&self, problem: impl std::fmt::Display) -> Error {
        match &self.source {
            Some(path) => Error::file(path, problem),
            None => Error::invalid("load", problem),
        }
    }
}
