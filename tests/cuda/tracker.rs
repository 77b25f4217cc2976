//! The tracker with its heat-map head, from events to positions: on the GPU as on the CPU.

use oculograd::data::events::FrameSettings;
use oculograd::data::synthetic;
use oculograd::models::mambapupil::{
    Architecture, Head, LiveOptions, LiveTracker, MambaPupilConfig, Tracker, TrackerConfig, TrackingRecipe,
    TrackingTask,
};
use oculograd::nn::CapturedStep;
use oculograd::train::Task;
use oculograd::{Device, Result, Rng};

use crate::driver::on_gpu;

fn tiny() -> TrackerConfig {
    let network =
        MambaPupilConfig { channels: [4, 4, 4], hidden: 4, head: Head::HeatMap, ..MambaPupilConfig::small() };
    let frames = FrameSettings { width: 20, height: 18, ..FrameSettings::default() };
    TrackerConfig {
        network: Architecture::MambaPupil(network),
        frames,
        window: 3,
        ..TrackerConfig::default()
    }
}

fn assert_as_on_the_cpu(numbers: fn(Device) -> Result<Vec<f64>>, device: Device) -> Result<()> {
    let got = numbers(device)?;
    let expected = numbers(Device::Cpu)?;
    assert!(
        got.len() >= 4
            && got.iter().zip(&expected).all(|(a, b)| approx::relative_eq!(a, b, max_relative = 1e-4)),
        "{got:?} {expected:?}"
    );
    Ok(())
}

fn losses(device: Device) -> Result<Vec<f64>> {
    let data = synthetic::event_dataset(1, 1, 300, &mut Rng::new(0))?;
    let recipe = TrackingRecipe { tracker: tiny(), augment: [].into(), ..TrackingRecipe::small() };
    let mut task = TrackingTask::new(&data, &recipe, device)?;
    let mut captured = CapturedStep::new();
    let step = |step| {
        let batch = task.dataset().batch(&[step as usize % 2], &mut Rng::new(step))?;
        let batch = batch.iter().map(|tensor| tensor.to_device(device)).collect::<Result<Vec<_>>>()?;
        captured.run(&batch, Rng::new(step), |batch, rng| task.step(batch, rng))?[0].item()
    };
    (0..4).map(step).collect()
}

fn live_positions(device: Device) -> Result<Vec<f64>> {
    let tracker = Tracker::new(tiny().causal(), device, &mut Rng::new(0))?;
    let eye = synthetic::recording("", 160, &mut Rng::new(0))?;
    let mut live = LiveTracker::new(tracker, eye.recording().sensor(), LiveOptions::default())?;
    Ok(live
        .push(eye.recording().events())?
        .iter()
        .flat_map(|position| [position.x, position.y])
        .map(f64::from)
        .collect())
}

#[test]
fn replayed_steps_have_the_cpus_losses() {
    on_gpu(|device| assert_as_on_the_cpu(losses, device));
}

#[test]
fn live_positions_are_the_cpus() {
    on_gpu(|device| assert_as_on_the_cpu(live_positions, device));
}
