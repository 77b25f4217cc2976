//! The card that the simulator poses as, and its limits.

use super::status::{Outcome, Status};
use crate::report::Launch;

pub const MAX_THREADS: u32 = 1024;
pub const DEFAULT_SHARED_BYTES: usize = 48 << 10;
pub const MAX_PARAMETER_BYTES: usize = 4096;
const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];

pub struct Device {
    /// The compute capability, such as 90 for 9.0.
    pub capability: u32,
    pub driver_version: u32,
    pub memory: usize,
    pub count: u32,
    /// Whether every thread is in a dry run.
    pub is_dry: bool,
}

impl Device {
    pub fn from_environment() -> Outcome<Self> {
        let setting = |name: &str, default: u64| match std::env::var(format!("OCULOGRAD_SIMULATOR_{name}")) {
            Ok(text) => text.parse().map_err(|_| {
                Status::InvalidValue
                    .because(format!("OCULOGRAD_SIMULATOR_{name} is `{text}`, not a whole number"))
            }),
            Err(_) => Ok(default),
        };
        Ok(Self {
            capability: setting("CAPABILITY", 90)? as u32,
            driver_version: setting("DRIVER_VERSION", 13_000)? as u32,
            memory: setting("MEMORY", 80 << 30)? as usize,
            count: setting("DEVICES", 1)? as u32,
            is_dry: setting("DRY_RUN", 0)? != 0,
        })
    }

    /// The newest version of PTX that the driver reads, such as 80 for the 8.0 of CUDA 12.0.
    pub fn newest_ptx(&self) -> u32 {
        (self.driver_version / 1000).saturating_sub(4) * 10 + self.driver_version % 1000 / 10
    }

    /// The most shared memory that a kernel can ask for.
    pub fn max_shared_bytes(&self) -> usize {
        let kibibytes = match self.capability {
            ..70 => 48,
            70..75 => 96,
            75..80 => 64,
            80 | 87 => 163,
            90..120 => 227,
            _ => 99,
        };
        kibibytes << 10
    }

    /// The value of a `CUdevice_attribute`.
    pub fn attribute(&self, attribute: u32) -> Outcome<u32> {
        Ok(match attribute {
            1 => MAX_THREADS,
            2..=4 => MAX_BLOCK[attribute as usize - 2],
            5..=7 => MAX_GRID[attribute as usize - 5],
            8 => DEFAULT_SHARED_BYTES as u32,
            9 => 64 << 10,       // Constant memory.
            10 => 32,            // Warp size.
            12 | 82 => 64 << 10, // Registers of a block and of a multiprocessor.
            16 => 132,           // Multiprocessors.
            38 => 50 << 20,      // L2 cache.
            39 => 2048,          // Threads of a multiprocessor.
            41 | 115 => 1,       // Unified addressing and memory pools.
            75 => self.capability / 10,
            76 => self.capability % 10,
            81 => self.max_shared_bytes() as u32 + 1024, // Shared memory of a multiprocessor.
            95 => 0,                                     // Cooperative launches.
            97 => self.max_shared_bytes() as u32,
            _ => return Err(Status::InvalidValue.because(format!("attribute {attribute} is not simulated"))),
        })
    }
}

/// Checks a launch against the hardware's limits and the kernel's own.
pub fn check_limits(launch: &Launch, launch_bound: u32, shared_limit: usize) -> Outcome {
    let Launch { kernel, grid, block, shared_bytes } = launch;
    let exceeds =
        |extents: &[u32; 3], limits: [u32; 3]| extents.iter().zip(limits).any(|(&n, limit)| n > limit);
    let problem = if grid.contains(&0) || block.contains(&0) {
        "the launch is empty".into()
    } else if exceeds(grid, MAX_GRID) {
        format!("the grid exceeds {MAX_GRID:?}")
    } else if exceeds(block, MAX_BLOCK) || block.iter().product::<u32>() > MAX_THREADS {
        format!("the block exceeds {MAX_BLOCK:?} or {MAX_THREADS} threads")
    } else if block.iter().product::<u32>() > launch_bound {
        format!("the block exceeds the launch bound of {launch_bound} threads")
    } else if *shared_bytes as usize > shared_limit {
        format!("{shared_bytes} bytes of dynamic shared memory exceed the kernel's limit of {shared_limit}")
    } else {
        return Ok(());
    };
    Err(Status::InvalidValue.because(format!("kernel {kernel}, grid {grid:?}, block {block:?}: {problem}")))
}
