//! A network with its preprocessing: from a recording to positions, and to and from a model file.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::windows::stack_frames;
use super::{MambaPupil, MambaPupilConfig};
use crate::data::events::{FrameSettings, Recording, Sequence};
use crate::error::ensure;
use crate::models::limits::check_sizes;
use crate::nn::{Mode, Module, Weights};
use crate::train::FileFormat;
use crate::{Device, Error, Result, Rng, no_grad};

const FORMAT: FileFormat = FileFormat { kind: "MambaPupil model", version: 1 };
const WINDOWS_AT_ONCE: usize = 4;

/// All that is needed to rebuild a [`Tracker`] but its weights. The default is the paper's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrackerConfig {
    /// The sizes of the network.
    pub network: MambaPupilConfig,
    /// How events become frames.
    pub frames: FrameSettings,
    /// The steps that the network sees at once.
    pub window: usize,
    /// The steps from one window to the next in tracking, or a whole window if that is less.
    pub tracking_stride: usize,
    /// The mean position in the training data, as shares of the sensor, if it is known.
    pub training_mean: Option<[f64; 2]>,
}

impl Default for TrackerConfig {
    fn default() -> Self {
        let (network, frames) = Default::default();
        Self { network, frames, window: 45, tracking_stride: 10, training_mean: None }
    }
}

impl TrackerConfig {
    fn check(&self) -> Result<(), String> {
        let MambaPupilConfig { channels: [first, second, third], hidden, head, dropout, band_dropout } =
            self.network;
        if let Some(share) = [dropout, band_dropout].into_iter().find(|share| !(0.0..1.0).contains(share)) {
            return Err(format!("dropout must be from 0 up to 1, not {share}"));
        }
        let first_map = [self.window, first, self.frames.height, self.frames.width];
        check_sizes(&[
            ("the first convolution's channels", first, 256),
            ("the second convolution's channels", second, 1024),
            ("the third convolution's channels", third, 2048),
            ("the hidden size", hidden, 512),
            ("the head's width", head, 4096),
            ("the window", self.window, 1000),
            ("the tracking stride", self.tracking_stride, 1000),
            ("window x channels x frame size", first_map.into_iter().fold(1, usize::saturating_mul), 1 << 27),
        ])
    }
}

/// The pupil's centre at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Position {
    /// Microseconds on the recording's clock.
    pub t_us: i64,
    /// Sensor pixels from the left.
    pub x: f32,
    /// Sensor pixels from the top.
    pub y: f32,
}

/// Follows the pupil through recordings.
#[derive(Debug)]
pub struct Tracker {
    pub(super) network: MambaPupil,
    config: TrackerConfig,
    pub(super) device: Device,
}

impl Tracker {
    /// A tracker with random weights.
    pub fn new(config: TrackerConfig, device: Device, rng: &mut Rng) -> Result<Self> {
        config.check().map_err(|problem| Error::invalid("MambaPupil", problem))?;
        let network = MambaPupil::new(config.network, rng)?;
        network.to_device(device)?;
        Ok(Self { network, config, device })
    }

    /// Reads a model file. One without this library's metadata is taken for the paper's model under its published
    /// keys, with or without `module.`.
    pub fn load(path: impl AsRef<Path>, device: Device) -> Result<Self> {
        let weights = Weights::read(path)?.strip_prefix("module.")?;
        let config: TrackerConfig = if FileFormat::is_stamped(&weights) {
            FORMAT.content(&weights)?
        } else {
            TrackerConfig::default()
        };
        config.check().map_err(|problem| weights.refuse(problem))?;
        let tracker = Self::new(config, device, &mut Rng::new(0))?;
        tracker.network.load(&weights)?;
        Ok(tracker)
    }

    /// The content of a file that [`load`](Self::load) reads.
    pub fn model_file(&self) -> Result<Weights> {
        FORMAT.stamp(self.network.weights(), &self.config)
    }

    /// What the tracker was built from.
    pub fn config(&self) -> &TrackerConfig {
        &self.config
    }

    /// The position at the start of each step: the mean of the answers of all windows that cover it.
    pub fn track(&self, recording: &Recording) -> Result<Vec<Position>> {
        self.track_sequence(&Sequence::new(recording, &self.config.frames)?, &mut |_| {})
    }

    /// The same for a sequence made with this tracker's frame settings. `progress` is told the steps done.
    pub fn track_sequence(
        &self,
        sequence: &Sequence,
        progress: &mut dyn FnMut(usize),
    ) -> Result<Vec<Position>> {
        let TrackerConfig { window, tracking_stride, .. } = self.config;
        let mut totals = vec![([0.0f32; 2], 0.0f32); sequence.steps()];
        for ranges in sequence.window_ranges(window, tracking_stride.min(window))?.chunks(WINDOWS_AT_ONCE) {
            let windows =
                ranges.iter().map(|steps| sequence.window(steps.clone())).collect::<Result<Vec<_>>>()?;
            let frames = stack_frames(&windows)?.to_device(self.device)?;
            let answers = no_grad(|| self.network.forward(&frames, &mut Mode::Eval))?.to_vec::<f32>()?;
            ensure!(
                answers.iter().all(|x| x.is_finite()),
                "MambaPupil",
                "the weights give positions that are not finite"
            );
            for (step, answer) in ranges.iter().cloned().flatten().zip(answers.chunks_exact(2)) {
                let ([x, y], count) = totals[step];
                totals[step] = ([x + answer[0], y + answer[1]], count + 1.0);
            }
            progress(ranges[ranges.len() - 1].end);
        }
        let [width, height] = [sequence.sensor().width, sequence.sensor().height].map(f32::from);
        let position = |(step, ([x, y], count)): (usize, ([f32; 2], f32))| Position {
            t_us: sequence.time_us(step),
            x: x / count * width,
            y: y / count * height,
        };
        Ok(totals.into_iter().enumerate().map(position).collect())
    }
}
