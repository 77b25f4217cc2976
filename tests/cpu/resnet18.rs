//! The example's ResNet-18 with timm's `resnet18.a1_in1k`, against what `tools/fixtures/resnet18.py` recorded.

#[path = "../../examples/resnet18/model.rs"]
mod model;

use oculograd::nn::{Mode, Module, Weights};
use oculograd::{DType, Result, Rng, Tensor, no_grad};

use crate::suite::harness::difference;

#[test]
#[ignore = "needs the published weights"]
fn its_logits_are_pytorchs() -> Result<()> {
    let model = model::ResNet18::new(1000, &mut Rng::new(0))?;
    model.load_file(
        std::env::var_os("OCULOGRAD_RESNET18").expect("OCULOGRAD_RESNET18 should name model.safetensors"),
    )?;
    let waves = Tensor::arange(2 * 3 * 224 * 224, DType::F64)?.pow(1.3)?.mul(0.01)?.sin()?.mul(2.0)?;
    let images = waves.to_dtype(DType::F32)?.reshape(&[2, 3, 224, 224])?;
    let recorded = Weights::read(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cpu/resnet18.safetensors"))?;
    let off = difference(&no_grad(|| model.forward(&images, &mut Mode::Eval))?, &recorded.tensors["logits"]);
    println!("the logits differ by at most {off:.1e}");
    assert!(off < 1e-3);
    Ok(())
}
