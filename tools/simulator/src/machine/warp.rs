//! Steps the 32 lanes of a warp together.

use super::access::Memory;
use super::paths::{Path, Paths};
use super::request::{AsyncCopies, LaneFault, Request};
use super::{Job, Mask, Register, Registers, Violation, WARP_SIZE, coordinates, lanes};
use crate::ptx::{Action, Program, Special};

#[derive(Default)]
pub struct Warp {
    pub registers: Registers,
    pub paths: Paths,
    /// The lanes that have a thread at all.
    pub threads: Mask,
    /// The lanes whose thread has not exited.
    alive: Mask,
    index: usize,
    copies: AsyncCopies,
    budget: u64,
}

impl Warp {
    pub fn new(mut registers: Registers, program: &Program) -> Self {
        registers.reserve(program.register_rows);
        for &(register, value) in &program.constants {
            registers.fill(register, value, Mask::MAX);
        }
        Self { registers, ..Self::default() }
    }

    /// Becomes warp `index` of the block at `position`.
    pub fn start(&mut self, job: &Job, position: [u32; 3], index: usize, block_threads: usize) {
        let (launch, first) = (job.launch, index * WARP_SIZE);
        self.threads = Mask::MAX >> (first + WARP_SIZE).saturating_sub(block_threads);
        (self.alive, self.index, self.budget) = (self.threads, index, job.probe_budget.unwrap_or(u64::MAX));
        self.paths.push(0, self.threads);
        for &(register, special) in &job.program.specials {
            *self.registers.row_mut(register) = std::array::from_fn(|lane| match special {
                Special::Thread(0) => (first + lane) as u32 % launch.block[0],
                Special::Thread(axis) => coordinates((first + lane) as u64, launch.block)[axis],
                Special::BlockSize(axis) => launch.block[axis],
                Special::Block(axis) => position[axis],
                Special::GridSize(axis) => launch.grid[axis],
                Special::Warp => index as u32,
                Special::DynamicSharedBytes => launch.shared_bytes,
                Special::OfLane(value) => value(lane as u32),
            });
        }
    }

    /// A thread of this warp that does not wait at `barrier`.
    pub fn absent_from(&self, barrier: usize) -> Option<usize> {
        let present =
            self.paths.blocked().iter().find(|path| path.at == barrier).map_or(0, |path| path.lanes);
        lanes(self.threads & !present).next().map(|lane| self.index * WARP_SIZE + lane)
    }

    /// Runs until every lane has exited or waits at a block-wide barrier.
    pub fn run(&mut self, memory: &mut Memory) -> Result<(), Violation> {
        let program = memory.job.program;
        while let Some(mut path) = self.paths.pop(&program.ranks).or_else(|| self.freed_by_exit(program)) {
            self.follow(&mut path, memory).map_err(|fault| self.violation(path.at, fault))?;
        }
        if self.alive == 0 {
            memory.abandon_copies(&mut self.copies);
        }
        let is_stuck = |path: &&Path| members(&program.instructions[path.at].action).is_some();
        match self.paths.blocked().iter().find(is_stuck) {
            Some(path) => {
                let what =
                    format!("divergent warp: lanes {:#010x} wait for others that never come", path.lanes);
                Err(self.violation(path.at, LaneFault::of_first(path.lanes, what)))
            }
            None => Ok(()),
        }
    }

    fn violation(&self, instruction: usize, LaneFault { lane, what }: LaneFault) -> Violation {
        Violation { instruction, thread: self.index * WARP_SIZE + lane, what }
    }

    /// A path that waited only for lanes that have exited since.
    fn freed_by_exit(&mut self, program: &Program) -> Option<Path> {
        let is_complete = |path: &&Path| {
            members(&program.instructions[path.at].action)
                .is_some_and(|members| self.all_here(members, path.lanes))
        };
        let path = *self.paths.blocked().iter().find(is_complete)?;
        self.paths.unblock(path.at);
        Some(path)
    }

    fn all_here(&self, members: Register, here: Mask) -> bool {
        let masks = self.registers.row(members);
        here == self.alive || lanes(here).all(|lane| masks[lane] & self.alive & !here == 0)
    }

    /// Runs a path until it splits, waits, ends, or catches up with another.
    fn follow(&mut self, path: &mut Path, memory: &mut Memory) -> Result<(), LaneFault> {
        let program = memory.job.program;
        let horizon = self.paths.horizon(&program.ranks);
        loop {
            if self.budget == 0 {
                self.paths.clear();
                return Ok(());
            }
            self.budget -= 1;
            let instruction = &program.instructions[path.at];
            let active = instruction.guard.map_or(path.lanes, |guard| {
                path.lanes
                    & (self.registers.truth(guard.predicate) ^ Mask::from(guard.negated).wrapping_neg())
            });
            let mut next = path.at + 1;
            match &instruction.action {
                _ if active == 0 => {}
                Action::Compute(compute) => compute(&mut self.registers, active),
                Action::Branch { label } if active == path.lanes => next = program.labels[*label],
                Action::Load(transfer) => memory.load(self.request(path.at, active), transfer)?,
                Action::Store(transfer) => memory.store(self.request(path.at, active), transfer)?,
                action => {
                    self.paths.push(next, path.lanes & !active);
                    return self.redirect(action, path.at, active, memory);
                }
            }
            path.at = next;
            if horizon != u32::MAX && program.ranks[next] >= horizon {
                self.paths.push(next, path.lanes);
                return Ok(());
            }
        }
    }

    fn request(&mut self, instruction: usize, active: Mask) -> Request<'_> {
        let first_thread = self.index * WARP_SIZE;
        Request {
            registers: &mut self.registers,
            copies: &mut self.copies,
            first_thread,
            instruction,
            active,
        }
    }

    /// Executes one of the rarer instructions, and files the lanes under where they go next.
    fn redirect(
        &mut self,
        action: &Action,
        at: usize,
        mut active: Mask,
        memory: &mut Memory,
    ) -> Result<(), LaneFault> {
        let labels = &memory.job.program.labels;
        if let Some(members) = members(action) {
            let masks = self.registers.row(members);
            if let Some(lane) = lanes(active).find(|&lane| masks[lane] >> lane & 1 == 0) {
                return Err(LaneFault {
                    lane,
                    what: "divergent warp: the lane is not in its own mask".into(),
                });
            }
            active = self.paths.block(at, active);
            if !self.all_here(members, active) {
                return Ok(());
            }
            self.paths.unblock(at);
        }
        let mut going_on = active;
        match action {
            Action::Branch { label } => self.paths.push(labels[*label], std::mem::take(&mut going_on)),
            Action::BranchTable { index, labels: table } => {
                for lane in lanes(std::mem::take(&mut going_on)) {
                    let label = table.get(self.registers.get(*index, lane) as usize);
                    let label =
                        label.ok_or_else(|| LaneFault { lane, what: "no such branch target".into() })?;
                    self.paths.push(labels[*label], 1 << lane);
                }
            }
            Action::Barrier { .. } => _ = self.paths.block(at, std::mem::take(&mut going_on)),
            Action::Exit => self.alive &= !std::mem::take(&mut going_on),
            Action::Trap => return Err(LaneFault::of_first(active, "the kernel trapped".into())),
            Action::Collective { exchange, .. } => {
                exchange(&mut self.registers, active).map_err(|what| LaneFault::of_first(active, what))?;
            }
            Action::SyncWarp { members } => {
                let mut unsynced = active;
                while let Some(lane) = lanes(unsynced).next() {
                    let group = self.registers.row(*members)[lane];
                    memory.history.sync_warp(self.index, group);
                    unsynced &= !group;
                }
            }
            Action::Fence => memory.history.fence(),
            Action::Atomic { transfer, operands, update } => {
                memory.atomic(self.request(at, active), transfer, *operands, *update)?;
            }
            Action::LoadMatrix { transfer, transposed, .. } => {
                memory.load_matrix(self.request(at, active), transfer, *transposed)?;
            }
            Action::CopyAsync { to, from, size, source_size } => {
                memory.copy_async(self.request(at, active), [*to, *from], *size, *source_size)?;
            }
            Action::CommitCopies => self.copies.commit(active),
            Action::WaitForCopies { pending } => memory.wait_for_copies(self.request(at, active), *pending),
            Action::Compute(_) | Action::Load(_) | Action::Store(_) => unreachable!("`follow` runs these"),
        }
        self.paths.push(at + 1, going_on);
        Ok(())
    }
}

/// The mask of the lanes that must execute an instruction together, if it has one.
fn members(action: &Action) -> Option<Register> {
    match action {
        Action::Collective { members, .. }
        | Action::SyncWarp { members }
        | Action::LoadMatrix { members, .. } => Some(*members),
        _ => None,
    }
}
