//! Keeping blocks of memory for reuse, within a bound. A training step asks for the same sizes every time.

use std::collections::{BTreeSet, VecDeque};

/// Sixteen sizes to each power of two, so that near sizes share blocks and little is wasted.
pub(super) fn size_class(bytes: usize) -> usize {
    bytes.next_multiple_of(1 << (bytes.max(1).ilog2().max(13) - 4))
}

/// Dropping a `Block` frees it.
pub(super) struct Pool<Block> {
    /// With their sizes, oldest first.
    idle: VecDeque<(usize, Block)>,
    kept: usize,
    in_use: usize,
    most_in_use: usize,
    /// What idle blocks may add to the most that the program has needed at once, given that.
    spare: fn(usize) -> usize,
    /// In a [settling](Self::settling) pool, every size that has been asked for.
    known_sizes: Option<BTreeSet<usize>>,
}

impl<Block> Pool<Block> {
    /// A pool that keeps to its bound, even if a step then allocates some of its blocks each time.
    pub(super) const fn bounded(spare: fn(usize) -> usize) -> Self {
        Self { idle: VecDeque::new(), kept: 0, in_use: 0, most_in_use: 0, spare, known_sizes: None }
    }

    /// A pool that applies its bound only when it meets a new size. So sizes that keep growing do not pile up,
    /// and any work that repeats frees nothing in its second round, and allocates nothing from its third on.
    #[cfg(any(feature = "cuda", test))]
    pub(super) fn settling(spare: fn(usize) -> usize) -> Self {
        Self { known_sizes: Some(BTreeSet::new()), ..Self::bounded(spare) }
    }

    /// An idle block of this size, or else a new one. Idle ones are freed to make room if `may_free` is set.
    pub(super) fn take<E>(
        &mut self,
        size: usize,
        may_free: bool,
        allocate: impl Fn() -> Result<Block, E>,
    ) -> Result<Block, E> {
        // The newest fit is the likeliest to be in a cache.
        let position = self.idle.iter().rposition(|(idle_size, _)| *idle_size == size);
        let block = match position.and_then(|position| self.idle.remove(position)) {
            Some((_, block)) => {
                self.kept -= size;
                block
            }
            None if may_free => {
                if self.known_sizes.as_mut().is_none_or(|known| known.insert(size)) {
                    let needed = self.in_use + size;
                    let allowed = self.most_in_use.max(needed);
                    self.trim(allowed - needed + (self.spare)(allowed));
                }
                allocate().or_else(|_| {
                    self.trim(0);
                    allocate()
                })?
            }
            None => allocate()?,
        };
        self.in_use += size;
        self.most_in_use = self.most_in_use.max(self.in_use);
        Ok(block)
    }

    pub(super) fn give_back(&mut self, size: usize, block: Block) {
        self.in_use -= size;
        self.kept += size;
        self.idle.push_back((size, block));
    }

    /// Frees the oldest idle blocks until no more than this many bytes are kept.
    pub(super) fn trim(&mut self, most_kept: usize) {
        while self.kept > most_kept
            && let Some((size, _)) = self.idle.pop_front()
        {
            self.kept -= size;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_returned_block_is_used_again() {
        let mut pool = Pool::bounded(|peak| peak / 2);
        let block = pool.take(100, true, || Ok::<_, ()>("first")).unwrap();
        pool.give_back(100, block);
        assert_eq!(pool.take(100, true, || Ok::<_, ()>("second")), Ok("first"));
    }

    #[test]
    fn ever_changing_sizes_do_not_pile_up() {
        for mut pool in [Pool::bounded(|peak| peak / 2), Pool::settling(|peak| peak / 2)] {
            for size in 1000..1200 {
                pool.take(size, true, || Ok::<_, ()>(())).unwrap();
                pool.give_back(size, ());
                assert!(pool.kept < 2000, "{} bytes kept at size {size}", pool.kept);
            }
        }
    }

    #[test]
    fn work_that_repeats_settles_however_many_sizes_it_has() {
        let mut pool = Pool::settling(|peak| peak / 2);
        let allocations = [(); 3].map(|()| {
            let count = std::cell::Cell::new(0);
            for size in 1000..1200 {
                let allocate = || Ok::<_, ()>(count.replace(count.get() + 1));
                let block = pool.take(size, true, allocate).unwrap();
                pool.give_back(size, block);
            }
            count.get()
        });
        assert_eq!(allocations, [200, 199, 0]);
    }
}
