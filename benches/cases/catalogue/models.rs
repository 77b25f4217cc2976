//! Whole training steps, optimizer included, and inference. On a GPU they are replayed as graphs.

use oculograd::models::cyclegan::{CycleGan, CycleGanConfig, CycleGanTrainer, Generator, StepConfig};
use oculograd::models::mambapupil::{MambaPupil, MambaPupilConfig};
use oculograd::nn::{Mode, Module};
use oculograd::optim::{Adam, AdamConfig};
use oculograd::{Result, Tensor, no_grad};

use super::setup::{Case, Setup, Work, case};

pub fn cases() -> Vec<Case> {
    vec![
        case("mambapupil_step", mambapupil_step),
        case("mambapupil_infer", mambapupil_infer),
        case("cyclegan_step", cyclegan_step),
        case("cyclegan_infer", cyclegan_infer),
    ]
}

/// 5% of the cells are not zero.
fn event_frames(setup: &mut Setup, batch: usize) -> Result<Tensor> {
    setup.uniform(&[batch, 45, 2, 60, 80])?.dropout(0.95, &mut setup.rng)?.mul(0.05)
}

fn mambapupil_step(setup: &mut Setup) -> Result<Work> {
    let model = setup.layer(|rng| MambaPupil::new(MambaPupilConfig::default(), rng))?;
    let mut adam = Adam::new(model.parameters(), AdamConfig { learning_rate: 2e-3, ..Default::default() })?;
    let batch = 2 * setup.scale;
    let inputs = vec![event_frames(setup, batch)?, setup.uniform(&[batch, 45, 2])?];
    setup.step(inputs, move |batch, rng| {
        let loss = model.forward(&batch[0], &mut Mode::Train(rng))?.distance_loss(&batch[1])?;
        adam.step(&loss.backward()?).map(|()| loss)
    })
}

fn mambapupil_infer(setup: &mut Setup) -> Result<Work> {
    let model = setup.layer(|rng| MambaPupil::new(MambaPupilConfig::default(), rng))?;
    let inputs = vec![event_frames(setup, 1)?];
    setup.step(inputs, move |frames, _| no_grad(|| model.forward(&frames[0], &mut Mode::Eval)))
}

fn eye_image(setup: &mut Setup) -> Result<Tensor> {
    setup.uniform(&[1, 3, 64, 64])?.mul(2.0)?.sub(1.0)?.channels_last()
}

fn cyclegan_step(setup: &mut Setup) -> Result<Work> {
    let model = setup.layer(|rng| CycleGan::new(CycleGanConfig::default(), rng))?;
    let mut trainer = CycleGanTrainer::new(model, StepConfig::default())?;
    let inputs = vec![eye_image(setup)?, eye_image(setup)?];
    setup.step(inputs, move |pair, _| Ok(trainer.step(&pair[0], &pair[1])?.generators))
}

fn cyclegan_infer(setup: &mut Setup) -> Result<Work> {
    let generator = setup.layer(|rng| Generator::new(CycleGanConfig::default(), rng))?;
    let inputs = vec![eye_image(setup)?];
    setup.step(inputs, move |image, _| no_grad(|| generator.forward(&image[0], &Mode::Eval)))
}
