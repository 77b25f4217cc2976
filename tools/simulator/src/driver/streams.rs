//! What is known to precede what among streams, and the races that follow from it.

use std::collections::{BTreeMap, HashMap};

use super::status::{Outcome, Status};
use super::{Driver, Handle, new_handle, stale, this_thread};
use crate::memory::Touch;

pub const LEGACY: Handle = 1;
const PER_THREAD: Handle = 2;

/// For each stream, how much of its work precedes some point.
pub type Clock = BTreeMap<Handle, u64>;

/// A piece of work: its stream, and its number there.
pub type Step = (Handle, u64);

#[derive(Default)]
pub struct Stream {
    pub clock: Clock,
    pub capture: Option<Handle>,
    /// Whether the stream and the legacy stream wait for each other.
    blocking: bool,
}

#[derive(Clone, Default)]
pub struct Event {
    pub clock: Clock,
    /// The capture that it was last recorded in.
    pub capture: Option<Handle>,
    pub time: Option<std::time::Instant>,
}

#[derive(Default)]
pub struct Streams {
    pub live: HashMap<Handle, Stream>,
    /// What the host has waited for.
    finished: Clock,
    /// For each allocation, the accesses that the host has not waited for.
    unfinished: HashMap<u64, Vec<(Step, Touch)>>,
}

pub fn covers(clock: &Clock, (stream, number): Step) -> bool {
    clock.get(&stream).is_some_and(|&reached| reached >= number)
}

fn join(clock: &mut Clock, other: &Clock) {
    for (&stream, &number) in other {
        let reached = clock.entry(stream).or_default();
        *reached = number.max(*reached);
    }
}

impl Streams {
    pub fn create(&mut self, blocking: bool) -> Handle {
        let handle = new_handle();
        self.live.insert(handle, Stream { blocking, ..Stream::default() });
        handle
    }

    /// Checks a stream's handle, and replaces those that name a default stream.
    pub fn resolve(&mut self, handle: Handle) -> Outcome<Handle> {
        let default = match handle {
            0 | LEGACY => LEGACY,
            PER_THREAD => this_thread(),
            _ => return if self.live.contains_key(&handle) { Ok(handle) } else { Err(stale(handle)) },
        };
        self.live.entry(default).or_insert_with(|| Stream { blocking: true, ..Stream::default() });
        Ok(default)
    }

    pub fn get(&mut self, resolved: Handle) -> &mut Stream {
        self.live.get_mut(&resolved).expect("the handle was resolved")
    }

    /// What precedes the stream's next work.
    pub fn clock(&mut self, stream: Handle) -> Clock {
        let mut clock = self.get(stream).clock.clone();
        if stream == LEGACY {
            self.live
                .values()
                .filter(|other| other.blocking)
                .for_each(|other| join(&mut clock, &other.clock));
        } else if let Some(legacy) = self.live.get(&LEGACY).filter(|_| self.live[&stream].blocking) {
            join(&mut clock, &legacy.clock);
        }
        clock
    }

    pub fn advance(&mut self, stream: Handle) -> Step {
        let mut clock = self.clock(stream);
        let number = *clock.entry(stream).and_modify(|number| *number += 1).or_insert(1);
        self.get(stream).clock = clock;
        (stream, number)
    }

    pub fn wait(&mut self, stream: Handle, clock: &Clock) {
        join(&mut self.get(stream).clock, clock);
    }

    /// Whether `earlier` is over before the latest work on `stream` starts.
    pub fn precedes(&self, earlier: Step, stream: Handle) -> bool {
        covers(&self.finished, earlier) || covers(&self.live[&stream].clock, earlier)
    }

    /// Notes what a piece of work touched, and fails if that races with another stream.
    pub fn record(&mut self, step: Step, footprint: Vec<Touch>) -> Result<(), String> {
        let clock = &self.live[&step.0].clock;
        for touch in footprint {
            let earlier = self.unfinished.entry(touch.allocation).or_default();
            earlier.retain(|(step, _)| !covers(&self.finished, *step));
            let overlap = |a: &Touch, b: &Touch| a.span.start < b.span.end && b.span.start < a.span.end;
            let races = |(step, other): &&(Step, Touch)| {
                (touch.writes || other.writes) && overlap(&touch, other) && !covers(clock, *step)
            };
            if let Some((_, other)) = earlier.iter().find(races) {
                let verb = if other.writes { "wrote" } else { "read" };
                return Err(format!(
                    "race with another stream, which {verb} the buffer, with no event between"
                ));
            }
            // Whatever races with an access that this one repeats also races with this one.
            earlier.retain(|((stream, _), other)| {
                let is_within = touch.span.start <= other.span.start && other.span.end <= touch.span.end;
                !(*stream == step.0 && other.writes == touch.writes && is_within)
            });
            earlier.push((step, touch));
        }
        Ok(())
    }

    pub fn forget(&mut self, allocation: u64) {
        self.unfinished.remove(&allocation);
    }
}

impl Driver {
    /// The host learns that everything up to `clock` is over.
    pub(super) fn finish(&mut self, clock: &Clock) -> Outcome {
        join(&mut self.streams.finished, clock);
        self.pinned.settle(&self.streams.finished)
    }

    pub(super) fn synchronize_stream(&mut self, stream: Handle) -> Outcome {
        let stream = self.streams.resolve(stream)?;
        self.forbid_on_captured(stream, "waiting for the stream")?;
        self.count(|activity| &mut activity.synchronisations);
        let clock = self.streams.clock(stream);
        self.finish(&clock)
    }

    pub(super) fn synchronize_all(&mut self) -> Outcome {
        self.count(|activity| &mut activity.synchronisations);
        let mut all = Clock::new();
        self.streams.live.values().for_each(|stream| join(&mut all, &stream.clock));
        self.finish(&all)
    }

    pub(super) fn destroy_stream(&mut self, stream: Handle) -> Outcome {
        let destroyed = self.streams.live.remove(&stream).ok_or_else(|| stale(stream))?;
        if let Some(capture) = destroyed.capture {
            self.abandon_capture(capture);
        }
        // Nothing could wait for the stream's work later, except for the whole device.
        self.finish(&destroyed.clock)
    }

    pub(super) fn record_event(&mut self, event: Handle, stream: Handle) -> Outcome {
        let stream = self.streams.resolve(stream)?;
        let (clock, capture) = (self.streams.clock(stream), self.streams.get(stream).capture);
        *self.events.get(event)? = Event { clock, capture, time: Some(std::time::Instant::now()) };
        Ok(())
    }

    pub(super) fn wait_for_event(&mut self, stream: Handle, event: Handle) -> Outcome {
        let (stream, event) = (self.streams.resolve(stream)?, self.events.get(event)?.clone());
        if event.time.is_some() {
            self.join_capture(stream, event.capture)?;
        }
        self.streams.wait(stream, &event.clock);
        Ok(())
    }

    /// Work runs at once, so an event is always complete when the host asks.
    pub(super) fn complete_event(&mut self, event: Handle) -> Outcome {
        let event = self.events.get(event)?.clone();
        if let Some(capture) = event.capture {
            self.invalidate(capture);
            return Err(
                Status::CapturedEvent.because("the host cannot wait for an event recorded in a capture")
            );
        }
        self.forbid_while_capturing("waiting for an event", false)?;
        self.finish(&event.clock)
    }
}
