//! A recording as a sequence of steps, and the windows that are cut from it.

use std::ops::Range;

use super::canvas::Canvas;
use super::label_track::LabelTrack;
use super::{FrameSettings, Region, View};
use crate::Result;
use crate::data::events::{Event, Label, LabelledRecording, Recording};
use crate::error::ensure;

/// The pupil at the instant of a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Target {
    /// The centre, as a fraction of the frame's width.
    pub x: f32,
    /// The centre, as a fraction of the frame's height.
    pub y: f32,
    /// Whether the eye is closed.
    pub closed: bool,
}

impl Target {
    const UNKNOWN: Self = Self { x: f32::NAN, y: f32::NAN, closed: false };

    /// Whether it has a position. In a gap between labels with times, its x and y are NaN.
    pub fn is_known(&self) -> bool {
        !self.x.is_nan()
    }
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

/// A recording on a grid of steps that starts at its first event. Frames are drawn when a window asks for them.
#[derive(Clone, Debug, PartialEq)]
pub struct Sequence {
    recording: Recording,
    labels: LabelTrack,
    settings: FrameSettings,
    view: View,
    /// From the first event to the start of the first step.
    delay_us: u64,
}

impl Sequence {
    /// The steps whose instant is not after the last event, seen in `region` or else on the whole sensor.
    pub fn new(recording: &Recording, settings: &FrameSettings, region: Option<Region>) -> Result<Self> {
        Self::with_labels(recording, LabelTrack::default(), settings, region)
    }

    /// The steps whose instant is not after the last label, or for labels with times the last event.
    pub fn labelled(
        labelled: &LabelledRecording,
        settings: &FrameSettings,
        region: Option<Region>,
    ) -> Result<Self> {
        Self::with_labels(labelled.recording(), LabelTrack::of(labelled), settings, region)
    }

    fn with_labels(
        recording: &Recording,
        labels: LabelTrack,
        settings: &FrameSettings,
        region: Option<Region>,
    ) -> Result<Self> {
        let name = recording.name();
        let view = View::new(recording.sensor(), region, settings)?;
        let has_event_in_view = recording.events().iter().any(|event| view.position(event).is_some());
        ensure!(has_event_in_view, "region", "{name} has no event in {} (X,Y,WIDTH,HEIGHT)", view.region());
        let in_view = labels.labels().iter().filter(|label| view.contains([label.x, label.y])).count();
        ensure!(
            2 * in_view >= labels.labels().len(),
            "region",
            "most labels of {name} are outside {} (X,Y,WIDTH,HEIGHT)",
            view.region()
        );
        let sequence = Self { recording: recording.clone(), labels, settings: *settings, view, delay_us: 0 };
        ensure!(sequence.steps() > 0, "Sequence", "{name} is shorter than a step of {} ms", settings.step_ms);
        Ok(sequence)
    }

    /// The same recording on a grid that starts later, if a step is left.
    pub fn delayed(&self, delay_us: u64) -> Option<Self> {
        Some(Self { delay_us: self.delay_us.saturating_add(delay_us), ..self.clone() })
            .filter(|sequence| sequence.steps() > 0)
    }

    /// The events.
    pub fn recording(&self) -> &Recording {
        &self.recording
    }

    /// How the frames are made.
    pub fn settings(&self) -> &FrameSettings {
        &self.settings
    }

    /// What turns targets back into sensor pixels.
    pub fn view(&self) -> &View {
        &self.view
    }

    /// The number of steps, at least 1.
    pub fn steps(&self) -> usize {
        let remaining_us =
            self.span_us().checked_sub(self.delay_us.saturating_add(self.settings.target_offset_us()));
        remaining_us.map_or(0, |remaining_us| (remaining_us / self.settings.step_us()) as usize + 1)
    }

    /// The instant that a step's position is for, on the recording's clock.
    pub fn time_us(&self, step: usize) -> i64 {
        let elapsed_us = self.step_start_us(step).saturating_add(self.settings.target_offset_us());
        self.recording.start_us().saturating_add_unsigned(elapsed_us)
    }

    /// The pupil at an instant on the recording's clock, if the labels cover it. Between two it is interpolated.
    pub fn target_at(&self, t_us: i64) -> Option<Target> {
        let elapsed_us = u64::try_from(t_us.checked_sub(self.recording.start_us())?).ok()?;
        self.target_at_elapsed(elapsed_us).filter(|target| target.is_known() && elapsed_us <= self.span_us())
    }

    /// Whether its labels have times of their own, so that some targets may not be [known](Target::is_known).
    pub fn may_have_gaps(&self) -> bool {
        self.labels.has_own_times()
    }

    /// One target a step, or none if the recording has no labels.
    pub fn targets(&self) -> Vec<Target> {
        self.window_targets(0..self.steps())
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
        self.check_window(&steps)?;
        let mut canvas = Canvas::zeroed(&self.settings, steps.len())?;
        self.draw_events(&steps, &mut canvas);
        let shape = self.settings.window_shape(steps.len());
        Ok(Window { shape, frames: canvas.finish(), targets: self.window_targets(steps) })
    }

    pub(in crate::data) fn check_window(&self, steps: &Range<usize>) -> Result<()> {
        ensure!(
            !steps.is_empty() && steps.end <= self.steps(),
            "Sequence::window",
            "{steps:?} is not a window of {}, which has {} steps",
            self.recording.name(),
            self.steps()
        );
        Ok(())
    }

    pub(in crate::data) fn draw_events(&self, steps: &Range<usize>, canvas: &mut Canvas<Vec<f32>>) {
        let interval_us = self.step_start_us(steps.start)..self.step_start_us(steps.end);
        self.events(interval_us)
            .for_each(|(elapsed_us, position, polarity)| canvas.draw(elapsed_us, position, polarity));
    }

    pub(in crate::data) fn window_targets(&self, steps: Range<usize>) -> Vec<Target> {
        steps
            .map_while(|step| {
                self.target_at_elapsed(self.step_start_us(step) + self.settings.target_offset_us())
            })
            .collect()
    }

    /// The events in view during an interval, which is counted from the first event. Each is its time from the
    /// interval's start, its position in cells, and its polarity.
    pub(in crate::data) fn events(
        &self,
        interval_us: Range<u64>,
    ) -> impl Iterator<Item = (u64, [f32; 2], bool)> {
        let events = self.recording.events();
        let elapsed_us = |event: &Event| event.t.abs_diff(self.recording.start_us());
        let [first, end] = [interval_us.start, interval_us.end]
            .map(|us| events.partition_point(|event| elapsed_us(event) < us));
        events[first..end].iter().filter_map(move |event| {
            Some((elapsed_us(event) - interval_us.start, self.view.position(event)?, event.polarity))
        })
    }

    /// The target `elapsed_us` after the first event, unless the recording has no labels.
    pub(in crate::data) fn target_at_elapsed(&self, elapsed_us: u64) -> Option<Target> {
        let Some(Label { x, y, closed }) = self.labels.at(elapsed_us, self.settings.step_us() / 2) else {
            return self.may_have_gaps().then_some(Target::UNKNOWN);
        };
        let [x, y] = self.view.to_shares([x, y]);
        Some(Target { x, y, closed })
    }

    /// From the first event to the start of a step.
    pub(in crate::data) fn step_start_us(&self, step: usize) -> u64 {
        self.settings.step_us().saturating_mul(step as u64).saturating_add(self.delay_us)
    }

    /// From the first event to the last of labels at 100 Hz, or else to the last event.
    pub(in crate::data) fn span_us(&self) -> u64 {
        self.labels.regular_span_us().unwrap_or(self.recording.duration_us())
    }
}
