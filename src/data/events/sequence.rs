//! A recording as a sequence of steps, and the windows that are cut from it.

use std::ops::Range;

use super::frames::{Cell, FrameEncoder, FrameSettings};
use super::{Label, LabelledRecording, Recording, Sensor};
use crate::error::ensure;
use crate::{Error, Result};

/// The pupil at the start of a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Target {
    /// The centre, as a share of the sensor's width.
    pub x: f32,
    /// The centre, as a share of the sensor's height.
    pub y: f32,
    /// Whether the eye is closed.
    pub closed: bool,
}

/// Consecutive steps as dense frames.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Window {
    /// The steps, channels, rows and columns of `frames`.
    pub shape: [usize; 4],
    /// The frames, in row-major order.
    pub frames: Vec<f32>,
    /// One target a step, or none if the recording has no labels.
    pub targets: Vec<Target>,
}

/// The frames of a whole recording, on a grid of steps that starts at its first event.
///
/// Only the cells that are not zero are kept, and the events are no longer needed.
#[derive(Clone, Debug, PartialEq)]
pub struct Sequence {
    name: String,
    sensor: Sensor,
    settings: FrameSettings,
    start_us: i64,
    cells: Vec<Cell>,
    /// Step `k` has the cells from `bounds[k]` up to `bounds[k + 1]`.
    bounds: Vec<usize>,
    targets: Vec<Target>,
}

impl Sequence {
    /// The steps up to the one that holds the last event, without targets.
    pub fn new(recording: &Recording, settings: &FrameSettings) -> Result<Self> {
        let encoder = FrameEncoder::new(settings, recording.sensor())?;
        let steps = (recording.duration_us() / settings.step_us()) as usize + 1;
        Ok(Self::encode(recording, settings, encoder, steps))
    }

    /// The steps that start at a label, with that label as their target.
    pub fn labelled(labelled: &LabelledRecording, settings: &FrameSettings) -> Result<Self> {
        let (recording, step_ms) = (labelled.recording(), settings.step_ms);
        let sensor = recording.sensor();
        let encoder = FrameEncoder::new(settings, sensor)?;
        ensure!(
            step_ms.is_multiple_of(Label::PERIOD_MS),
            "Sequence::labelled",
            "steps of {step_ms} ms do not start at labels, which come every {} ms",
            Label::PERIOD_MS
        );
        let target = |label: &Label| Target {
            x: label.x / f32::from(sensor.width),
            y: label.y / f32::from(sensor.height),
            closed: label.closed,
        };
        let labels_per_step = (step_ms / Label::PERIOD_MS) as usize;
        let targets: Vec<Target> = labelled.labels().iter().step_by(labels_per_step).map(target).collect();
        let steps = targets.len();
        Ok(Self { targets, ..Self::encode(recording, settings, encoder, steps) })
    }

    fn encode(
        recording: &Recording,
        settings: &FrameSettings,
        mut encoder: FrameEncoder,
        steps: usize,
    ) -> Self {
        let mut sequence = Self {
            name: recording.name().into(),
            sensor: recording.sensor(),
            settings: *settings,
            start_us: recording.start_us(),
            cells: Vec::new(),
            bounds: vec![0],
            targets: Vec::new(),
        };
        let mut remaining = recording.events();
        for step in 0..steps {
            let start_us = sequence.time_us(step);
            let count = remaining.partition_point(|event| event.t.abs_diff(start_us) < settings.step_us());
            encoder.encode(&remaining[..count], start_us, &mut sequence.cells);
            sequence.bounds.push(sequence.cells.len());
            remaining = &remaining[count..];
        }
        sequence.cells.shrink_to_fit();
        sequence
    }

    /// The name of the recording.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The sensor of the recording, which turns targets back into pixels.
    pub fn sensor(&self) -> Sensor {
        self.sensor
    }

    /// The number of steps, at least 1.
    pub fn steps(&self) -> usize {
        self.bounds.len() - 1
    }

    /// The instant at which a step starts, and which its target is for, on the recording's clock.
    pub fn time_us(&self, step: usize) -> i64 {
        self.start_us.saturating_add_unsigned(self.settings.step_us().saturating_mul(step as u64))
    }

    /// One target a step, or none if the recording has no labels.
    pub fn targets(&self) -> &[Target] {
        &self.targets
    }

    /// The windows of `length` steps that start at 0, `stride`, `2 * stride`, ..., and one that ends on the last
    /// step. A sequence shorter than `length` is one short window.
    pub fn window_ranges(&self, length: usize, stride: usize) -> Result<Vec<Range<usize>>> {
        ensure!(
            length > 0 && stride > 0,
            "Sequence::window_ranges",
            "length and stride must be at least 1, not {length} and {stride}"
        );
        let length = length.min(self.steps());
        let last_start = self.steps() - length;
        let starts = (0..last_start).step_by(stride).chain([last_start]);
        Ok(starts.map(|start| start..start + length).collect())
    }

    /// The frames and targets of `steps`.
    pub fn window(&self, steps: Range<usize>) -> Result<Window> {
        ensure!(
            !steps.is_empty() && steps.end <= self.steps(),
            "Sequence::window",
            "{steps:?} is not a window of {}, which has {} steps",
            self.name,
            self.steps()
        );
        let [channels, height, width] = self.settings.shape();
        let frame_cells = channels * height * width;
        let window_cells = steps.len().saturating_mul(frame_cells);
        let mut frames = Vec::new();
        let bytes = window_cells.saturating_mul(size_of::<f32>());
        frames
            .try_reserve_exact(window_cells)
            .map_err(|_| Error::out_of_memory(crate::Device::Cpu, bytes))?;
        frames.resize(window_cells, 0.0);

        for (frame, step) in frames.chunks_exact_mut(frame_cells).zip(steps.clone()) {
            for cell in &self.cells[self.bounds[step]..self.bounds[step + 1]] {
                frame[cell.index as usize] = cell.value;
            }
        }
        let shape = [steps.len(), channels, height, width];
        Ok(Window { shape, frames, targets: self.targets.get(steps).unwrap_or_default().to_vec() })
    }
}
