//! What kernels work on: a typed, strided view of a shared buffer. It knows nothing of gradients.

use std::io::{self, Read};
use std::sync::Arc;

use bytemuck::Pod;

#[cfg(feature = "cuda")]
use super::cuda::{CudaBuffer, Gpu};
use super::{DType, Device, HostBuffer, Layout, Order, TensorOptions};
use crate::error::Result;

/// Memory on some device.
enum Buffer {
    Host(HostBuffer),
    #[cfg(feature = "cuda")]
    Cuda(CudaBuffer),
}

/// A buffer is written only while one array holds it, so a clone never sees a change.
///
/// It is one pointer, because a layout is large and every op moves its result several times on the way out.
#[derive(Clone)]
pub(crate) struct Array(Arc<View>);

struct View {
    buffer: Arc<Buffer>,
    layout: Layout,
    dtype: DType,
}

impl Array {
    /// A dense array with unspecified contents, to be overwritten.
    pub(crate) fn empty(shape: &[usize], order: Order, options: impl Into<TensorOptions>) -> Result<Self> {
        let TensorOptions { dtype, device } = options.into();
        let layout = Layout::dense(shape, order)?;
        let bytes = layout.numel() * dtype.size();
        let buffer = match device {
            Device::Cpu => Buffer::Host(HostBuffer::new(bytes)?),
            #[cfg(feature = "cuda")]
            Device::Cuda(_) if dtype == DType::F64 => {
                return Err(crate::Error::invalid(
                    "allocate",
                    format_args!("{device} has no f64; only the CPU has"),
                ));
            }
            #[cfg(feature = "cuda")]
            Device::Cuda(number) => Buffer::Cuda(CudaBuffer::new(Gpu::open(number)?, bytes)?),
        };
        Ok(Self(Arc::new(View { buffer: Arc::new(buffer), layout, dtype })))
    }

    /// A row-major array in main memory. `bytes` are its elements in the machine's byte order.
    pub(crate) fn from_bytes(bytes: &[u8], shape: &[usize], dtype: DType) -> Result<Self> {
        let mut array = Self::empty(shape, Order::RowMajor, dtype)?;
        array.host_mut().copy_from_slice(bytes);
        Ok(array)
    }

    /// Reads the elements of a new array in main memory. Any byte but 0 is a true `bool`.
    pub(crate) fn fill_from(&mut self, reader: &mut dyn Read) -> io::Result<()> {
        reader.read_exact(self.host_mut())?;
        if self.0.dtype == DType::Bool {
            self.host_mut().iter_mut().for_each(|byte: &mut u8| *byte = u8::from(*byte != 0));
        }
        Ok(())
    }

    /// Another view of the same buffer.
    #[inline]
    pub(crate) fn view(&self, layout: Layout) -> Self {
        Self(Arc::new(View { buffer: self.0.buffer.clone(), layout, dtype: self.0.dtype }))
    }

    pub(crate) fn shares_buffer(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0.buffer, &other.0.buffer)
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.0.layout
    }

    pub(crate) fn shape(&self) -> &[usize] {
        &self.0.layout.shape
    }

    /// The shape of an array whose rank is known.
    pub(crate) fn dims<const N: usize>(&self) -> [usize; N] {
        self.shape().try_into().expect("the op has checked the rank")
    }

    pub(crate) fn numel(&self) -> usize {
        self.0.layout.numel()
    }

    /// The size of its elements, in which an axis that is broadcast counts once.
    pub(crate) fn distinct_bytes(&self) -> usize {
        let axes = self.shape().iter().zip(self.0.layout.strides.iter());
        let elements: usize =
            axes.map(|(&len, &stride)| if stride == 0 { len.min(1) } else { len }).product();
        elements * self.0.dtype.size()
    }

    pub(crate) fn dtype(&self) -> DType {
        self.0.dtype
    }

    pub(crate) fn device(&self) -> Device {
        match *self.0.buffer {
            Buffer::Host(_) => Device::Cpu,
            #[cfg(feature = "cuda")]
            Buffer::Cuda(ref buffer) => buffer.gpu().device(),
        }
    }

    pub(crate) fn options(&self) -> TensorOptions {
        (self.0.dtype, self.device()).into()
    }

    /// Whether it is on a GPU and this thread is capturing a graph, so that the host cannot read the elements.
    #[cfg(feature = "cuda")]
    pub(crate) fn is_being_captured(&self) -> bool {
        matches!(*self.0.buffer, Buffer::Cuda(_)) && super::cuda::is_capturing()
    }

    /// Whether it can be updated in place: it is dense in `order` from the buffer's start, and no other array
    /// shares the buffer.
    pub(crate) fn is_writable(&mut self, order: Order) -> bool {
        self.0.layout.offset == 0 && self.0.layout.is_dense(order) && self.unshared_buffer().is_some()
    }

    /// The buffer, unless a clone or another view holds it too.
    fn unshared_buffer(&mut self) -> Option<&mut Buffer> {
        Arc::get_mut(&mut Arc::get_mut(&mut self.0)?.buffer)
    }

    /// The whole buffer of an array in main memory, which the layout indexes.
    pub(crate) fn host_buffer<T: Pod>(&self) -> &[T] {
        match &*self.0.buffer {
            Buffer::Host(buffer) => buffer.as_slice(),
            #[cfg(feature = "cuda")]
            Buffer::Cuda(_) => unreachable!("a CPU kernel was given an array on a GPU"),
        }
    }

    /// The buffer of an array on a GPU.
    #[cfg(feature = "cuda")]
    pub(crate) fn cuda_buffer(&self) -> &CudaBuffer {
        match &*self.0.buffer {
            Buffer::Cuda(buffer) => buffer,
            Buffer::Host(_) => unreachable!("a CUDA kernel was given an array in main memory"),
        }
    }

    /// The elements of a dense array in main memory, in memory order.
    pub(crate) fn host<T: Pod>(&self) -> &[T] {
        let size = self.0.dtype.size();
        bytemuck::cast_slice(&self.host_buffer::<u8>()[self.0.layout.offset * size..][..self.numel() * size])
    }

    /// Like [`Self::host`], for an array that is new or [writable](Self::is_writable).
    pub(crate) fn host_mut<T: Pod>(&mut self) -> &mut [T] {
        let bytes = self.numel() * self.0.dtype.size();
        match self.unshared_buffer().expect("only an unshared array is written") {
            Buffer::Host(buffer) => bytemuck::cast_slice_mut(&mut buffer.as_mut_slice::<u8>()[..bytes]),
            #[cfg(feature = "cuda")]
            Buffer::Cuda(_) => unreachable!("a CPU kernel was given an array on a GPU"),
        }
    }
}
