//! Where the lanes of a warp are while they do not run.

use super::Mask;

/// Lanes that are at the same instruction.
#[derive(Clone, Copy)]
pub struct Path {
    pub at: usize,
    pub lanes: Mask,
}

#[derive(Default)]
pub struct Paths {
    ready: Vec<Path>,
    /// Paths that wait for other threads to come to their instruction.
    blocked: Vec<Path>,
}

impl Paths {
    pub fn clear(&mut self) {
        self.ready.clear();
        self.blocked.clear();
    }

    pub fn push(&mut self, at: usize, lanes: Mask) {
        match self.ready.iter_mut().find(|path| path.at == at) {
            Some(path) => path.lanes |= lanes,
            None if lanes != 0 => self.ready.push(Path { at, lanes }),
            None => {}
        }
    }

    /// Takes the path that is furthest behind.
    pub fn pop(&mut self, ranks: &[u32]) -> Option<Path> {
        let index = (0..self.ready.len()).min_by_key(|&index| ranks[self.ready[index].at])?;
        Some(self.ready.swap_remove(index))
    }

    /// The rank at which a running path has caught up with another, and must give way.
    pub fn horizon(&self, ranks: &[u32]) -> u32 {
        self.ready.iter().map(|path| ranks[path.at]).min().unwrap_or(u32::MAX)
    }

    /// Blocks `lanes` at an instruction, and returns all the lanes that wait there now.
    pub fn block(&mut self, at: usize, lanes: Mask) -> Mask {
        let lanes = lanes | self.unblock(at);
        self.blocked.push(Path { at, lanes });
        lanes
    }

    pub fn unblock(&mut self, at: usize) -> Mask {
        let index = self.blocked.iter().position(|path| path.at == at);
        index.map_or(0, |index| self.blocked.swap_remove(index).lanes)
    }

    pub fn blocked(&self) -> &[Path] {
        &self.blocked
    }

    pub fn first_blocked(&self) -> Option<Path> {
        self.blocked.first().copied()
    }

    /// Lets every blocked path go on behind its instruction.
    pub fn release(&mut self) {
        while let Some(path) = self.blocked.pop() {
            self.push(path.at + 1, path.lanes);
        }
    }
}
