//! The training loop.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::checkpoint::Checkpoint;
use super::folder::{BEST, CHECKPOINT, LOG, METRICS, MODEL, REPORT, RunFolder};
use super::plan::ResolvedPlan;
use super::settings::{INIT, INIT_METADATA, INIT_SAW_VALIDATION, Settings};
use super::{Best, Existing, History, Loader, Metrics, Plan, Task, replace_file};
use crate::nn::{CapturedStep, Weights};
use crate::optim::RateSchedule;
use crate::{DType, Device, Error, Precision, Result, Rng, Tensor};

/// Losses are read back at least this often, so that a run that has diverged does not go on for long.
const MAX_PENDING_STEPS: usize = 20;
/// A GPU can get from one evaluation to the next in less time than a large checkpoint takes to write.
const LARGE_CHECKPOINT_BYTES: usize = 10_000_000;
const LARGE_CHECKPOINT_INTERVAL: Duration = Duration::from_secs(30);
const LOADER_STREAM: u64 = 0;
const STEP_STREAM: u64 = 1;
/// The key in a model file's metadata that says which weights of a run it holds.
const SELECTION: &str = "oculograd.selection";

/// What [`Run::with_options`] takes beyond a task, a plan and a folder.
///
/// ```no_run
/// # use oculograd::train::{Existing, Length, Plan, Run, RunOptions, Task};
/// # fn train(task: &mut dyn Task) -> oculograd::Result<()> {
/// let plan = Plan { warmup: Some(Length::Steps(100)), ..Plan::new(Length::Steps(1000), 32, 1e-3) };
/// let decay = oculograd::optim::LinearDecay { start: 1e-3, end: 0.0, length: 900.0 };
/// let options = RunOptions { existing: Existing::Resume, schedule: Some(&decay), ..Default::default() };
/// let run = Run::with_options(task, &plan, "runs/a".as_ref(), options)?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Default)]
pub struct RunOptions<'a> {
    /// What to do about the files of an earlier run.
    pub existing: Existing,
    /// A JSON object of further settings to store, and to compare on resuming, such as a program's own.
    pub settings: Option<Value>,
    /// The learning rates, in place of those of the plan's `learning_rate` and `schedule`. Its positions are steps
    /// from the end of the plan's warm-up. The checkpoint stores a checksum of the rates, and resumes only with a
    /// schedule that gives the same ones.
    pub schedule: Option<&'a dyn RateSchedule>,
    /// The names of files that the caller adds to the folder. [`Existing`] treats them as the run's own.
    pub extra_files: &'a [&'a str],
    /// A sentence of advice for the error that says that the checkpoint was made with other data.
    pub other_data_hint: Option<&'a str>,
}

/// The training of one task in one folder.
///
/// The folder gets `checkpoint.safetensors`, `log.csv` and `best.safetensors` as the run goes, and
/// `model.safetensors` and `metrics.json` at its end. Make and train it inside one [`Precision::scope`], if any.
///
/// ```
/// use std::ops::ControlFlow;
/// use std::sync::Arc;
///
/// use oculograd::nn::{Linear, Module, Weights};
/// use oculograd::optim::Adam;
/// use oculograd::train::{Dataset, Existing, Goal, Length, Metrics, Plan, Run, Task};
/// use oculograd::{DType, Device, Result, Rng, Tensor};
///
/// struct Noise;
///
/// impl Dataset for Noise {
///     fn samples(&self) -> usize { 64 }
///     fn batch(&self, indices: &[usize], rng: &mut Rng) -> Result<Vec<Tensor>> {
///         Ok(vec![Tensor::randn(&[indices.len(), 2], DType::F32, rng)?])
///     }
/// }
///
/// oculograd::module! {
///     struct LearnIdentity { layer: Linear, adam: Adam }
/// }
///
/// impl Task for LearnIdentity {
///     fn dataset(&self) -> Arc<dyn Dataset> { Arc::new(Noise) }
///     fn device(&self) -> Device { Device::Cpu }
///     fn settings(&self) -> serde_json::Value { serde_json::json!({}) }
///     fn loss_names(&self) -> &'static [&'static str] { &["loss"] }
///     fn goal(&self) -> Goal { Goal::Lowest("error") }
///     fn model(&self) -> Result<Weights> { Ok(self.layer.weights()) }
///     fn set_learning_rate(&mut self, rate: f64) -> Result<()> { self.adam.set_learning_rate(rate) }
///
///     fn step(&mut self, batch: &[Tensor], _: Rng) -> Result<Vec<Tensor>> {
///         let loss = self.layer.forward(&batch[0])?.mse_loss(&batch[0])?;
///         self.adam.step(&loss.backward()?).map(|()| vec![loss])
///     }
///
///     fn evaluate(&self) -> Result<Metrics> {
///         let x = Tensor::ones(&[2], DType::F32)?;
///         Ok([("error".into(), Some(self.layer.forward(&x)?.l1_loss(&x)?.item()?))].into())
///     }
/// }
///
/// # let temporary = tempfile::tempdir().unwrap();
/// # let folder = temporary.path();
/// let layer = Linear::new(2, 2, &mut Rng::new(0))?;
/// let mut task = LearnIdentity { adam: Adam::new(layer.parameters(), Default::default())?, layer };
/// let mut run = Run::new(&mut task, &Plan::new(Length::Steps(200), 16, 0.05), folder, Existing::Resume)?;
/// run.train(&mut |_| ControlFlow::Continue(()))?;
/// assert!(run.history().latest_metrics().unwrap()["error"] < Some(0.01));
/// # Ok::<(), oculograd::Error>(())
/// ```
pub struct Run<'a> {
    task: &'a mut dyn Task,
    captured: CapturedStep,
    plan: ResolvedPlan,
    custom_schedule: Option<&'a dyn RateSchedule>,
    folder: RunFolder,
    state: Checkpoint,
    /// The losses of the latest steps, still on the device.
    pending_losses: Vec<Vec<Tensor>>,
    /// The step of the checkpoint on disk.
    saved_step: Option<u64>,
    /// When this process last wrote a checkpoint.
    saved_at: Option<Instant>,
}

impl<'a> Run<'a> {
    /// The name of the checkpoint in a run's folder.
    pub const CHECKPOINT: &'static str = CHECKPOINT;

    /// Claims `folder`, and loads its checkpoint into `task` if there is one to resume. Fails if that was made
    /// with other settings or data, or if another run is using the folder. [`StoredSettings`](super::StoredSettings)
    /// reads the settings to resume under.
    pub fn new(task: &'a mut dyn Task, plan: &Plan, folder: &Path, existing: Existing) -> Result<Self> {
        Self::with_options(task, plan, folder, RunOptions { existing, ..Default::default() })
    }

    /// The same, with a JSON object of further settings to store and compare, such as a program's own.
    pub fn with_settings(
        task: &'a mut dyn Task,
        plan: &Plan,
        folder: &Path,
        existing: Existing,
        further: Value,
    ) -> Result<Self> {
        Self::with_options(
            task,
            plan,
            folder,
            RunOptions { existing, settings: Some(further), ..Default::default() },
        )
    }

    /// The same, with any of the [`RunOptions`].
    pub fn with_options(
        task: &'a mut dyn Task,
        plan: &Plan,
        folder: &Path,
        options: RunOptions<'a>,
    ) -> Result<Self> {
        let plan = plan.resolve(task.dataset().samples())?;
        let mut run_settings = json!(plan);
        run_settings["precision"] = json!(Precision::current().to_string());
        if let Some(schedule) = options.schedule {
            run_settings["schedule_custom"] = json!(plan.fingerprint(schedule)?);
        }
        let further_settings = options.settings.unwrap_or_else(|| json!({}));
        let mut state = Checkpoint::new(Settings::new(&[run_settings, task.settings(), further_settings]));
        let folder = RunFolder::claim(folder, options.existing, options.extra_files)?;
        let mut saved_step = None;
        if folder.file(CHECKPOINT).exists() {
            state.restore(task, &folder.file(CHECKPOINT), options.other_data_hint)?;
            saved_step = Some(state.history.step);
        }
        Ok(Self {
            task,
            captured: CapturedStep::new(),
            plan,
            custom_schedule: options.schedule,
            folder,
            state,
            pending_losses: Vec::new(),
            saved_step,
            saved_at: None,
        })
    }

    /// Trains to the end, or until `after_step` breaks; then it writes a checkpoint, and can be called again.
    ///
    /// A loss or a weight that is not finite is an error, and is never saved. After an error, continue with a new
    /// `Run` that resumes.
    pub fn train(&mut self, after_step: &mut dyn FnMut(&History) -> ControlFlow<()>) -> Result<()> {
        let ResolvedPlan { seed, batch, steps, .. } = self.plan;
        let rng = Rng::new(seed);
        let remaining = self.history().step..steps;
        for batch in Loader::new(self.task.dataset(), batch, remaining, rng.fork(LOADER_STREAM))? {
            self.step(&batch?, &rng.fork(STEP_STREAM))?;
            let stop = after_step(self.history()).is_break();
            if stop || self.is_checkpoint_due() {
                self.save()?;
            }
            if stop {
                break;
            }
        }
        if self.is_finished() { self.write_results() } else { Ok(()) }
    }

    /// What has happened so far, in earlier processes too.
    pub fn history(&self) -> &History {
        &self.state.history
    }

    /// The task.
    pub fn task(&self) -> &dyn Task {
        self.task
    }

    /// The settings of the plan and of the task, by dotted name.
    pub fn settings(&self) -> &BTreeMap<String, Value> {
        &self.state.settings.0
    }

    /// The length of the whole run.
    pub fn steps(&self) -> u64 {
        self.plan.steps
    }

    /// Whether every step has been taken.
    pub fn is_finished(&self) -> bool {
        self.history().step >= self.steps()
    }

    /// The content of `metrics.json`: the latest scores, the steps, and the best scores under a name of their own.
    pub fn summary(&self) -> Value {
        let History { step, best, .. } = self.history();
        let mut summary = json!(self.history().latest_metrics());
        summary["steps"] = json!(step);
        if self.settings().get(INIT).is_some_and(|init| !init.is_null()) {
            summary[INIT_SAW_VALIDATION] = json!(self.settings().get(INIT_SAW_VALIDATION));
        }
        if let Some(Best { step, metrics }) = best {
            summary["best_on_validation"] =
                json!({ "chosen_by": self.task.goal().metric(), "step": step, "metrics": metrics });
        }
        summary
    }

    /// Where the final weights go.
    pub fn model_path(&self) -> PathBuf {
        self.folder.file(MODEL)
    }

    /// Where a page about the run may be put, to be kept and overwritten with the run's own files.
    pub fn report_path(&self) -> PathBuf {
        self.folder.file(REPORT)
    }

    fn step(&mut self, batch: &[Tensor], rng: &Rng) -> Result<()> {
        let step_index = self.history().step;
        let device = self.task.device();
        let batch =
            batch.iter().map(|tensor| tensor.detach().to_device(device)).collect::<Result<Vec<_>>>()?;
        let rate = self.plan.rate(step_index, self.custom_schedule);
        self.task.set_learning_rate(rate)?;
        let rng = rng.fork(step_index);
        let losses = if self.task.is_capturable() {
            self.captured.run(&batch, rng, |batch, rng| self.task.step(batch, rng))?
        } else {
            self.task.step(&batch, rng)?
        };
        self.pending_losses.push(losses.iter().map(Tensor::detach).collect());

        let done = step_index + 1;
        self.state.history.step = done;
        if self.plan.logs_after(done) || self.pending_losses.len() >= MAX_PENDING_STEPS {
            self.read_losses()?;
        }
        if self.plan.logs_after(done) {
            let metrics = if self.plan.evaluates_after(done) { self.evaluate()? } else { Metrics::new() };
            self.state.history.add_row(self.plan.epochs(done), rate, metrics);
        }
        Ok(())
    }

    fn read_losses(&mut self) -> Result<()> {
        let first = self.history().step + 1 - self.pending_losses.len() as u64;
        for (step, losses) in (first..).zip(std::mem::take(&mut self.pending_losses)) {
            let losses = losses.iter().map(Tensor::item).collect::<Result<Vec<_>>>()?;
            if let Some(loss) = losses.iter().find(|loss| !loss.is_finite()) {
                return Err(self.diverged(format!("the loss of step {step} is {loss}")));
            }
            self.state.history.add_losses(&losses);
        }
        Ok(())
    }

    fn evaluate(&mut self) -> Result<Metrics> {
        self.check_weights()?;
        let metrics = match self.task.evaluate() {
            // Dropping the CUDA graphs frees their memory. The next step captures them again.
            Err(Error::OutOfMemory { .. }) if self.task.is_capturable() => {
                self.captured = CapturedStep::new();
                self.task.evaluate()?
            }
            metrics => metrics?,
        };
        self.task.goal().check(&metrics)?;
        let Checkpoint { history, best_weights, .. } = &mut self.state;
        if history.best.as_ref().is_none_or(|best| self.task.goal().prefers(&metrics, &best.metrics)) {
            // A copy on the GPU would share the parameters' memory. The optimizer could then no longer update them
            // in place, and the step would have to be captured again.
            let on_cpu = |(key, tensor): (String, Tensor)| Ok((key, tensor.to_device(Device::Cpu)?));
            *best_weights = self.task.model()?.tensors.into_iter().map(on_cpu).collect::<Result<_>>()?;
            history.best = Some(Best { step: history.step, metrics: metrics.clone() });
        }
        Ok(metrics)
    }

    /// A step can ruin the weights while its own loss, taken before the update, is still finite.
    fn check_weights(&self) -> Result<()> {
        let mut weights = self.task.weights().tensors;
        weights.retain(|_, tensor| tensor.dtype().is_float());
        if weights.is_empty() {
            return Ok(());
        }
        // Times 0, a finite number is 0 and any other is NaN, so the sum cannot overflow.
        let nan_probe =
            |tensor: &Tensor| tensor.mul(0.0)?.sum()?.to_dtype(DType::F32)?.to_device(self.task.device());
        let probes = weights.values().map(nan_probe).collect::<Result<Vec<_>>>()?;
        // Read together, since each read waits for a GPU.
        let probes = Tensor::stack(&probes, 0)?.to_vec::<f32>()?;
        match weights.keys().zip(probes).find(|(_, probe)| probe.is_nan()) {
            Some((key, _)) => {
                Err(self.diverged(format!("{key} is not finite after step {}", self.history().step)))
            }
            None => Ok(()),
        }
    }

    fn diverged(&self, symptom: String) -> Error {
        let kept = match self.saved_step {
            Some(step) => {
                format!("{} is kept as it was at step {step}", self.folder.file(CHECKPOINT).display())
            }
            None => "there is no checkpoint yet".into(),
        };
        Error::invalid(
            "train",
            format!("{symptom}, so the run stops; {kept}. A lower learning rate may help"),
        )
    }

    fn is_checkpoint_due(&self) -> bool {
        let done = self.history().step;
        match self.plan.checkpoint_every {
            _ if self.is_finished() => true,
            Some(steps) => done.is_multiple_of(steps),
            None => self.plan.evaluates_after(done) && !self.wrote_large_checkpoint_recently(),
        }
    }

    fn wrote_large_checkpoint_recently(&self) -> bool {
        let bytes =
            || self.task.weights().tensors.values().map(|x| x.numel() * x.dtype().size()).sum::<usize>();
        self.saved_at.is_some_and(|time| time.elapsed() < LARGE_CHECKPOINT_INTERVAL)
            && bytes() > LARGE_CHECKPOINT_BYTES
    }

    fn save(&mut self) -> Result<()> {
        self.read_losses()?;
        self.check_weights()?;
        self.state.write(self.task, &self.folder.file(CHECKPOINT))?;
        self.saved_step = Some(self.history().step);
        self.saved_at = Some(Instant::now());
        if self.is_finished() { Ok(()) } else { self.write_progress() }
    }

    /// Writes the log and the best weights, which both follow from the checkpoint.
    fn write_progress(&self) -> Result<()> {
        replace_file(&self.folder.file(LOG), self.history().to_csv(self.task.loss_names()).as_bytes())?;
        let Some(Best { step, .. }) = &self.history().best else { return Ok(()) };
        let metric = self.task.goal().metric();
        let mut best = self.model_file(format!("step {step}, the best {metric} on validation data"))?;
        best.tensors.clone_from(&self.state.best_weights);
        best.write(self.folder.file(BEST))
    }

    fn model_file(&self, selection: String) -> Result<Weights> {
        let mut model = self.task.model()?;
        model.metadata.insert(SELECTION.into(), selection);
        if let Some(init) = self.settings().get(INIT).and_then(Value::as_str) {
            model.metadata.insert(INIT_METADATA.into(), init.into());
        }
        Ok(model)
    }

    fn write_results(&self) -> Result<()> {
        self.write_progress()?;
        self.model_file(format!("step {}, the last", self.steps()))?.write(self.model_path())?;
        replace_file(&self.folder.file(METRICS), format!("{:#}\n", self.summary()).as_bytes())
    }
}
