//! Stream capture: recording a thread's launches as a CUDA graph, to replay them with one call.
//!
//! A graph has addresses baked into it. So it keeps alive every block that its kernels touch, and what is
//! allocated during the capture comes from a private arena, which stays out of the cache as long as the graph
//! lives. The module comment of `nn::capture` explains how a training step is built on this.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use cudarc::driver::DriverError;
use cudarc::driver::result::{graph, stream};
use cudarc::driver::sys::{self, CUdeviceptr, CUresult, CUstreamCaptureMode};

use super::allocator::{Allocator, Block};
use super::assertions::{Assertion, GraphAssertions};
use super::context::{new_stream, set_capture_stream};
use super::gpu::Gpu;
use super::{During, Handle};
use crate::device::{PhiloxState, isolated, lock, random};
use crate::error::{Error, Result, ensure};

thread_local! {
    /// Set and cleared together with the thread's capturing stream, by [`CaptureGuard`].
    static CAPTURE: RefCell<Option<Capture>> = const { RefCell::new(None) };
}

/// A capture in progress.
struct Capture {
    gpu: &'static Gpu,
    stream: Handle<sys::CUstream>,
    /// The blocks that were allocated during the capture. One is free for reuse when only the arena refers to it.
    arena: Vec<Arc<Block>>,
    retained: RetainedBlocks,
    /// The state of the step's generator at the start of the capture.
    first_draw: PhiloxState,
    /// Where each replay stores the state of its own generator.
    seed_address: CUdeviceptr,
    assertions: GraphAssertions,
}

/// Every block that the graph uses, by address. Those of the arena map to `None`, since a second reference
/// would make them look occupied.
type RetainedBlocks = HashMap<CUdeviceptr, Option<Arc<Block>>>;

/// A block of `size` bytes. If this thread is capturing, it is a free block of the arena, or else joins the arena.
pub(super) fn allocate(allocator: &'static Allocator, size: usize) -> Result<Arc<Block>> {
    let fits = |block: &&Arc<Block>| block.size == size && Arc::strong_count(block) == 1;
    let reused = CAPTURE.with_borrow(|capture| capture.as_ref()?.arena.iter().find(fits).cloned());
    if let Some(block) = reused {
        return Ok(block);
    }
    let block = Arc::new(allocator.allocate(size)?);
    CAPTURE.with_borrow_mut(|capture| {
        if let Some(capture) = capture {
            capture.retained.insert(block.address(), None);
            capture.arena.push(block.clone());
        }
    });
    Ok(block)
}

/// If this thread is capturing, keeps `block` alive as long as the graph.
pub(super) fn retain(block: &Arc<Block>) {
    CAPTURE.with_borrow_mut(|capture| {
        if let Some(capture) = capture {
            capture.retained.entry(block.address()).or_insert_with(|| Some(block.clone()));
        }
    });
}

/// If this thread is capturing, the kernel parameter that makes `draw` relative to each replay's generator: the
/// address of that generator's state, and the offsets to add to its key and to its number.
pub(super) fn relative_draw(draw: PhiloxState) -> Result<Option<[u64; 3]>> {
    CAPTURE.with_borrow(|capture| {
        let Some(Capture { first_draw, seed_address, .. }) = capture else { return Ok(None) };
        let problem = "random tensors must come from the step's generator, or replays would repeat them";
        ensure!(draw.key == first_draw.key, "capture", "{problem}");
        Ok(Some([*seed_address, 0, draw.number.wrapping_sub(first_draw.number)]))
    })
}

/// Adds `assertion` to the graph that this thread is capturing, and returns the parameter for its kernel.
pub(super) fn add_assertion(assertion: Assertion) -> [u64; 2] {
    CAPTURE.with_borrow_mut(|capture| {
        capture.as_mut().expect("outside a capture the host does the checking").assertions.add(assertion)
    })
}

/// An executable CUDA graph, with the memory that it uses.
pub(crate) struct Graph {
    gpu: &'static Gpu,
    executable: Handle<sys::CUgraphExec>,
    arena: Vec<Arc<Block>>,
    _retained: RetainedBlocks,
    assertions: Arc<GraphAssertions>,
}

impl Graph {
    /// Records the kernels that `work` launches on `gpu`, without running them.
    ///
    /// Random kernels are recorded with their distance from `first_draw`. At a replay they add that to the key and
    /// number at `seed_address`, which the caller keeps alive as long as the graph.
    pub(crate) fn capture<T>(
        gpu: &'static Gpu,
        seed_address: CUdeviceptr,
        first_draw: PhiloxState,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<(Self, T)> {
        gpu.eager_stream("another capture")?;
        let capture = Capture {
            gpu,
            assertions: GraphAssertions::new(&gpu.allocator)?,
            stream: new_stream()?,
            arena: Vec::new(),
            retained: HashMap::new(),
            first_draw,
            seed_address,
        };
        let guard = CaptureGuard::begin(capture)?;
        let (result, drew_on_host) = random::detect_host_draws(|| isolated(work));
        let graph = guard.end();
        // If both failed, the error of `work` is the cause.
        let result = result?;
        ensure!(
            !drew_on_host,
            "capture",
            "the step draws a random number on the host, which every replay would repeat; \
             draw a tensor on the GPU, or make the number an input"
        );
        Ok((graph?, result))
    }

    /// How many of the arrays that were allocated during the capture are still alive.
    pub(crate) fn live_arrays(&self) -> usize {
        self.arena.iter().filter(|block| Arc::strong_count(block) > 1).count()
    }

    /// Queues a replay, unless an assertion of an earlier one is known to have failed.
    pub(crate) fn launch(&self) -> Result<()> {
        let stream = self.gpu.eager_stream("another captured step")?;
        self.assertions.take_failure()?;
        // SAFETY: the graph is alive, and holds all the memory that its kernels use.
        let enqueue = || unsafe { graph::launch(self.executable.0, stream) };
        self.gpu.allocator.retry_on_oom(enqueue).during("replaying a step")?;
        lock(&self.gpu.pending_assertions).add(&self.assertions);
        Ok(())
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if self.gpu.bind().is_ok() {
            // SAFETY: the handle is this graph's own; the driver lets a replay that is under way finish.
            let _ = unsafe { graph::exec_destroy(self.executable.0) };
        }
    }
}

/// Ends this thread's capture when dropped, so that an error or a panic does not leave the thread capturing.
struct CaptureGuard;

impl CaptureGuard {
    fn begin(capture: Capture) -> Result<Self> {
        let stream = capture.stream.0;
        capture.gpu.allocator.begin_capture();
        set_capture_stream(Some((capture.gpu.device(), stream)));
        CAPTURE.set(Some(capture));
        let guard = Self;
        // The relaxed mode lets other threads go on using the GPU, and lets the arena grow if the cache falls short.
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the stream is new.
        unsafe { stream::begin_capture(stream, mode) }.during("starting a capture")?;
        Ok(guard)
    }

    /// Ends the capture, and instantiates its graph.
    fn end(&self) -> Result<Graph> {
        let ended = || Error::invalid("capture", "the capture has ended");
        let Capture { gpu, stream, arena, retained, assertions, .. } = CAPTURE.take().ok_or_else(ended)?;
        set_capture_stream(None);
        let bound = gpu.bind();
        let mut executable = std::ptr::null_mut();
        // SAFETY: the stream is this capture's own, and the recorded graph is not used after it is destroyed.
        let instantiated = unsafe {
            let recorded = stream::end_capture(stream.0);
            let _ = stream::destroy(stream.0);
            recorded.and_then(|recorded| {
                let outcome = sys::cuGraphInstantiateWithFlags(&mut executable, recorded, 0).result();
                graph::destroy(recorded).and(outcome)
            })
        };
        gpu.allocator.end_capture();
        if instantiated == Err(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)) {
            return Err(Error::out_of_memory(gpu.device(), arena.iter().map(|block| block.size).sum()));
        }
        bound.and(instantiated.during("capturing a step"))?;
        Ok(Graph {
            gpu,
            executable: Handle(executable),
            arena,
            _retained: retained,
            assertions: Arc::new(assertions),
        })
    }
}

impl Drop for CaptureGuard {
    fn drop(&mut self) {
        let _ = self.end();
    }
}
