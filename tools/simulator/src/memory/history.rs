//! Decides whether an earlier access is ordered before the present one, whatever order they ran in here.

use std::ops::Range;

use crate::machine::{Mask, WARP_SIZE};

/// An access: from the low bits up, the thread, the flags below, and the time. Zero is no access at all.
pub type Stamp = u64;

const THREAD: Stamp = (1 << 10) - 1;
/// The stamp also stands for accesses by other lanes of the warp.
const MANY_LANES: Stamp = 1 << 10;
/// The stamp also stands for accesses by other warps.
const MANY_WARPS: Stamp = 1 << 11;
const ATOMIC: Stamp = 1 << 12;
const TICK: Stamp = 1 << 13;

/// A write from before any launch.
pub const HOST: Stamp = 1;
/// A write by `cp.async` that has not been waited for. It lies in the future of everything.
pub const IN_FLIGHT: Stamp = !(TICK - 1) | MANY_WARPS;

/// The times at which things synchronised. Blocks run one after another, so a time tells the block.
#[derive(Default)]
pub struct History {
    now: Stamp,
    launch: Stamp,
    block: Stamp,
    barrier: Stamp,
    fence: Stamp,
    /// Since the last barrier: the warp, its lanes that synchronised, and when they last did.
    warp_syncs: Vec<(usize, Mask, Stamp)>,
    /// The stretches of this launch that a fence and then an atomic have made visible.
    published: Vec<Range<Stamp>>,
    /// Whether this block has done an atomic, and so may rely on what is published.
    acquired: bool,
}

impl History {
    fn tick(&mut self) -> Stamp {
        self.now += TICK;
        self.now
    }

    pub fn start_launch(&mut self) {
        self.launch = self.tick();
        self.published.clear();
    }

    pub fn start_block(&mut self) {
        self.pass_barrier();
        (self.block, self.acquired) = (self.now, false);
    }

    pub fn pass_barrier(&mut self) {
        self.barrier = self.tick();
        self.warp_syncs.clear();
    }

    pub fn sync_warp(&mut self, warp: usize, lanes: Mask) {
        let now = self.tick();
        self.warp_syncs.retain(|&(other, earlier, _)| other != warp || earlier & !lanes != 0);
        self.warp_syncs.push((warp, lanes, now));
    }

    pub fn fence(&mut self) {
        self.fence = self.tick();
    }

    pub fn signal(&mut self) {
        let fenced = self.block..self.fence;
        if !fenced.is_empty() && self.published.last() != Some(&fenced) {
            self.published.push(fenced);
        }
        self.acquired = true;
    }

    #[inline]
    pub fn global(&self, thread: usize) -> Accessor<'_> {
        Accessor { history: self, stamp: self.now | thread as Stamp, settled: self.launch, born: HOST }
    }

    /// Shared memory is born anew with each block.
    #[inline]
    pub fn shared(&self, thread: usize) -> Accessor<'_> {
        Accessor { settled: self.block, born: self.block, ..self.global(thread) }
    }
}

/// A thread that is accessing memory now.
#[derive(Clone, Copy)]
pub struct Accessor<'a> {
    history: &'a History,
    pub stamp: Stamp,
    /// Accesses before this time cannot race with this one.
    settled: Stamp,
    /// Writes before this time do not count.
    pub born: Stamp,
}

impl Accessor<'_> {
    pub fn atomic(self) -> Self {
        Self { stamp: self.stamp | ATOMIC, ..self }
    }

    /// The thread `lane` places after this one.
    #[inline]
    pub fn lane(self, lane: usize) -> Self {
        Self { stamp: self.stamp + lane as Stamp, ..self }
    }

    /// Whether several warps have read a cell since the last barrier. Then its write is valid for all of
    /// them, and any new write is a race already. A tiled kernel's reads mostly end here.
    #[inline]
    pub fn adds_nothing_to(&self, reads: Stamp) -> bool {
        reads & (MANY_WARPS | ATOMIC) == MANY_WARPS && reads >= self.history.barrier
    }

    #[inline]
    pub fn follows(&self, earlier: Stamp) -> bool {
        self.is_past(earlier) || earlier == self.stamp || self.follows_recent(earlier)
    }

    #[inline]
    fn is_past(&self, earlier: Stamp) -> bool {
        earlier < self.settled || (self.history.block..self.history.barrier).contains(&earlier)
    }

    fn follows_recent(&self, earlier: Stamp) -> bool {
        let history = self.history;
        if earlier & self.stamp & ATOMIC != 0 {
            return true;
        }
        if earlier < history.block {
            let covers = |stretch: &Range<Stamp>| earlier & ATOMIC != 0 || stretch.contains(&earlier);
            return history.acquired && history.published.iter().any(covers);
        }
        let (own, other) = ((self.stamp & THREAD) as usize, (earlier & THREAD) as usize);
        if earlier & MANY_WARPS != 0 || own / WARP_SIZE != other / WARP_SIZE {
            return false;
        }
        let both = 1 << (own % WARP_SIZE) | 1 << (other % WARP_SIZE);
        let joins = |&(warp, lanes, time): &(usize, Mask, Stamp)| {
            warp == own / WARP_SIZE && lanes & both == both && time > earlier
        };
        own == other && earlier & MANY_LANES == 0 || history.warp_syncs.iter().any(joins)
    }

    /// One stamp that stands for both this access and an earlier one. It is atomic only if both are.
    #[inline]
    pub fn merge(&self, earlier: Stamp) -> Stamp {
        if self.is_past(earlier) {
            return self.stamp;
        }
        let difference = (earlier ^ self.stamp) & (THREAD | MANY_LANES);
        let merged = if earlier < self.history.block || earlier & MANY_WARPS != 0 {
            earlier
        } else if difference & THREAD >= WARP_SIZE as Stamp {
            earlier | MANY_WARPS
        } else if difference == 0
            || !self.history.warp_syncs.is_empty() && self.follows_recent(earlier & !ATOMIC)
        {
            self.stamp
        } else {
            self.stamp | MANY_LANES
        };
        merged & (earlier & self.stamp | !ATOMIC)
    }

    /// Says why an `earlier` access, a "read" or a "write", conflicts with this one.
    #[cold]
    pub fn race(&self, earlier: Stamp, kind: &str) -> String {
        if earlier == IN_FLIGHT {
            "the cp.async to this address has not been waited for".into()
        } else if earlier < self.history.block {
            format!("race with a {kind} by another block")
        } else if earlier & (MANY_LANES | MANY_WARPS) != 0 {
            format!("race with a {kind} by several threads, with no barrier between")
        } else {
            format!("race with a {kind} by thread {}, with no barrier between", earlier & THREAD)
        }
    }
}
