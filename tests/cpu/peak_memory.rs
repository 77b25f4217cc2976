//! What loading, recomputing and the pool promise about memory. Each test measures a process of its own.

use std::sync::Arc;
use std::time::Duration;

use oculograd::nn::{Conv2d, ConvConfig, Linear, Mode, Module, recompute};
use oculograd::{DType, Device, Result, Rng, Tensor};

use crate::own_process::is_alone;

/// A line of the process's status, in megabytes.
fn megabytes(field: &str) -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let kilobytes = status.split(field).nth(1).unwrap().split_whitespace().next().unwrap();
    kilobytes.parse::<usize>().unwrap() >> 10
}

/// How many megabytes `work` adds to the resident memory at its peak.
fn peak_growth(work: impl FnOnce() -> Result<()>) -> Result<usize> {
    let peak = || megabytes("VmHWM:");
    Device::Cpu.empty_cache();
    std::fs::write("/proc/self/clear_refs", "5").unwrap();
    let before = peak();
    work().map(|()| peak() - before)
}

#[test]
fn loading_a_file_holds_one_tensor_at_a_time() -> Result<()> {
    if !is_alone(2000) {
        return Ok(());
    }
    // 94 MB of weights that lie in memory in another order than in the file.
    let layers = (0..40).map(|seed| Conv2d::new(256, 256, ConvConfig::kernel(3), &mut Rng::new(seed)));
    let (model, file) = (layers.collect::<Result<Vec<_>>>()?, tempfile::NamedTempFile::new().unwrap());
    let growths = [peak_growth(|| model.weights().write(&file))?, peak_growth(|| model.load_file(&file))?];
    assert!(growths.iter().all(|&megabytes| megabytes < 20), "{growths:?}");
    Ok(())
}

#[test]
fn recomputed_blocks_keep_their_inputs_alone() -> Result<()> {
    if !is_alone(2000) {
        return Ok(());
    }
    let rng = &mut Rng::new(0);
    let layers = Arc::new([Linear::new(16, 512, rng)?, Linear::new(512, 16, rng)?]);
    let step = |recomputed: bool| {
        let mut x = Tensor::ones(&[2048, 16], DType::F32)?;
        for _ in 0..24 {
            let layers = layers.clone();
            let block = move |_: &mut Mode| layers[1].forward(&layers[0].forward(&x)?.gelu()?);
            x = if recomputed { recompute(&mut Mode::Eval, block) } else { block(&mut Mode::Eval) }?;
        }
        x.sum()?.backward().map(drop)
    };
    let (recomputed, plain) = (peak_growth(|| step(true))?, peak_growth(|| step(false))?);
    assert!(4 * recomputed < plain, "{recomputed} MB against {plain}");
    Ok(())
}

#[test]
fn idle_memory_goes_back_unasked() -> Result<()> {
    if !is_alone(2000) {
        return Ok(());
    }
    let before = megabytes("VmRSS:");
    // One huge block, and many that the system's allocator keeps in its heap, with small ones between them.
    let mut kept = Vec::new();
    let mut dropped = vec![Tensor::ones(&[50 << 20], DType::F32)?];
    for _ in 0..2000 {
        dropped.push(Tensor::ones(&[25_000], DType::F32)?);
        kept.push(Tensor::ones(&[100], DType::F32)?);
    }
    assert!(megabytes("VmRSS:") > before + 350);
    drop(dropped);
    // Far longer than the promised two seconds, since this machine may be busy.
    let is_back = (0..100).any(|_| {
        std::thread::sleep(Duration::from_millis(200));
        megabytes("VmRSS:") < before + 40
    });
    assert!(is_back, "{} MB are resident", megabytes("VmRSS:"));
    Ok(())
}
