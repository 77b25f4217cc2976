//! Counts what predicts the speed of a memory instruction: sectors and bank conflicts.

use super::WARP_SIZE;
use super::request::Place;
use crate::ptx::Space;

const SECTOR_BYTES: u64 = 32;
const BANKS: usize = 32;
const BANK_BYTES: usize = 4;

/// The memory traffic of one instruction. A request is one execution by one warp.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Requests to global or constant memory.
    pub global_requests: u64,
    /// The 32-byte sectors that they touched.
    pub sectors: u64,
    /// The sectors that the same distinct bytes would fill if they lay side by side.
    pub ideal_sectors: u64,
    /// Requests to shared memory.
    pub shared_requests: u64,
    /// The extra passes that they needed because lanes wanted different words of one bank.
    pub bank_conflicts: u64,
}

impl Traffic {
    /// Adds a request for `size` bytes in each of some lanes.
    pub(super) fn record(&mut self, places: impl Iterator<Item = (usize, Place)>, size: usize) {
        // A pass serves 128 bytes, so wide accesses go by halves or quarters of a warp.
        let lanes_per_pass = (BANKS * BANK_BYTES / size).min(WARP_SIZE);
        let (mut global, mut shared) = (Vec::new(), Vec::new());
        for (lane, (space, address)) in places {
            match space {
                Space::Global => global.push(address),
                Space::Shared => shared.push((lane / lanes_per_pass, address as usize / BANK_BYTES)),
                _ => {}
            }
        }
        global.sort_unstable();
        global.dedup();
        self.global_requests += u64::from(!global.is_empty());
        self.sectors += global.chunk_by(|a, b| a / SECTOR_BYTES == b / SECTOR_BYTES).count() as u64;
        self.ideal_sectors += ((global.len() * size) as u64).div_ceil(SECTOR_BYTES);

        shared.sort_unstable();
        shared.dedup();
        self.shared_requests += u64::from(!shared.is_empty());
        for pass in shared.chunk_by(|a, b| a.0 == b.0) {
            // Accesses are aligned, so two of them share either all their banks or none: the first will do.
            let mut words = [0; BANKS];
            pass.iter().for_each(|(_, word)| words[word % BANKS] += 1);
            self.bank_conflicts += words.into_iter().max().unwrap_or(1) - 1;
        }
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.global_requests += other.global_requests;
        self.sectors += other.sectors;
        self.ideal_sectors += other.ideal_sectors;
        self.shared_requests += other.shared_requests;
        self.bank_conflicts += other.bank_conflicts;
    }

    /// How often a warp executed the instruction.
    pub fn executions(&self) -> u64 {
        self.global_requests.max(self.shared_requests)
    }

    /// Whether there was neither a needless sector nor a bank conflict.
    pub fn is_ideal(&self) -> bool {
        self.sectors == self.ideal_sectors && self.bank_conflicts == 0
    }
}
