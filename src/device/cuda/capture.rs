//! Recording a thread's launches as a graph, to replay them with one call.
//!
//! A graph holds addresses. So it holds every block that its kernels touch, and what they allocate comes from
//! an arena that stays out of the pool for as long as the graph lives.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use cudarc::driver::DriverError;
use cudarc::driver::result::{graph, stream};
use cudarc::driver::sys::{self, CUresult, CUstreamCaptureMode};

use super::assertions::{Assertion, Assertions};
use super::gpu::new_stream;
use super::memory::Block;
use super::{During, Gpu, Handle};
use crate::device::{Array, Draw, lock, random};
use crate::error::{Error, Result, ensure};

thread_local! {
    static CAPTURE: RefCell<Option<Capture>> = const { RefCell::new(None) };
}

struct Capture {
    gpu: &'static Gpu,
    stream: Handle<sys::CUstream>,
    /// A block is free when nothing else holds it.
    arena: Vec<Arc<Block>>,
    /// Every block in use, by address. Those of the arena are listed without being held.
    used: HashMap<u64, Option<Arc<Block>>>,
    /// The first draw of the generator, and where replays put theirs.
    first_draw: Draw,
    seed_address: u64,
    assertions: Assertions,
}

pub(crate) fn is_running() -> bool {
    CAPTURE
        .try_with(|capture| capture.try_borrow().map_or(true, |capture| capture.is_some()))
        .unwrap_or(false)
}

pub(super) fn stream(gpu: &Gpu) -> Result<Option<sys::CUstream>> {
    CAPTURE.with_borrow(|capture| {
        let own_gpu = capture.as_ref().is_none_or(|capture| std::ptr::eq(capture.gpu, gpu));
        ensure!(own_gpu, "capture", "a captured step must keep to one GPU");
        Ok(capture.as_ref().map(|capture| capture.stream.0))
    })
}

pub(super) fn allocate(size: usize, take: impl FnOnce() -> Result<Block>) -> Result<Arc<Block>> {
    let reused = CAPTURE.with_borrow(|capture| {
        capture
            .as_ref()?
            .arena
            .iter()
            .find(|block| block.size == size && Arc::strong_count(block) == 1)
            .cloned()
    });
    if let Some(block) = reused {
        return Ok(block);
    }
    let block = Arc::new(take()?);
    CAPTURE.with_borrow_mut(|capture| {
        if let Some(capture) = capture {
            capture.used.insert(block.address(), None);
            capture.arena.push(block.clone());
        }
    });
    Ok(block)
}

pub(super) fn retain(block: &Arc<Block>) {
    CAPTURE.with_borrow_mut(|capture| {
        if let Some(capture) = capture {
            capture.used.entry(block.address()).or_insert_with(|| Some(block.clone()));
        }
    });
}

/// While capturing: where the replay's first draw will be, a key to add to it, and how far on this draw is.
pub(super) fn relative_draw(draw: Draw) -> Result<Option<[u64; 3]>> {
    CAPTURE.with_borrow(|capture| {
        let Some(Capture { first_draw, seed_address, .. }) = capture else { return Ok(None) };
        let problem = "random tensors must come from the step's generator, or replays would repeat them";
        ensure!(draw.key == first_draw.key, "capture", "{problem}");
        Ok(Some([*seed_address, 0, draw.number.wrapping_sub(first_draw.number)]))
    })
}

/// Makes `assertion` one of the graph that is being captured, and gives the parameter for its kernel.
pub(super) fn add_assertion(assertion: Assertion) -> [u64; 2] {
    CAPTURE.with_borrow_mut(|capture| {
        capture.as_mut().expect("outside a capture the host does the checking").assertions.add(assertion)
    })
}

/// Launches that were recorded and can be replayed.
pub(crate) struct Graph {
    gpu: &'static Gpu,
    executable: Handle<sys::CUgraphExec>,
    arena: Vec<Arc<Block>>,
    _used: HashMap<u64, Option<Arc<Block>>>,
    assertions: Arc<Assertions>,
}

impl Graph {
    /// Records what `work` launches on the GPU of `seed`, without running it. Draws from `first_draw` on are
    /// recorded relative to the key and number that `seed` holds at a replay.
    pub(crate) fn capture<T>(
        seed: &Array,
        first_draw: Draw,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<(Self, T)> {
        let gpu = seed.cuda_buffer().gpu();
        gpu.live_stream("another capture")?;
        let capture = Capture {
            gpu,
            assertions: Assertions::new(gpu)?,
            stream: new_stream()?,
            arena: Vec::new(),
            used: HashMap::new(),
            first_draw,
            seed_address: seed.address()?,
        };
        let recording = Recording::start(capture)?;
        let (result, drew_on_host) = random::watch_host_draws(work);
        let graph = recording.finish();
        let result = result?;
        ensure!(
            !drew_on_host,
            "capture",
            "the step draws a random number on the host, which every replay would repeat; \
             draw a tensor on the GPU, or make the number an input"
        );
        Ok((graph?, result))
    }

    /// How many arrays that were made during the capture are still alive.
    pub(crate) fn live_arrays(&self) -> usize {
        self.arena.iter().filter(|block| Arc::strong_count(block) > 1).count()
    }

    pub(crate) fn launch(&self) -> Result<()> {
        let stream = self.gpu.live_stream("another captured step")?;
        self.assertions.take_failure()?;
        // SAFETY: the graph is alive, and holds all the memory that its kernels use.
        let queue = || unsafe { graph::launch(self.executable.0, stream) };
        self.gpu.with_room(queue).during("replaying a step")?;
        lock(&self.gpu.unread_assertions).add(&self.assertions);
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

/// The time during which this thread captures. It ends with this value, even in a panic.
struct Recording;

impl Recording {
    fn start(capture: Capture) -> Result<Self> {
        let stream = capture.stream.0;
        lock(&capture.gpu.memory).captures += 1;
        CAPTURE.set(Some(capture));
        let recording = Self;
        // Relaxed: other threads go on using the GPU, and the arena may grow if the warmed pool falls short.
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the stream is new.
        unsafe { stream::begin_capture(stream, mode) }.during("starting a capture")?;
        Ok(recording)
    }

    fn finish(&self) -> Result<Graph> {
        let ended = || Error::invalid("capture", "the capture has ended");
        let Capture { gpu, stream, arena, used, assertions, .. } = CAPTURE.take().ok_or_else(ended)?;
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
        lock(&gpu.memory).captures -= 1;
        if instantiated == Err(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)) {
            return Err(Error::out_of_memory(gpu.device(), arena.iter().map(|block| block.size).sum()));
        }
        bound.and(instantiated.during("capturing a step"))?;
        Ok(Graph {
            gpu,
            executable: Handle(executable),
            arena,
            _used: used,
            assertions: Arc::new(assertions),
        })
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        let _ = self.finish();
    }
}
