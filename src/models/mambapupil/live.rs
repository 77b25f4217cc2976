//! Tracking events as they come.

use super::continuity::Expectation;
use super::network::{Memory, in_windows};
use super::{Position, Tracker};
use crate::data::events::{Event, FinishedFrame, FrameStream, Region, Sensor, View};
use crate::error::ensure;
use crate::nn::Mode;
use crate::{Result, Tensor, no_grad};

/// The choices for a [`LiveTracker`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LiveOptions {
    /// Where the eye is; by default the whole sensor.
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
    follower: Follower,
}

/// The network was trained on frames a step apart. If they come faster, they take turns among several memories,
/// each of which sees them about a step apart.
#[derive(Debug)]
struct Follower {
    tracker: Tracker,
    view: View,
    memories: Vec<(Memory, Option<Expectation>)>,
    frames_per_position: u32,
}

impl LiveTracker {
    /// Starts following an eye before `sensor`. Fails unless the tracker [is live](super::TrackerConfig::is_live).
    pub fn new(tracker: Tracker, sensor: Sensor, options: LiveOptions) -> Result<Self> {
        const OP: &str = "LiveTracker";
        let (frames, step_us) = (tracker.config().frames, tracker.config().frames.step_us() as u32);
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
        let memories = vec![Default::default(); (step_us / period_us).max(1) as usize];
        let view = View::new(sensor, options.region, &frames)?;
        let stream = FrameStream::new(&frames, view, period_us, frames_per_position)?;
        Ok(Self { stream, follower: Follower { tracker, view, memories, frames_per_position } })
    }

    /// Takes the next events, and gives the positions up to the time of the last. The first position is one step
    /// after the first event. If an event is off the sensor or out of time, that is an error, and none is taken.
    pub fn push(&mut self, events: &[Event]) -> Result<Vec<Position>> {
        let mut positions = Vec::new();
        self.stream.push(events, &mut |frame| self.follower.step(frame).map(|new| positions.extend(new)))?;
        Ok(positions)
    }

    /// Gives the positions up to `t_us` without waiting for an event, if it is known that no earlier one will come.
    pub fn advance_to(&mut self, t_us: i64) -> Result<Vec<Position>> {
        let mut positions = Vec::new();
        self.stream
            .advance_to(t_us, &mut |frame| self.follower.step(frame).map(|new| positions.extend(new)))?;
        Ok(positions)
    }
}

impl Follower {
    fn step(&mut self, frame: FinishedFrame) -> Result<Option<Position>> {
        let (Tracker { network, device, .. }, turns) = (&self.tracker, self.memories.len() as u64);
        let [channels, height, width] = self.tracker.config().frames.shape();
        let cells = Tensor::from_slice(&frame.cells, &[1, 1, channels, height, width])?.to_device(*device)?;
        let (memory, expectation) = &mut self.memories[(frame.number % turns) as usize];
        let estimates = no_grad(|| {
            let seen = in_windows(&cells, |frames| network.see(frames, &mut Mode::Eval))?;
            network.follow(&seen, memory, &mut Mode::Eval)?.estimates(expectation)
        })?;
        let wanted = frame.number.is_multiple_of(self.frames_per_position.into());
        Ok(wanted.then(|| estimates[0].position(frame.end_us, &self.view)))
    }
}
