//! A network with its preprocessing: from a recording to positions, and to and from a model file.

use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::any_network::AnyNetwork;
use super::network::RecurrentState;
use super::position::Estimate;
use super::region::TrainedRegion;
use super::{Position, TrackerConfig};
use crate::data::events::{Recording, Region, Sensor, Sequence};
use crate::error::ensure;
use crate::models::provenance::Provenance;
use crate::nn::{Mode, Module, Weights};
use crate::train::FileFormat;
use crate::{Device, Error, Result, Rng, Tensor, no_grad};

const FORMAT: FileFormat = FileFormat { kind: "MambaPupil model", version: 1 };
/// About how many steps of windows go through the network together.
const STEPS_PER_BATCH: usize = 360;

/// Tracks the pupil through whole recordings. A [`LiveTracker`](super::LiveTracker) takes events as they come.
#[derive(Debug)]
pub struct Tracker {
    pub(super) network: AnyNetwork,
    config: TrackerConfig,
    pub(super) region: Option<TrainedRegion>,
    /// What its file says that it was trained on.
    pub(super) trained_on: Provenance,
    pub(super) device: Device,
}

/// What a model file says beside the weights.
#[derive(Default, Serialize, Deserialize)]
struct Description {
    #[serde(flatten)]
    config: TrackerConfig,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    region: Option<TrainedRegion>,
}

impl Tracker {
    /// A tracker with random weights.
    pub fn new(config: TrackerConfig, device: Device, rng: &mut Rng) -> Result<Self> {
        config.check().map_err(|problem| Error::invalid("MambaPupil", problem))?;
        let network = AnyNetwork::new(config.network, config.frames.shape(), rng)?;
        network.to_device(device)?;
        Ok(Self { network, config, region: None, trained_on: Provenance::default(), device })
    }

    /// Reads a model file. One without this library's metadata is taken for the paper's model under its published
    /// keys, with or without `module.`.
    pub fn load(path: impl AsRef<Path>, device: Device) -> Result<Self> {
        let weights = Weights::read(path)?.strip_prefix("module.")?;
        let Description { config, region } =
            if FileFormat::is_stamped(&weights) { FORMAT.content(&weights)? } else { Description::default() };
        Ok(Self {
            region,
            trained_on: Provenance::in_file(&weights),
            ..Self::with_weights(config, &weights, device)?
        })
    }

    pub(super) fn with_weights(config: TrackerConfig, weights: &Weights, device: Device) -> Result<Self> {
        config.check().map_err(|problem| weights.refuse(problem))?;
        let tracker = Self::new(config, device, &mut Rng::new(0))?;
        tracker.network.load(weights)?;
        Ok(tracker)
    }

    /// The content of a file that [`load`](Self::load) reads.
    pub fn model_file(&self) -> Result<Weights> {
        FORMAT
            .stamp(self.network.weights(), &Description { config: self.config, region: self.region.clone() })
    }

    /// What the tracker was built from.
    pub fn config(&self) -> &TrackerConfig {
        &self.config
    }

    /// The region that it was trained on, whatever the sensor.
    pub fn trained_region(&self) -> Option<Region> {
        self.region.as_ref().map(|trained| trained.region)
    }

    /// Where it looks on `sensor` by default: in that region, if it was one of a sensor of this size.
    pub fn region_on(&self, sensor: Sensor) -> Option<Region> {
        self.region.as_ref()?.on(sensor)
    }

    /// The number of parameters in its network.
    pub fn parameter_count(&self) -> usize {
        self.network.parameter_count()
    }

    /// A position for each step of a recording, from its [usual region](Self::region_on) or else the whole sensor.
    pub fn track(&self, recording: &Recording) -> Result<Vec<Position>> {
        self.track_sequence(
            &Sequence::new(recording, &self.config.frames, self.region_on(recording.sensor()))?,
            1,
            &mut |_| {},
        )
    }

    /// `per_step` evenly spaced positions for each step of a sequence with this tracker's frame settings. Each is
    /// the mean over the windows that cover it. `progress` is told how many are done.
    pub fn track_sequence(
        &self,
        sequence: &Sequence,
        per_step: u32,
        progress: &mut dyn FnMut(usize),
    ) -> Result<Vec<Position>> {
        const OP: &str = "Tracker::track_sequence";
        let frames = &self.config.frames;
        ensure!(
            sequence.settings() == frames,
            OP,
            "the tracker needs {frames:?}, not {:?}",
            sequence.settings()
        );
        let max_per_step = frames.step_ms;
        ensure!(
            (1..=max_per_step).contains(&per_step),
            OP,
            "a step can have 1 to {max_per_step} positions, not {per_step}"
        );

        let mut track = Vec::new();
        let delays = (0..u64::from(per_step)).map(|part| part * frames.step_us() / u64::from(per_step));
        for sequence in delays.map_while(|delay_us| sequence.delayed(delay_us)) {
            let estimates = self.estimate(&sequence, &mut |done| progress(track.len() + done))?;
            let position =
                |(step, estimate): (_, Estimate)| estimate.position(sequence.time_us(step), sequence.view());
            track.extend(estimates.into_iter().enumerate().map(position));
        }
        track.sort_by_key(|position| position.t_us);
        Ok(track)
    }

    fn estimate(&self, sequence: &Sequence, progress: &mut dyn FnMut(usize)) -> Result<Vec<Estimate>> {
        let window = self.config.window * self.config.tracking_factor;
        let tracking_stride = self.config.tracking_stride;
        let mut by_step = vec![Vec::new(); sequence.steps()];
        let all_ranges = sequence.window_ranges(window, tracking_stride.min(window))?;
        for ranges in all_ranges.chunks(STEPS_PER_BATCH.div_ceil(window)) {
            let estimates = no_grad(|| self.estimate_windows(sequence, ranges))?;
            for (step, estimate) in ranges.iter().cloned().flatten().zip(estimates) {
                by_step[step].push(estimate);
            }
            progress(ranges[ranges.len() - 1].end);
        }
        Ok(by_step.iter().map(|estimates| Estimate::merge(estimates)).collect())
    }

    /// The estimates for consecutive windows, one window after the other.
    fn estimate_windows(&self, sequence: &Sequence, ranges: &[Range<usize>]) -> Result<Vec<Estimate>> {
        let first = ranges[0].start;
        let covered = sequence.window(first..ranges[ranges.len() - 1].end)?;
        let frames = Tensor::from_slice(&covered.frames, &covered.shape)?.to_device(self.device)?;
        let gather_windows = |features: &Tensor| {
            let windows = ranges.iter().map(|steps| features.narrow(0, steps.start - first, steps.len()));
            Tensor::stack(&windows.collect::<Result<Vec<_>>>()?, 0)
        };
        let by_frame = self.network.encode(&frames, &mut Mode::Eval)?;
        let features = by_frame.iter().map(gather_windows).collect::<Result<Vec<_>>>()?;
        drop(by_frame);
        let output = self.network.decode(&features, &mut RecurrentState::default(), &mut Mode::Eval)?;
        output.estimates(&mut None)
    }
}
