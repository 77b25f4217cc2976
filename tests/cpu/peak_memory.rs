//! What loading and recomputing promise about memory. Each test measures a process of its own.

use std::process::Command;
use std::sync::Arc;

use oculograd::nn::{Conv2d, ConvConfig, Linear, Mode, Module, recompute};
use oculograd::{DType, Device, Result, Rng, Tensor};

const ALONE: &str = "OCULOGRAD_TEST_ALONE";

/// Whether this is that process. If not, it has run by now.
fn is_alone() -> bool {
    if std::env::var_os(ALONE).is_some() {
        return true;
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output =
        child.args(["--exact", std::thread::current().name().unwrap()]).env(ALONE, "1").output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("1 passed"), "{report}");
    false
}

/// How many megabytes `work` adds to the resident memory at its peak.
fn peak_growth(work: impl FnOnce() -> Result<()>) -> Result<usize> {
    let peak = || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<usize>().unwrap()
            >> 10
    };
    Device::Cpu.empty_cache();
    std::fs::write("/proc/self/clear_refs", "5").unwrap();
    let before = peak();
    work().map(|()| peak() - before)
}

#[test]
fn loading_a_file_holds_one_tensor_at_a_time() -> Result<()> {
    if !is_alone() {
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
    if !is_alone() {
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
