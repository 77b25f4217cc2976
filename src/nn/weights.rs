//! Named tensors, and the safetensors files that hold them.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use safetensors::tensor::{Dtype, Metadata, TensorInfo};

use super::Param;
use crate::atomic_file::write_atomically;
use crate::device::{Array, DType, Order};
use crate::error::{Error, Result};
use crate::tensor::Tensor;

/// The format's own limit.
const LARGEST_HEADER: u64 = 100_000_000;
const MOST_KEYS_NAMED: usize = 5;

const DTYPES: [(DType, Dtype); 7] = [
    (DType::F64, Dtype::F64),
    (DType::F32, Dtype::F32),
    (DType::BF16, Dtype::BF16),
    (DType::F16, Dtype::F16),
    (DType::I64, Dtype::I64),
    (DType::U8, Dtype::U8),
    (DType::Bool, Dtype::BOOL),
];

// Elements go between memory and files as they are, and the format is little-endian.
const _: () = assert!(cfg!(target_endian = "little"));

/// Tensors by key, with text metadata: PyTorch's `state_dict`, and the content of a safetensors file.
///
/// ```
/// use oculograd::Rng;
/// use oculograd::nn::{Linear, Module, Weights};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("model.safetensors");
/// let (trained, fresh) = (Linear::new(3, 2, &mut Rng::new(0))?, Linear::new(3, 2, &mut Rng::new(1))?);
/// trained.weights().write(&path)?;
/// fresh.load(&Weights::read(&path)?)?;
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Weights {
    /// The tensors.
    pub tensors: BTreeMap<String, Tensor>,
    /// Anything else that a reader should know.
    pub metadata: BTreeMap<String, String>,
    /// The file that errors name.
    source: Option<PathBuf>,
}

impl FromIterator<(String, Tensor)> for Weights {
    fn from_iter<I: IntoIterator<Item = (String, Tensor)>>(tensors: I) -> Self {
        Self { tensors: tensors.into_iter().collect(), ..Self::default() }
    }
}

impl Weights {
    /// Reads a safetensors file, straight into tensors on the CPU.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let read = read_file(path).map_err(|problem| Error::file(path, problem))?;
        Ok(Self { source: Some(path.into()), ..read })
    }

    /// Writes a safetensors file. The same content gives the same bytes, and a file that was there stays whole
    /// until the new one is.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        // Widest first, which keeps every tensor aligned for readers that map the file.
        let mut tensors: Vec<_> = self.tensors.iter().collect();
        tensors.sort_by_key(|(_, tensor)| std::cmp::Reverse(tensor.dtype().size()));
        write_atomically(path.as_ref(), &|file| {
            let (mut entries, mut end) = (BTreeMap::new(), 0);
            for (key, tensor) in &tensors {
                let (dtype, bytes) = (stored_dtype(tensor.dtype()), tensor.numel() * tensor.dtype().size());
                let info =
                    TensorInfo { dtype, shape: tensor.shape().into(), data_offsets: (end, end + bytes) };
                entries.insert(key.as_str(), serde_json::to_value(info)?);
                end += bytes;
            }
            if entries.insert("__metadata__", serde_json::to_value(&self.metadata)?).is_some() {
                return Err(io::Error::other("the format reserves the key __metadata__"));
            }
            let mut header = serde_json::to_vec(&entries)?;
            header.resize(header.len().next_multiple_of(8), b' ');
            file.write_all(&(header.len() as u64).to_le_bytes())?;
            file.write_all(&header)?;
            tensors.iter().try_for_each(|(_, tensor)| {
                file.write_all(tensor.to_host().map_err(io::Error::other)?.host())
            })
        })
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

    pub(super) fn load_into(&self, state: &[(String, Param)]) -> Result<()> {
        let expected: HashSet<&String> = state.iter().map(|(key, _)| key).collect();
        let missing = state.iter().map(|(key, _)| key).filter(|key| !self.tensors.contains_key(*key));
        let unexpected = self.tensors.keys().filter(|key| !expected.contains(key));
        let problems = [list("missing", missing.collect()), list("unexpected", unexpected.collect())];
        if problems.iter().any(Option::is_some) {
            return Err(self.refuse(problems.into_iter().flatten().collect::<Vec<_>>().join("; ")));
        }
        let mut values = Vec::new();
        for (key, param) in state {
            let (stored, own) = (&self.tensors[key], param.tensor());
            if stored.shape() != own.shape() || stored.dtype().is_float() != own.dtype().is_float() {
                let [stored, own] = [stored, &own].map(|x| format!("{} {:?}", x.dtype(), x.shape()));
                return Err(self.refuse(format!("{key} is {stored}, but the model has {own}")));
            }
            values.push(param.conform(stored)?);
        }
        state.iter().zip(values).for_each(|((_, param), value)| param.replace(value));
        Ok(())
    }
}

fn list(kind: &str, keys: Vec<&String>) -> Option<String> {
    let named: Vec<&str> = keys.iter().take(MOST_KEYS_NAMED).map(|key| key.as_str()).collect();
    let more = if keys.len() > named.len() {
        format!(" and {} more", keys.len() - named.len())
    } else {
        String::new()
    };
    (!keys.is_empty()).then(|| format!("{kind} keys: {}{more}", named.join(", ")))
}

fn stored_dtype(dtype: DType) -> Dtype {
    DTYPES.iter().find(|(own, _)| *own == dtype).expect("every dtype is listed").1
}

fn read_file(path: &Path) -> Result<Weights, Box<dyn std::error::Error>> {
    let mut file = File::open(path)?;
    let (file_len, mut header_len) = (file.metadata()?.len(), [0; 8]);
    if file_len >= 8 {
        file.read_exact(&mut header_len)?;
    }
    let header_len = u64::from_le_bytes(header_len);
    if !(1..=LARGEST_HEADER).contains(&header_len) || header_len > file_len - 8 {
        return Err("not a safetensors file, or cut short inside its header".into());
    }
    let mut header = vec![0; header_len as usize];
    file.read_exact(&mut header)?;
    // Parsing also checks that the tensors follow one another and fit their shapes.
    let header: Metadata =
        serde_json::from_slice(&header).map_err(|error| format!("damaged header: {error}"))?;
    let data_len = file_len - 8 - header_len;
    if data_len > header.data_len() as u64 {
        return Err(format!("{} bytes follow the last tensor", data_len - header.data_len() as u64).into());
    }

    let mut weights = Weights {
        metadata: header.metadata().iter().flatten().map(|(k, v)| (k.clone(), v.clone())).collect(),
        ..Weights::default()
    };
    for key in header.offset_keys() {
        let info = header.info(&key).expect("the key is the header's own");
        if info.data_offsets.1 as u64 > data_len {
            return Err(format!("cut short inside {key}").into());
        }
        let dtype = DTYPES.iter().find(|(_, stored)| *stored == info.dtype);
        let (dtype, _) = dtype.ok_or_else(|| format!("{key} has the unsupported dtype {}", info.dtype))?;
        let mut array =
            Array::empty(&info.shape, Order::RowMajor, *dtype).map_err(|error| format!("{key}: {error}"))?;
        file.read_exact(array.host_mut())?;
        if *dtype == DType::Bool {
            array.host_mut().iter_mut().for_each(|byte: &mut u8| *byte = u8::from(*byte != 0));
        }
        weights.tensors.insert(key, Tensor::constant(array));
    }
    Ok(weights)
}
