//! The two whole networks.

use oculograd::models::cyclegan::{
    CycleGan, CycleGanConfig, CycleGanTrainer, Discriminator, Generator, StepConfig,
};
use oculograd::models::mambapupil::{MambaPupil, MambaPupilConfig};
use oculograd::nn::{Mode, Module};
use oculograd::optim::{Adam, AdamConfig};
use oculograd::{DType, Result, Rng, Tensor};

use crate::threads::assert_same_bits_on_any_threads;

#[test]
fn parameter_counts_are_the_papers() -> Result<()> {
    let rng = &mut Rng::new(0);
    assert_eq!(MambaPupil::new(MambaPupilConfig::default(), rng)?.parameter_count(), 8_591_842);
    assert_eq!(Generator::new(CycleGanConfig::default(), rng)?.parameter_count(), 9_612_419);
    assert_eq!(Discriminator::new(CycleGanConfig::default(), rng)?.parameter_count(), 2_765_633);
    Ok(())
}

#[test]
fn mambapupil_trains_to_the_same_bits_on_any_threads() -> Result<()> {
    assert_same_bits_on_any_threads("MambaPupil", &|| {
        let (rng, small) = (
            &mut Rng::new(0),
            MambaPupilConfig { channels: [8, 16, 40], hidden: 40, head_width: 8, ..Default::default() },
        );
        let model = MambaPupil::new(small, rng)?;
        let (frames, target) =
            (Tensor::rand(&[2, 7, 2, 36, 45], DType::F32, rng)?, Tensor::rand(&[2, 7, 2], DType::F32, rng)?);
        let (mut adam, mut losses) = (Adam::new(model.parameters(), AdamConfig::default())?, Vec::new());
        for step in 0..4 {
            let loss = model.forward(&frames, &mut Mode::Train(rng.fork(step)))?.distance_loss(&target)?;
            adam.step(&loss.backward()?)?;
            losses.push(loss.item()?);
        }
        assert!(losses[3] < losses[0], "{losses:?}");
        Ok(model.weights().tensors.into_values().collect())
    })
}

#[test]
fn cyclegan_trains_to_the_same_bits_on_any_threads() -> Result<()> {
    assert_same_bits_on_any_threads("the CycleGAN", &|| {
        let rng = &mut Rng::new(0);
        let model = CycleGan::new(CycleGanConfig { width: 8, blocks: 1, ..Default::default() }, rng)?;
        let mut trainer = CycleGanTrainer::new(model, StepConfig::default())?;
        let (a, b) = (
            Tensor::rand(&[1, 3, 48, 48], DType::F32, rng)?,
            Tensor::rand(&[1, 3, 48, 48], DType::F32, rng)?,
        );
        let losses = (0..3).map(|_| trainer.step(&a, &b)?.generators.item()).collect::<Result<Vec<_>>>()?;
        assert!(losses[2] < losses[0], "{losses:?}");
        Ok(trainer.weights().tensors.into_values().collect())
    })
}

#[test]
fn the_image_pool_swaps() -> Result<()> {
    crate::image_pool::a_full_pool_swaps_half_of_the_images_and_loses_none(oculograd::Device::Cpu)
}
