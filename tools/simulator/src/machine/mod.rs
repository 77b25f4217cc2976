//! The interpreter. Blocks run one after another, and each warp runs until it must wait at a barrier.

mod access;
mod paths;
mod registers;
mod request;
mod traffic;
mod warp;

pub use registers::{Lane, Mask, Register, Registers, WARP_SIZE, lanes};
pub use traffic::Traffic;

use crate::memory::{Buffer, Heap, History};
use crate::ptx::{Action, Program};
use crate::report::Launch;
use access::Memory;
use warp::Warp;

/// The state that outlives a launch.
#[derive(Default)]
pub struct Machine {
    pub heap: Heap,
    history: History,
    /// Kept so that a launch allocates no registers.
    spare_registers: Vec<Registers>,
}

/// One launch to run.
pub struct Job<'a> {
    pub program: &'a Program,
    pub launch: &'a Launch,
    pub parameters: &'a [u8],
    /// Makes the run a probe: only the first and the last block, with this many instructions for each warp,
    /// no stores to global memory, and no checks but bounds and alignment.
    pub probe_budget: Option<u64>,
}

/// What went wrong in a block, and where.
struct Violation {
    instruction: usize,
    thread: usize,
    what: String,
}

impl Violation {
    fn describe(&self, job: &Job, block: [u32; 3]) -> String {
        let (line, opcode) = &job.program.origins[self.instruction];
        let thread = coordinates(self.thread as u64, job.launch.block);
        let place = format!("kernel {}, block {block:?}, thread {thread:?}", job.launch.kernel);
        format!("{place}, PTX line {line} (`{opcode}`): {}", self.what)
    }
}

impl Machine {
    /// Runs a launch. `traffic` is empty, or has an entry to add to for each instruction.
    pub fn run(&mut self, job: &Job, traffic: &mut [Traffic]) -> Result<(), String> {
        let Launch { grid, block, shared_bytes, .. } = job.launch;
        let threads = block.iter().product::<u32>() as usize;
        let blocks: u64 = grid.iter().copied().map(u64::from).product();
        let array = |&(address, size): &(u64, usize)| {
            Buffer::new(address, if size == 0 { *shared_bytes as usize } else { size }, true)
        };
        self.history.start_launch();
        let mut memory = Memory {
            job,
            heap: &mut self.heap,
            history: &mut self.history,
            shared: job.program.shared.iter().map(array).collect(),
            local: vec![None; threads * job.program.local_bytes],
            traffic,
        };
        // Without a barrier each warp runs to its end before the next starts, so one set of registers serves.
        let resident = if job.program.has_barrier { threads.div_ceil(WARP_SIZE) } else { 1 };
        let mut warps: Vec<Warp> = (0..resident)
            .map(|_| Warp::new(self.spare_registers.pop().unwrap_or_default(), job.program))
            .collect();

        let stride = if job.probe_budget.is_some() { (blocks - 1).max(1) } else { 1 };
        let outcome = (0..blocks).step_by(stride as usize).try_for_each(|index| {
            let position = coordinates(index, *grid);
            let outcome = run_block(&mut warps, &mut memory, position, threads);
            outcome.map_err(|violation| violation.describe(job, position))
        });
        self.spare_registers.extend(warps.into_iter().rev().map(|warp| warp.registers));
        outcome
    }
}

fn coordinates(index: u64, extents: [u32; 3]) -> [u32; 3] {
    let [width, height, _] = extents.map(u64::from);
    [index % width, index / width % height, index / width / height].map(|coordinate| coordinate as u32)
}

fn run_block(
    warps: &mut [Warp],
    memory: &mut Memory,
    position: [u32; 3],
    threads: usize,
) -> Result<(), Violation> {
    memory.start_block();
    for index in 0..threads.div_ceil(WARP_SIZE) {
        let warp = &mut warps[index % warps.len()];
        warp.start(memory.job, position, index, threads);
        warp.run(memory)?;
    }
    while let Some(barrier) = warps.iter().find_map(|warp| warp.paths.first_blocked()).map(|path| path.at) {
        let absent = warps.iter().find_map(|warp| warp.absent_from(barrier));
        if let Some(thread) = absent.filter(|_| memory.job.probe_budget.is_none()) {
            let what = "divergent barrier: other threads wait here, and this one never comes".into();
            return Err(Violation { instruction: barrier, thread, what });
        }
        if let Action::Barrier { reduction: Some((votes, count)) } =
            memory.job.program.instructions[barrier].action
        {
            let ayes: u32 =
                warps.iter().map(|warp| (warp.registers.truth(votes) & warp.threads).count_ones()).sum();
            warps.iter_mut().for_each(|warp| warp.registers.fill(count, ayes.into(), Mask::MAX));
        }
        memory.history.pass_barrier();
        for warp in warps.iter_mut() {
            warp.paths.release();
            warp.run(memory)?;
        }
    }
    Ok(())
}
