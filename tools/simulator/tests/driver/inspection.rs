//! Counters and dry runs.

use cudarc::driver::LaunchConfig;
use oculograd_simulator::{Launch, dry_run, launched_kernels, observe, profile};

use crate::harness::*;

#[test]
fn calls_are_counted() -> Outcome {
    let stream = stream();
    let add = kernel(&stream, PLAIN, "add")?;
    let (outcome, activity) = observe(|| {
        let values = stream.clone_htod(&[0f32; 8])?;
        launch!(stream, add, shape(2, 4), &values, &1f32)?;
        stream.synchronize()?;
        stream.clone_dtoh(&values.try_clone()?)
    });
    assert_eq!(outcome?, [1.0; 8]);
    assert_eq!([activity.uploads, activity.downloads, activity.device_copies], [1, 1, 1]);
    assert_eq!([activity.allocations, activity.synchronisations], [2, 2]);
    let launch = Launch { kernel: "add".into(), grid: [2, 1, 1], block: [4, 1, 1], shared_bytes: 0 };
    assert_eq!(activity.launches, [launch]);
    assert!(launched_kernels().contains(&"add".into()));
    Ok(())
}

#[test]
fn strides_show_as_sectors_and_conflicts() -> Outcome {
    let stream = stream();
    let kernel = kernel(&stream, PLAIN, "strided")?;
    let (input, output) = (stream.alloc_zeros::<f32>(2048)?, unwritten::<f32>(&stream, 32)?);
    let shape = LaunchConfig { shared_mem_bytes: 8192, ..shape(1, 32) };
    for (stride, sectors, conflicts) in [(1, 4, 0), (2, 8, 1), (32, 32, 31), (33, 32, 0)] {
        let (outcome, activity) = profile(|| launch!(stream, kernel, shape, &input, &output, &stride));
        outcome?;
        let (load, store) = (activity.accesses[0].traffic, activity.accesses[1].traffic);
        assert_eq!([load.sectors, load.ideal_sectors, store.bank_conflicts], [sectors, 4, conflicts]);
    }
    Ok(())
}

#[test]
fn a_dry_run_finds_an_index_that_overflows_at_full_size() -> Outcome {
    let stream = stream();
    let kernel = kernel(&stream, &PLAIN.replace("fill_with_int_index", "only_dry"), "only_dry")?;
    let fill = |bytes: usize| {
        let buffer = unwritten::<u8>(&stream, bytes)?;
        launch!(stream, kernel, shape((bytes / 1024) as u32, 1024), &buffer)?;
        stream.clone_dtoh(&buffer.slice(..2))
    };
    let (outcome, activity) = dry_run(0, || fill(40 << 30));
    assert_eq!(outcome?, [0, 0]);
    assert_eq!(activity.launches[0].grid, [40 << 20, 1, 1]);
    dry_run(1000, || fill(2 << 30)).0?;
    assert_fault(dry_run(1000, || fill(3 << 30)).0, "out of bounds: 1 bytes at offset -");
    dry_run(2, || fill(3 << 30)).0?;
    assert!(!launched_kernels().contains(&"only_dry".into()));
    Ok(())
}
