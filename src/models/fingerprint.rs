//! Checksums of data and weights, by which a resumed run checks that it has the inputs that it began with.

use crc32fast::Hasher;

use crate::nn::Weights;
use crate::{DType, Result};

/// The number of `items`, and a checksum of the bytes that `hash` writes for each.
pub(super) fn fingerprint<T>(items: &[T], noun: &str, hash: impl Fn(&T, &mut Hasher)) -> String {
    let mut checksum = Hasher::new();
    items.iter().for_each(|item| hash(item, &mut checksum));
    format!("{} {noun} with checksum {:08x}", items.len(), checksum.finalize())
}

/// The fingerprint of the weights that a run starts from.
pub(super) fn weights_fingerprint(weights: &Weights) -> Result<String> {
    let values = weights.tensors.values().map(|tensor| tensor.to_dtype(DType::F32)?.to_vec::<f32>());
    let values = values.collect::<Result<Vec<_>>>()?;
    Ok(fingerprint(&values, "tensors", |tensor, checksum| checksum.update(bytemuck::cast_slice(tensor))))
}
