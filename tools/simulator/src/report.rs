//! What the simulator tells a test about the calls of one thread.

use crate::machine::Traffic;

/// The shape of one kernel launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    /// The kernel's name.
    pub kernel: String,
    /// Blocks along x, y and z.
    pub grid: [u32; 3],
    /// Threads of a block along x, y and z.
    pub block: [u32; 3],
    /// Bytes of dynamic shared memory.
    pub shared_bytes: u32,
}

/// One instruction that touched global or shared memory, summed over the launches of its kernel.
#[derive(Clone, Debug)]
pub struct Access {
    /// The kernel's name.
    pub kernel: String,
    /// The line in the PTX, from 1.
    pub line: u32,
    /// The whole opcode, such as `ld.global.v4.f32`.
    pub opcode: String,
    /// Whether the instruction is inside a loop of the PTX.
    pub in_loop: bool,
    /// Its counters.
    pub traffic: Traffic,
}

/// What a thread asked of the driver. Work in a graph counts at each replay, not at its capture.
#[derive(Clone, Debug, Default)]
pub struct Activity {
    /// The launches, in order.
    pub launches: Vec<Launch>,
    /// The memory instructions that ran, by kernel and line. Only [`profile`](crate::profile) fills this.
    pub accesses: Vec<Access>,
    /// Copies from the host to the device.
    pub uploads: u64,
    /// The bytes in them.
    pub uploaded_bytes: u64,
    /// Copies from the device to the host.
    pub downloads: u64,
    /// Copies within the device.
    pub device_copies: u64,
    /// Calls that make the host wait for the device, blocking copies included.
    pub synchronisations: u64,
    /// Allocations of device memory or of pinned memory.
    pub allocations: u64,
    /// The bytes of device memory in them.
    pub allocated_bytes: u64,
    /// Allocations of device memory that were freed.
    pub frees: u64,
    /// Launches of a graph.
    pub graph_launches: u64,
}

/// How a thread's work is run while it is watched.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Observe,
    Profile,
    /// With a budget of zero, kernels do not run at all.
    DryRun {
        budget: u64,
    },
}
