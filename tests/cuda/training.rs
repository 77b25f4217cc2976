//! `Run` on a GPU does what it does on the CPU, whatever a task's step is made of.

use std::ops::ControlFlow;
use std::sync::Arc;

use oculograd::nn::{
    AttentionMasks, Embedding, LayerNorm, Linear, Mode, Module, MultiheadAttention, Weights,
};
use oculograd::optim::{Adam, AdamConfig, clip_grad_norm};
use oculograd::train::{Dataset, Existing, Goal, Length, Metrics, Plan, Run, Schedule, Task};
use oculograd::{Device, Result, Rng, Tensor, module, no_grad};
use serde_json::{Value, json};

use crate::driver::on_gpu;
use crate::suite::harness::{assert_refused, values};

const STEPS: u64 = 8;
const SAMPLES: usize = 32;

module! {
    /// The model of docs/guide.md.
    struct Reverser {
        tokens: Embedding,
        positions: Embedding,
        norm: LayerNorm,
        attention: MultiheadAttention,
        head: Linear,
    }
}

impl Reverser {
    fn new(rng: &mut Rng) -> Result<Self> {
        Ok(Self {
            tokens: Embedding::new(10, 32, rng)?,
            positions: Embedding::new(6, 32, rng)?,
            norm: LayerNorm::new(32)?,
            attention: MultiheadAttention::new(32, 4, rng)?,
            head: Linear::new(32, 10, rng)?,
        })
    }

    fn loss(&self, digits: &Tensor, mode: &mut Mode) -> Result<Tensor> {
        let places = Tensor::arange(digits.size(1)?, digits.options())?;
        let x = self.tokens.forward(digits)?.add(self.positions.forward(&places)?)?;
        let attended = self.attention.forward(&self.norm.forward(&x)?, AttentionMasks::default(), mode)?;
        let logits = self.head.forward(&x.add(attended)?)?;
        logits.flatten(0, 1)?.cross_entropy(&digits.flip(&[1])?.flatten(0, 1)?)
    }
}

/// Six digits to a sample. One sample, if any, has a 10 among them.
struct Digits {
    stray: Option<usize>,
}

impl Dataset for Digits {
    fn samples(&self) -> usize {
        SAMPLES
    }

    fn batch(&self, indices: &[usize], rng: &mut Rng) -> Result<Vec<Tensor>> {
        let mut digits = Vec::from_iter((0..6 * indices.len()).map(|_| rng.integer(0..=9) as i64));
        if self.stray.is_some_and(|stray| indices.contains(&stray)) {
            digits[3] = 10;
        }
        Ok(vec![Tensor::from_slice(&digits, &[indices.len(), 6])?])
    }
}

#[derive(Clone, Copy, Default)]
struct Options {
    /// The step has a warm-up factor, a random branch and a look at its loss.
    uses_host_values: bool,
    asks_for_capture: bool,
    stray_sample: Option<usize>,
}

module! {
    struct Reversing {
        model: Reverser,
        adam: Adam,
        device as _: Device,
        options as _: Options,
        calls as _: u64,
    }
}

impl Task for Reversing {
    fn dataset(&self) -> Arc<dyn Dataset> {
        Arc::new(Digits { stray: self.options.stray_sample })
    }

    fn device(&self) -> Device {
        self.device
    }

    fn settings(&self) -> Value {
        json!({})
    }

    fn loss_names(&self) -> &'static [&'static str] {
        &["loss"]
    }

    fn set_learning_rate(&mut self, rate: f64) -> Result<()> {
        self.adam.set_learning_rate(rate)
    }

    fn step(&mut self, batch: &[Tensor], mut rng: Rng) -> Result<Vec<Tensor>> {
        self.calls += 1;
        let mut digits = batch[0].clone();
        if self.options.uses_host_values && rng.chance(0.5) {
            digits = digits.flip(&[1])?;
        }
        let mut loss = self.model.loss(&digits, &mut Mode::Train(rng))?;
        if self.options.uses_host_values {
            let warm_up = self.calls as f64 / STEPS as f64;
            loss = loss.mul(warm_up / loss.item()?)?;
        }
        let mut gradients = loss.backward()?;
        clip_grad_norm(&mut gradients, &self.model, 1.0)?;
        self.adam.step(&gradients).map(|()| vec![loss])
    }

    fn is_capturable(&self) -> bool {
        self.options.asks_for_capture
    }

    fn evaluate(&self) -> Result<Metrics> {
        let digits = Tensor::from_slice(&[3i64, 1, 4, 1, 5, 9], &[1, 6])?.to_device(self.device)?;
        let loss = no_grad(|| self.model.loss(&digits, &mut Mode::Eval))?;
        Ok([("loss".into(), Some(loss.item()?))].into())
    }

    fn goal(&self) -> Goal {
        Goal::Lowest("loss")
    }

    fn model(&self) -> Result<Weights> {
        Ok(self.model.weights())
    }
}

fn train(device: Device, options: Options, folder: &std::path::Path) -> Result<Reversing> {
    let model = Reverser::new(&mut Rng::new(0))?;
    model.to_device(device)?;
    // The keys' bias has only rounding for a gradient, which the default would blow up to whole steps.
    let adam = Adam::new(model.parameters(), AdamConfig { eps: 1e-3, ..AdamConfig::adamw() })?;
    let mut task = Reversing { model, adam, device, options, calls: 0 };
    let plan = Plan {
        schedule: Schedule::Cosine,
        evaluate_every: Some(Length::Steps(2)),
        ..Plan::new(Length::Steps(STEPS), SAMPLES / STEPS as usize, 0.01)
    };
    Run::new(&mut task, &plan, folder, Existing::Overwrite)?.train(&mut |_| ControlFlow::Continue(()))?;
    Ok(task)
}

/// Gives how often the GPU's task was called.
fn assert_ends_as_on_the_cpu(options: Options, device: Device) -> Result<u64> {
    let folder = tempfile::tempdir().unwrap();
    let first = Reverser::new(&mut Rng::new(0))?.weights().tensors;
    let expected = train(Device::Cpu, options, folder.path())?.model.weights().tensors;
    let task = train(device, options, folder.path())?;
    for (key, got) in task.model.weights().tensors {
        let farthest = |a: &Tensor| {
            values(a).iter().zip(values(&expected[&key])).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
        };
        let error = farthest(&got);
        let moved = farthest(&first[&key]);
        assert!(error < 1e-3 * moved, "{key} has moved by {moved:e}, and is off by {error:e}");
    }
    Ok(task.calls)
}

#[test]
fn the_guides_model_ends_at_the_cpus_weights_eagerly_or_replayed() {
    on_gpu(|device| {
        assert_eq!(assert_ends_as_on_the_cpu(Options::default(), device)?, STEPS);
        let replayed = Options { asks_for_capture: true, ..Options::default() };
        assert_eq!(assert_ends_as_on_the_cpu(replayed, device)?, 2, "one eager step and one capture");
        Ok(())
    });
}

#[test]
fn a_step_with_a_schedule_a_branch_and_an_item_ends_at_the_cpus_weights() {
    on_gpu(|device| {
        let options = Options { uses_host_values: true, ..Options::default() };
        assert_eq!(assert_ends_as_on_the_cpu(options, device)?, STEPS);
        let folder = tempfile::tempdir().unwrap();
        let replayed = train(device, Options { asks_for_capture: true, ..options }, folder.path());
        assert_refused(replayed.map(drop), &["capture"]);
        Ok(())
    });
}

#[test]
fn a_stray_token_in_a_replay_ends_the_run_and_is_never_saved() {
    on_gpu(|device| {
        let folder = tempfile::tempdir().unwrap();
        // With seed 0, this sample comes between the checkpoints of steps 2 and 4.
        let options = Options { asks_for_capture: true, stray_sample: Some(0), ..Options::default() };
        assert_refused(
            train(device, options, folder.path()).map(drop),
            &["embedding", "index 10", "replayed"],
        );
        let checkpoint = Weights::read(folder.path().join(Run::CHECKPOINT))?;
        assert_eq!(checkpoint.tensors["state.adam.0.step"].item()?, 2.0);
        Ok(())
    });
}
