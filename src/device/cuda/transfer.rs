//! Copying arrays between main memory and a GPU.

use cudarc::driver::result;

use super::During;
use crate::device::{Array, lock};
use crate::error::Result;

/// Queues a copy of `bytes` into `to`, a new array of that size. `bytes` are not needed afterwards.
pub(crate) fn upload(to: &mut Array, bytes: &[u8]) -> Result<()> {
    let buffer = to.cuda_buffer();
    assert_eq!(buffer.bytes(), bytes.len());
    let gpu = buffer.gpu();
    let stream = gpu.eager_stream("copying a tensor to the GPU")?;
    // SAFETY: the buffer is new, and as long as `bytes`.
    unsafe { lock(&gpu.staging).upload(&gpu.allocator, stream, buffer.address(), bytes) }
}

/// Copies the elements of a dense array into `bytes`, once the kernels that write them have finished.
pub(crate) fn download(bytes: &mut [u8], from: &Array) -> Result<()> {
    let buffer = from.cuda_buffer();
    let start = from.layout().offset * from.dtype().size();
    let stream = buffer.gpu().eager_stream("reading a tensor from the GPU")?;
    if bytes.is_empty() {
        return Ok(());
    }
    assert!(start + bytes.len() <= buffer.bytes());
    // SAFETY: the source is inside the buffer, and we wait for the copy before `bytes` can be touched.
    unsafe { result::memcpy_dtoh_async(bytes, buffer.address() + start as u64, stream) }
        .during("copying from the GPU")?;
    buffer.gpu().synchronize()
}
