//! The safetensors format, one tensor at a time.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use safetensors::tensor::{Dtype, Metadata, TensorInfo};
use serde::Deserialize;

use super::checksum::fletcher;
use crate::device::{Array, DType, Order};
use crate::tensor::Tensor;

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

const DTYPES: [(DType, Dtype); 7] = [
    (DType::F64, Dtype::F64),
    (DType::F32, Dtype::F32),
    (DType::BF16, Dtype::BF16),
    (DType::F16, Dtype::F16),
    (DType::I64, Dtype::I64),
    (DType::U8, Dtype::U8),
    (DType::Bool, Dtype::BOOL),
];

/// The integers that tensors have no dtype for, which are read as `i64`.
const OTHER_INTEGERS: [Dtype; 6] = [Dtype::I8, Dtype::I16, Dtype::I32, Dtype::U16, Dtype::U32, Dtype::U64];

/// The field of an entry that has its [checksum](fletcher).
const CHECKSUM: &str = "oculograd.fletcher";

#[derive(Deserialize)]
struct Checksum {
    #[serde(rename = "oculograd.fletcher")]
    value: Option<String>,
}

// Elements are copied between memory and files without swapping bytes, and the format is little-endian.
const _: () = assert!(cfg!(target_endian = "little"));

/// An open file whose header has been checked against its length.
pub(super) struct WeightFile {
    file: File,
    pub metadata: BTreeMap<String, String>,
    pub entries: BTreeMap<String, Entry>,
}

pub(super) struct Entry {
    pub dtype: DType,
    pub shape: Vec<usize>,
    stored_dtype: Dtype,
    /// Other programs, and release 0.1.0, write none.
    checksum: Option<String>,
    /// The offset of its data in the file.
    start: u64,
}

impl Entry {
    /// Whether its bytes themselves can be a reason to refuse the file.
    pub fn can_be_refused(&self) -> bool {
        self.checksum.is_some() || self.stored_dtype == Dtype::U64
    }
}

impl WeightFile {
    pub fn open(path: &Path) -> Result<Self, Box<dyn Error>> {
        let mut file = File::open(path)?;
        let file_len = file.metadata()?.len();
        let mut header_len = [0; 8];
        if file_len >= 8 {
            file.read_exact(&mut header_len)?;
        }
        if header_len.starts_with(b"PK\x03\x04") {
            return Err(
                "this is a zip archive, as torch.save writes; save it with safetensors.torch.save_file"
                    .into(),
            );
        }
        let header_len = u64::from_le_bytes(header_len);
        if !(1..=MAX_HEADER_BYTES).contains(&header_len) || header_len > file_len - 8 {
            return Err("not a safetensors file, or cut short inside its header".into());
        }
        let mut header = vec![0; header_len as usize];
        file.read_exact(&mut header)?;
        let damaged = |error| format!("damaged header: {error}");
        let mut checksums: BTreeMap<String, Option<Checksum>> =
            serde_json::from_slice(&header).map_err(damaged)?;
        // Parsing also checks that the tensors follow one another and fit their shapes.
        let header: Metadata = serde_json::from_slice(&header).map_err(damaged)?;
        let data_len = file_len - 8 - header_len;
        let mut entries = BTreeMap::new();
        if data_len > header.data_len() as u64 {
            return Err(
                format!("{} bytes follow the last tensor", data_len - header.data_len() as u64).into()
            );
        }
        for key in header.offset_keys() {
            let TensorInfo { dtype, shape, data_offsets: (start, end) } =
                header.info(&key).expect("the key is the header's own");
            if *end as u64 > data_len {
                return Err(format!("cut short inside {key}").into());
            }
            let known = DTYPES.iter().find(|(_, stored)| stored == dtype).map(|&(own, _)| own);
            let known = known.or(OTHER_INTEGERS.contains(dtype).then_some(DType::I64));
            let entry = Entry {
                dtype: known.ok_or_else(|| format!("{key} has the unsupported dtype {dtype}"))?,
                shape: shape.clone(),
                stored_dtype: *dtype,
                checksum: checksums.remove(&key).flatten().and_then(|checksum| checksum.value),
                start: 8 + header_len + *start as u64,
            };
            entries.insert(key, entry);
        }
        let metadata =
            header.metadata().iter().flatten().map(|(key, value)| (key.clone(), value.clone())).collect();
        Ok(Self { file, metadata, entries })
    }

    /// Reads one of the entries into a tensor on the CPU.
    pub fn read(&self, key: &str) -> Result<Tensor, Box<dyn Error>> {
        let Entry { dtype, shape, stored_dtype, checksum, start } = &self.entries[key];
        let mut file = &self.file;
        let mut array =
            Array::empty(shape, Order::RowMajor, *dtype).map_err(|error| format!("{key}: {error}"))?;
        file.seek(SeekFrom::Start(*start))?;
        match stored_dtype {
            Dtype::I8 => read_widened::<i8>(&mut file, array.host_mut()),
            Dtype::I16 => read_widened::<i16>(&mut file, array.host_mut()),
            Dtype::I32 => read_widened::<i32>(&mut file, array.host_mut()),
            Dtype::U16 => read_widened::<u16>(&mut file, array.host_mut()),
            Dtype::U32 => read_widened::<u32>(&mut file, array.host_mut()),
            _ => array.fill_from(&mut file),
        }?;
        if *stored_dtype == Dtype::U64 && array.host::<i64>().iter().any(|&value| value < 0) {
            return Err(format!("{key} has a U64 value that i64 cannot hold").into());
        }
        if checksum.as_ref().is_some_and(|checksum| *checksum != fletcher(array.host())) {
            return Err(format!("{key} is damaged: its bytes do not match its checksum").into());
        }
        Ok(Tensor::constant(array))
    }
}

fn read_widened<T: bytemuck::Pod + Into<i64>>(file: &mut dyn Read, out: &mut [i64]) -> io::Result<()> {
    let mut buffer = [T::zeroed(); 8192];
    for out in out.chunks_mut(buffer.len()) {
        let narrow = &mut buffer[..out.len()];
        file.read_exact(bytemuck::cast_slice_mut(narrow))?;
        out.iter_mut().zip(narrow).for_each(|(slot, value)| *slot = (*value).into());
    }
    Ok(())
}

pub(super) fn write(
    file: &mut dyn Write,
    tensors: &BTreeMap<String, Tensor>,
    metadata: &BTreeMap<String, String>,
) -> io::Result<()> {
    // Widest first, which keeps every tensor aligned for readers that map the file.
    let mut tensors: Vec<_> = tensors.iter().collect();
    tensors.sort_by_key(|(_, tensor)| std::cmp::Reverse(tensor.dtype().size()));
    let mut entries = BTreeMap::new();
    let mut end = 0;
    for (key, tensor) in &tensors {
        let (_, dtype) =
            *DTYPES.iter().find(|(own, _)| *own == tensor.dtype()).expect("every dtype is listed");
        let bytes = tensor.numel() * tensor.dtype().size();
        let info = TensorInfo { dtype, shape: tensor.shape().into(), data_offsets: (end, end + bytes) };
        let mut entry = serde_json::to_value(info)?;
        entry[CHECKSUM] = fletcher(tensor.to_host().map_err(io::Error::other)?.host()).into();
        entries.insert(key.as_str(), entry);
        end += bytes;
    }
    if entries.insert("__metadata__", serde_json::to_value(metadata)?).is_some() {
        return Err(io::Error::other("the format reserves the key __metadata__"));
    }
    let mut header = serde_json::to_vec(&entries)?;
    header.resize(header.len().next_multiple_of(8), b' ');
    file.write_all(&(header.len() as u64).to_le_bytes())?;
    file.write_all(&header)?;
    for (_, tensor) in &tensors {
        let array = tensor.to_host().map_err(io::Error::other)?;
        file.write_all(array.host())?;
    }
    Ok(())
}
