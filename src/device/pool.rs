//! The block cache behind both devices' allocators. It pays because a training step asks for the same sizes
//! every time.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

/// The period of a pool's trimmer: a thread that runs while blocks are cached, and frees the idle ones.
const TICK: Duration = Duration::from_millis(200);
/// Memory is idle after this many ticks.
pub(super) const IDLE_TICKS: u64 = 6;

/// Starts a trimmer, which calls `tick` until that returns `false`.
pub(super) fn spawn_trimmer(mut tick: impl FnMut() -> bool + Send + 'static) {
    let trim = move || {
        std::thread::sleep(TICK);
        while tick() {
            std::thread::sleep(TICK);
        }
    };
    // Without the thread, the pool's limit still holds.
    let _ = std::thread::Builder::new().name("oculograd-trimmer".into()).stack_size(256 << 10).spawn(trim);
}

struct Cached<Block> {
    size: usize,
    /// The tick of its release.
    since: u64,
    block: Block,
}

/// Rounds a request up to one of sixteen sizes per power of two, and to a multiple of 512 bytes, so that similar
/// requests share blocks and little is wasted.
pub(super) fn size_class(bytes: usize) -> usize {
    let exponent = bytes.max(1).ilog2().max(13);
    bytes.next_multiple_of(1 << (exponent - 4))
}

/// Caches released blocks for reuse at the same size. Dropping a `Block` frees it.
///
/// The limit: the blocks in use and the cached ones together may exceed the peak use by `headroom(peak)` bytes.
pub(super) struct Pool<Block> {
    /// Oldest first.
    cached: VecDeque<Cached<Block>>,
    cached_bytes: usize,
    used_bytes: usize,
    peak_used_bytes: usize,
    headroom: fn(usize) -> usize,
    /// In a pool that [trims on new sizes](Self::trimming_on_new_sizes), the sizes that have missed the cache.
    known_sizes: Option<BTreeSet<usize>>,
    ticks: u64,
    has_trimmer: bool,
}

impl<Block> Pool<Block> {
    /// A pool that enforces its limit at every cache miss, even if each step then reallocates some of its blocks.
    pub(super) const fn trimming_on_every_miss(headroom: fn(usize) -> usize) -> Self {
        Self {
            cached: VecDeque::new(),
            cached_bytes: 0,
            used_bytes: 0,
            peak_used_bytes: 0,
            headroom,
            known_sizes: None,
            ticks: 0,
            has_trimmer: false,
        }
    }

    /// A pool that enforces its limit only at the first miss for each size. Ever-changing sizes still do not pile
    /// up, while a workload that repeats frees nothing in its second round and allocates nothing from its third on.
    #[cfg(any(feature = "cuda", test))]
    pub(super) fn trimming_on_new_sizes(headroom: fn(usize) -> usize) -> Self {
        Self { known_sizes: Some(BTreeSet::new()), ..Self::trimming_on_every_miss(headroom) }
    }

    /// A cached block of this size, or else a new one. With `may_free`, cached blocks are freed to keep to the
    /// limit, and all of them if `allocate` fails, before it is tried again.
    pub(super) fn acquire<E>(
        &mut self,
        size: usize,
        may_free: bool,
        allocate: impl Fn() -> Result<Block, E>,
    ) -> Result<Block, E> {
        // The most recently released block is the likeliest to be in the processor's cache.
        let position = self.cached.iter().rposition(|cached| cached.size == size);
        let block = match position.and_then(|position| self.cached.remove(position)) {
            Some(Cached { block, .. }) => {
                self.cached_bytes -= size;
                block
            }
            None if may_free => {
                if self.known_sizes.as_mut().is_none_or(|known| known.insert(size)) {
                    let needed = self.used_bytes + size;
                    let peak = self.peak_used_bytes.max(needed);
                    self.trim(peak - needed + (self.headroom)(peak));
                }
                allocate().or_else(|_| {
                    self.trim(0);
                    allocate()
                })?
            }
            None => allocate()?,
        };
        self.used_bytes += size;
        self.peak_used_bytes = self.peak_used_bytes.max(self.used_bytes);
        Ok(block)
    }

    pub(super) fn release(&mut self, size: usize, block: Block) {
        self.used_bytes -= size;
        self.cached_bytes += size;
        self.cached.push_back(Cached { size, since: self.ticks, block });
    }

    /// Whether the caller, who has released a block, is to [start a trimmer](spawn_trimmer).
    pub(super) fn needs_trimmer(&mut self) -> bool {
        !std::mem::replace(&mut self.has_trimmer, true)
    }

    /// Counts a tick, and tells whether the trimmer is to go on.
    pub(super) fn tick(&mut self) -> bool {
        self.ticks += 1;
        self.has_trimmer = !self.cached.is_empty();
        self.has_trimmer
    }

    /// Takes out the blocks that have become idle.
    pub(super) fn take_idle(&mut self) -> Vec<Block> {
        let count = self.cached.partition_point(|cached| self.ticks - cached.since >= IDLE_TICKS);
        let idle = self.cached.drain(..count).inspect(|cached| self.cached_bytes -= cached.size);
        idle.map(|cached| cached.block).collect()
    }

    /// Frees the oldest cached blocks until no more than `max_cached_bytes` are left.
    pub(super) fn trim(&mut self, max_cached_bytes: usize) {
        while self.cached_bytes > max_cached_bytes
            && let Some(Cached { size, .. }) = self.cached.pop_front()
        {
            self.cached_bytes -= size;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_returned_block_is_used_again() {
        let mut pool = Pool::trimming_on_every_miss(|peak| peak / 2);
        let block = pool.acquire(100, true, || Ok::<_, ()>("first")).unwrap();
        pool.release(100, block);
        assert_eq!(pool.acquire(100, true, || Ok::<_, ()>("second")), Ok("first"));
    }

    #[test]
    fn ever_changing_sizes_do_not_pile_up() {
        for mut pool in
            [Pool::trimming_on_every_miss(|peak| peak / 2), Pool::trimming_on_new_sizes(|peak| peak / 2)]
        {
            for size in 1000..1200 {
                pool.acquire(size, true, || Ok::<_, ()>(())).unwrap();
                pool.release(size, ());
                assert!(pool.cached_bytes < 2000, "{} bytes kept at size {size}", pool.cached_bytes);
            }
        }
    }

    #[test]
    fn work_that_repeats_settles_however_many_sizes_it_has() {
        let mut pool = Pool::trimming_on_new_sizes(|peak| peak / 2);
        let allocations = [(); 3].map(|()| {
            let count = std::cell::Cell::new(0);
            for size in 1000..1200 {
                let allocate = || Ok::<_, ()>(count.replace(count.get() + 1));
                let block = pool.acquire(size, true, allocate).unwrap();
                pool.release(size, block);
            }
            count.get()
        });
        assert_eq!(allocations, [200, 199, 0]);
    }
}
