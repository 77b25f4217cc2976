//! Frames from events as they come.

use std::collections::VecDeque;

use super::canvas::Canvas;
use super::{FrameSettings, View};
use crate::Result;
use crate::data::events::Event;
use crate::error::ensure;

const OP: &str = "FrameStream";

/// Draws frames that start at even intervals from the first event, and hands each over once its step has ended.
/// Frames overlap if they start more often than a step lasts. No event is kept, so memory is constant.
#[derive(Debug)]
pub struct FrameStream {
    settings: FrameSettings,
    view: View,
    period_us: u64,
    frames_per_period: u64,
    /// The time of the first event, and the latest time that the stream has reached.
    time_span: Option<(i64, i64)>,
    /// The frames that have started and not ended, oldest first.
    open: VecDeque<Canvas<Vec<f32>>>,
    finished: u64,
}

/// A frame whose step has ended.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FinishedFrame {
    /// Counted from 0.
    pub number: u64,
    /// The end of its step, on the events' clock.
    pub end_us: i64,
    /// Its cells, in row-major order.
    pub cells: Vec<f32>,
}

impl FrameStream {
    /// The longest time without an event: ten minutes. Every frame in it must be drawn, so one wild timestamp
    /// would otherwise stall the stream.
    pub const MAX_SILENCE_US: u64 = 600_000_000;

    /// A stream in which `frames_per_period` frames start every `period_us`: at most one a millisecond, and at
    /// least one a step, so that no event is missed.
    pub fn new(settings: &FrameSettings, view: View, period_us: u32, frames_per_period: u32) -> Result<Self> {
        settings.check()?;
        let period_us = u64::from(period_us);
        let frames_per_period = u64::from(frames_per_period);
        let allowed = 1000 * frames_per_period.max(1)..=settings.step_us() * frames_per_period;
        ensure!(
            allowed.contains(&period_us),
            OP,
            "frames must start every 1 to {} ms, not {frames_per_period} times in {period_us} µs",
            settings.step_ms
        );
        let open = VecDeque::new();
        Ok(Self {
            settings: *settings,
            view,
            period_us,
            frames_per_period,
            time_span: None,
            open,
            finished: 0,
        })
    }

    /// Takes the next events, and calls `on_frame` with each frame that they end. If an event is off the sensor
    /// or out of order, or follows too long a silence, none is taken.
    pub fn push(
        &mut self,
        events: &[Event],
        on_frame: &mut dyn FnMut(FinishedFrame) -> Result<()>,
    ) -> Result<()> {
        let sensor = self.view.sensor();
        let mut now_us = self.time_span.map(|(_, now_us)| now_us);
        for &Event { t, x, y, .. } in events {
            let on_sensor = x < sensor.width && y < sensor.height;
            ensure!(on_sensor, OP, "an event is at ({x}, {y}), outside the {sensor} sensor");
            check_time_gap(now_us.replace(t).unwrap_or(t), t)?;
        }
        for event in events {
            let elapsed_us = self.advance_frames(event.t, on_frame)?;
            let Some(position) = self.view.position(event) else { continue };
            for index in 0..self.open.len() {
                let start_us = self.start_us(self.finished + index as u64);
                self.open[index].draw(elapsed_us - start_us, position, event.polarity);
            }
        }
        Ok(())
    }

    /// Declares that no event before `t_us` is still to come, and calls `on_frame` with each frame that has ended
    /// by then. Before the first event this does nothing.
    pub fn advance_to(
        &mut self,
        t_us: i64,
        on_frame: &mut dyn FnMut(FinishedFrame) -> Result<()>,
    ) -> Result<()> {
        let Some((_, now_us)) = self.time_span.filter(|&(_, now_us)| t_us > now_us) else { return Ok(()) };
        check_time_gap(now_us, t_us)?;
        self.advance_frames(t_us, on_frame).map(drop)
    }

    /// Ends and starts frames up to `t_us`, and gives the time since the first event.
    fn advance_frames(
        &mut self,
        t_us: i64,
        on_frame: &mut dyn FnMut(FinishedFrame) -> Result<()>,
    ) -> Result<u64> {
        let first_us = self.time_span.map_or(t_us, |(first_us, _)| first_us);
        self.time_span = Some((first_us, t_us));
        let elapsed_us = t_us.abs_diff(first_us);
        loop {
            let end_us = self.start_us(self.finished) + self.settings.step_us();
            if let Some(canvas) = (end_us <= elapsed_us).then(|| self.open.pop_front()).flatten() {
                let number = self.finished;
                let end_us = first_us.saturating_add_unsigned(end_us);
                self.finished += 1;
                on_frame(FinishedFrame { number, end_us, cells: canvas.finish() })?;
            } else if self.start_us(self.finished + self.open.len() as u64) <= elapsed_us {
                self.open.push_back(Canvas::zeroed(&self.settings, 1)?);
            } else {
                return Ok(elapsed_us);
            }
        }
    }

    fn start_us(&self, number: u64) -> u64 {
        number * self.period_us / self.frames_per_period
    }
}

fn check_time_gap(from_us: i64, to_us: i64) -> Result<()> {
    ensure!(to_us >= from_us, OP, "time runs backward, from {from_us} to {to_us}");
    ensure!(
        to_us.abs_diff(from_us) <= FrameStream::MAX_SILENCE_US,
        OP,
        "time jumps from {from_us} to {to_us} µs, and the limit is {} s without an event",
        FrameStream::MAX_SILENCE_US / 1_000_000
    );
    Ok(())
}
