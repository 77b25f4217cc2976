//! The full-size networks against PyTorch's, with the same weights and inputs. The recordings are 350 MB:
//!
//! ```text
//! PYTHONPATH=tools/peers python tools/fixtures/parity.py target/parity
//! OCULOGRAD_PARITY=target/parity cargo test --test cpu parity -- --ignored --nocapture
//! ```

use std::path::PathBuf;

use oculograd::models::cyclegan::{
    CycleGan, CycleGanConfig, CycleGanTrainer, Discriminator, Generator, StepConfig,
};
use oculograd::models::mambapupil::{MambaPupil, MambaPupilConfig};
use oculograd::nn::{Mode, Module, Weights};
use oculograd::{DType, Result, Rng, Tensor};

use crate::suite::recorded::{Gap, Recorded};

fn read(name: &str) -> Result<Weights> {
    let folder =
        std::env::var_os("OCULOGRAD_PARITY").expect("OCULOGRAD_PARITY should name the recordings' folder");
    Weights::read(PathBuf::from(folder).join(name).with_extension("safetensors"))
}

/// The bound is on the plain difference, not on a share of the values.
#[track_caller]
fn assert_within(bound: f64, dtype: DType, section: &str, gaps: &[Gap]) {
    let in_section = gaps.iter().filter(|gap| gap.key.split('/').nth(1) == Some(section));
    let Gap { key, size, scale } =
        in_section.max_by(|a, b| a.size.total_cmp(&b.size)).expect("the section was recorded");
    println!("{dtype} {key}: {size:.1e}, in values up to {scale:.1e}");
    assert!(*size <= bound, "{key} is off by {size:e} in {dtype}");
}

fn check(name: &str, network: &dyn Module, forward: &dyn Fn(&[Tensor]) -> Result<Tensor>) -> Result<()> {
    let file = &read(name)?;
    let replay = |dtype: DType| Recorded { file, name, options: dtype.into() }.replay(network, forward);
    let gaps = replay(DType::F64)?;
    for section in ["output", "gradient", "after"] {
        assert_within(1e-8, DType::F64, section, &gaps);
    }
    assert_within(1e-4, DType::F32, "output", &replay(DType::F32)?);
    Ok(())
}

fn training() -> Mode {
    Mode::Train(Rng::new(0))
}

#[test]
#[ignore = "needs PyTorch's recordings"]
fn mambapupil() -> Result<()> {
    let without_dropout = MambaPupilConfig { dropout: 0.0, band_dropout: 0.0, ..Default::default() };
    let network = MambaPupil::new(without_dropout, &mut Rng::new(0))?;
    check("mambapupil_train", &network, &|x| network.forward(&x[0], &mut training()))?;
    let network = MambaPupil::new(MambaPupilConfig::default(), &mut Rng::new(0))?;
    check("mambapupil_eval", &network, &|x| network.forward(&x[0], &mut Mode::Eval))
}

#[test]
#[ignore = "needs PyTorch's recordings"]
fn generator() -> Result<()> {
    let network = Generator::new(CycleGanConfig::default(), &mut Rng::new(0))?;
    check("generator", &network, &|x| network.forward(&x[0], &training()))
}

#[test]
#[ignore = "needs PyTorch's recordings"]
fn discriminator() -> Result<()> {
    let network = Discriminator::new(CycleGanConfig::default(), &mut Rng::new(0))?;
    check("discriminator", &network, &|x| network.forward(&x[0], &training()))
}

#[test]
#[ignore = "needs PyTorch's recordings"]
fn two_cyclegan_steps() -> Result<()> {
    let run = Recorded { file: &read("cyclegan_steps")?, name: "cyclegan_steps", options: DType::F64.into() };
    let model =
        CycleGan::new(CycleGanConfig { width: 4, blocks: 2, ..Default::default() }, &mut Rng::new(0))?;
    run.load(&model)?;
    let (mut trainer, images) = (CycleGanTrainer::new(model, StepConfig::default())?, run.operands("input")?);
    let steps = images
        .chunks(2)
        .zip(0..)
        .map(|(pair, step)| Ok((step.to_string(), trainer.step(&pair[0], &pair[1])?.generators)));
    assert_within(1e-8, DType::F64, "output", &run.gaps("output", &steps.collect::<Result<_>>()?));
    assert_within(1e-8, DType::F64, "after", &run.gaps("after", &trainer.model.weights().tensors));
    Ok(())
}
