//! The limits of a launch: each is accepted at its edge, and refused beyond it.

use cudarc::driver::sys::CUfunction_attribute as Attribute;
use cudarc::driver::{CudaFunction, LaunchConfig};
use oculograd_simulator::dry_run;

use crate::harness::*;

const DYNAMIC_SHARED: Attribute = Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;

#[test]
fn grids_blocks_and_launch_bounds() -> Outcome {
    let stream = stream();
    let (free, bounded) = (kernel(&stream, PLAIN, "fill_with_int_index")?, kernel(&stream, PLAIN, "add")?);
    let check = |kernel: &CudaFunction, grid_dim, block_dim| {
        let shape = LaunchConfig { grid_dim, block_dim, shared_mem_bytes: 0 };
        dry_run(0, || launch!(stream, kernel, shape, &0u64, &0f32)).0
    };
    check(&free, (i32::MAX as u32, 65_535, 65_535), (32, 32, 1))?;
    assert_fault(check(&free, (1, 65_536, 1), (1, 1, 1)), "the grid exceeds");
    assert_fault(check(&free, (1, 1, 65_536), (1, 1, 1)), "the grid exceeds");
    assert_fault(check(&free, (1, 1, 1), (32, 33, 1)), "1024 threads");
    assert_fault(check(&free, (1, 1, 1), (1, 1, 65)), "the block exceeds");
    assert_fault(check(&free, (0, 1, 1), (1, 1, 1)), "empty");
    check(&bounded, (1, 1, 1), (256, 1, 1))?;
    assert_fault(check(&bounded, (1, 1, 1), (257, 1, 1)), "launch bound of 256");
    Ok(())
}

#[test]
fn shared_memory_is_48_kb_unless_raised() -> Outcome {
    let stream = stream();
    let kernel = kernel(&stream, PLAIN, "strided")?;
    let (input, output) = (stream.alloc_zeros::<f32>(32)?, unwritten::<f32>(&stream, 32)?);
    let run = |shared_mem_bytes| {
        launch!(stream, kernel, LaunchConfig { shared_mem_bytes, ..shape(1, 32) }, &input, &output, &1)
    };
    run(48 << 10)?;
    assert_fault(run((48 << 10) + 1), "exceed the kernel's limit");
    assert_fault(run(127), "out of bounds: 4 bytes at offset 124 of 127");
    assert_fault(kernel.set_attribute(DYNAMIC_SHARED, 228 << 10), "exceed the device's");
    kernel.set_attribute(DYNAMIC_SHARED, 227 << 10)?;
    run(227 << 10)
}
