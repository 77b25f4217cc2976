//! Tracking events as they come.

use super::bayes_filter::BayesFilter;
use super::network::{RecurrentState, time_distributed};
use super::{Position, Tracker};
use crate::data::events::{Event, FinishedFrame, FrameStream, Region, Sensor, View};
use crate::error::ensure;
use crate::nn::Mode;
use crate::{Result, Tensor, no_grad};

/// The choices for a [`LiveTracker`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LiveOptions {
    /// Where the eye is; by default the tracker's [own region](Tracker::region_on), or else the whole sensor.
    pub region: Option<Region>,
    /// Positions a second, from 1 to 1,000; by default one for each step of the model. Each costs a pass through
    /// the network, and no lower rate costs less than the default.
    pub rate: Option<f64>,
}

/// A causal [`Tracker`] that takes events in packets of any size, and gives each position as soon as the events
/// up to its instant have come. Its memory is constant.
///
/// ```
/// use oculograd::data::synthetic;
/// use oculograd::models::mambapupil::{LiveOptions, LiveTracker, Tracker, TrackingRecipe};
/// use oculograd::{Device, Rng};
///
/// // A real program would call `Tracker::load`.
/// let rng = &mut Rng::new(0);
/// let tracker = Tracker::new(TrackingRecipe::small().tracker.causal(), Device::Cpu, rng)?;
/// let eye = synthetic::recording("eye", 500, rng)?;
///
/// let mut live = LiveTracker::new(tracker, eye.recording().sensor(), LiveOptions::default())?;
/// for packet in eye.recording().events().chunks(100) {
///     for position in live.push(packet)? {
///         println!("{} µs: {} {} {}", position.t_us, position.x, position.y, position.status);
///     }
/// }
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(Debug)]
pub struct LiveTracker {
    stream: FrameStream,
    processor: FrameProcessor,
}

/// Runs the network on each finished frame.
///
/// It was trained on frames that are one step apart. At a higher rate, frames go round-robin to several recurrent
/// states, so that each state still gets its frames about one step apart.
#[derive(Debug)]
struct FrameProcessor {
    tracker: Tracker,
    view: View,
    states: Vec<(RecurrentState, Option<BayesFilter>)>,
    frames_per_position: u32,
}

impl LiveTracker {
    /// Starts tracking the events of `sensor`. Fails unless the tracker [is live](super::TrackerConfig::is_live).
    pub fn new(tracker: Tracker, sensor: Sensor, options: LiveOptions) -> Result<Self> {
        const OP: &str = "LiveTracker";
        let frames = tracker.config().frames;
        let step_us = tracker.config().frames.step_us() as u32;
        ensure!(
            tracker.config().is_live(),
            OP,
            "the model looks ahead in time; live tracking needs a causal MambaPupil"
        );
        let rate = options.rate.unwrap_or(1e6 / f64::from(step_us));
        ensure!(
            (1.0..=1000.0).contains(&rate),
            OP,
            "the rate must be 1 to 1000 positions a second, not {rate}"
        );

        let period_us = (1e6 / rate).round() as u32;
        let frames_per_position = period_us.div_ceil(step_us);
        let states = vec![Default::default(); (step_us / period_us).max(1) as usize];
        let view = View::new(sensor, options.region.or(tracker.region_on(sensor)), &frames)?;
        let stream = FrameStream::new(&frames, view, period_us, frames_per_position)?;
        Ok(Self { stream, processor: FrameProcessor { tracker, view, states, frames_per_position } })
    }

    /// Takes the next events, and gives the positions up to the time of the last. The first position is one step
    /// after the first event. If an event is off the sensor or has an impossible timestamp, that is an error,
    /// and none is taken.
    pub fn push(&mut self, events: &[Event]) -> Result<Vec<Position>> {
        let mut positions = Vec::new();
        self.stream.push(events, &mut |frame| self.processor.step(frame).map(|new| positions.extend(new)))?;
        Ok(positions)
    }

    /// Gives the positions up to `t_us` without waiting for an event, if it is known that no earlier one will come.
    pub fn advance_to(&mut self, t_us: i64) -> Result<Vec<Position>> {
        let mut positions = Vec::new();
        self.stream
            .advance_to(t_us, &mut |frame| self.processor.step(frame).map(|new| positions.extend(new)))?;
        Ok(positions)
    }
}

impl FrameProcessor {
    fn step(&mut self, frame: FinishedFrame) -> Result<Option<Position>> {
        let Tracker { network, device, .. } = &self.tracker;
        let state_count = self.states.len() as u64;
        let [channels, height, width] = self.tracker.config().frames.shape();
        let cells = Tensor::from_slice(&frame.cells, &[1, 1, channels, height, width])?.to_device(*device)?;
        let (state, filter) = &mut self.states[(frame.number % state_count) as usize];
        let estimates = no_grad(|| {
            let features = time_distributed(&cells, |frames| network.encode(frames, &mut Mode::Eval))?;
            network.decode(&features, state, &mut Mode::Eval)?.estimates(filter)
        })?;
        let is_reported = frame.number.is_multiple_of(self.frames_per_position.into());
        Ok(is_reported.then(|| estimates[0].position(frame.end_us, &self.view)))
    }
}
