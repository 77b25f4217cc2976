//! Where a decoder puts its events: each is checked, and they come out in order of time.

use super::EventFaults;
use crate::data::events::{Event, Sensor};

/// An event that is later than this is damaged.
const MAX_LATENESS_US: i64 = 50_000;
/// The most events that are held back for those that may still come before them.
const MAX_HELD: usize = 1 << 20;

pub(super) struct Packet {
    /// Those that have been decoded and not yet handed over.
    events: Vec<Event>,
    /// How many of them are being handed over, and how many were held back the last time.
    released: usize,
    held: usize,
    is_sorted: bool,
    /// A live stream holds nothing back. A late event then takes the time of the one before it.
    is_live: bool,
    sensor: Sensor,
    /// All so far, the damaged ones too.
    count: u64,
    latest_us: i64,
    /// What `latest_us` was before the last event, if that event raised it.
    latest_but_one_us: Option<i64>,
    /// No event may come before those that have been handed over.
    released_us: i64,
    /// Whether this input writes an OFF event as 0 or as -1. The first one decides; until then this is 1.
    off_polarity: i64,
    /// What the file says is to be added to its times.
    offset_us: i64,
    pub faults: EventFaults,
}

impl Packet {
    pub fn new(sensor: Sensor, offset_us: i64, is_live: bool) -> Self {
        Self {
            events: Vec::new(),
            released: 0,
            held: 0,
            is_sorted: true,
            is_live,
            sensor,
            count: 0,
            latest_us: i64::MIN,
            latest_but_one_us: None,
            released_us: i64::MIN,
            off_polarity: 1,
            offset_us,
            faults: EventFaults::default(),
        }
    }

    /// The number of the event that comes next, counted from 1.
    pub fn next_number(&self) -> u64 {
        self.count + 1
    }

    /// Adds an event whose polarity is a number in a table.
    #[inline(always)]
    pub fn push_numbers(&mut self, t: i64, x: i64, y: i64, polarity: i64) -> Result<(), String> {
        // Without a branch on the polarity itself, which is as good as random.
        if ((polarity ^ 1) as u64).min((polarity ^ self.off_polarity) as u64) != 0 {
            self.take_off_polarity(polarity)?;
        }
        self.push(t, x, y, polarity == 1);
        Ok(())
    }

    #[cold]
    fn take_off_polarity(&mut self, polarity: i64) -> Result<(), String> {
        if self.off_polarity != 1 || !matches!(polarity, 0 | -1) {
            let number = self.next_number();
            return Err(format!(
                "event {number} has polarity {polarity}; expected only 0 and 1, or only -1 and 1"
            ));
        }
        self.off_polarity = polarity;
        Ok(())
    }

    #[inline(always)]
    pub fn push(&mut self, t: i64, x: i64, y: i64, polarity: bool) {
        self.count += 1;
        if !self.sensor.contains(x, y) {
            return self.skip_outsider(x, y);
        }
        let t = t.saturating_add(self.offset_us);
        if t < self.latest_us {
            return self.push_late(t, x as u16, y as u16, polarity);
        }
        self.latest_but_one_us = Some(self.latest_us);
        self.latest_us = t;
        self.events.push(Event { t, x: x as u16, y: y as u16, polarity });
    }

    #[cold]
    fn skip_outsider(&mut self, x: i64, y: i64) {
        self.faults.add_damaged(|| self.sensor.describe_outsider(self.count, x, y));
    }

    #[cold]
    fn push_late(&mut self, t: i64, x: u16, y: u16, polarity: bool) {
        let Self { count, latest_us, .. } = *self;
        let describe = || format!("time runs backward at event {count}, from {latest_us} to {t} us");
        let is_near = |earlier: i64| t >= earlier.saturating_sub(MAX_LATENESS_US);
        let before_jump = self.latest_but_one_us.take().filter(|&before| is_near(before));
        if is_near(latest_us) {
            self.faults.add_reordered(describe);
        } else {
            self.faults
                .add_damaged(|| format!("{}; a counter that wraps needs the option --time-bits", describe()));
            // If the last event alone has jumped ahead, that is the damaged one.
            let Some(before_jump) = before_jump.filter(|_| latest_us > self.released_us) else { return };
            self.events.pop();
            self.latest_us = before_jump.max(t);
        }
        let t = t.max(if self.is_live { self.latest_us } else { self.released_us });
        self.is_sorted = false;
        self.events.push(Event { t, x, y, polarity });
    }

    /// Fails if there are too many faults, or if the input has ended without an event.
    pub fn check(&self, has_ended: bool) -> Result<(), String> {
        if has_ended && self.count == 0 {
            return Err("there are no events".into());
        }
        self.faults.check(self.count, has_ended)
    }

    /// Picks the events to hand over: those that no later one can come before.
    pub fn release(&mut self, has_ended: bool) -> &[Event] {
        let releases_all = has_ended || self.is_live;
        // Waiting for as many new events as are held keeps the work of moving those linear.
        if !releases_all && self.events.len() < 2 * self.held {
            return &[];
        }
        if !std::mem::replace(&mut self.is_sorted, true) {
            self.events.sort_by_key(|event| event.t);
        }
        let horizon = self.latest_us.saturating_sub(MAX_LATENESS_US);
        let safe = self.events.partition_point(|event| releases_all || event.t < horizon);
        self.released = safe.max(self.events.len().saturating_sub(MAX_HELD));
        self.held = self.events.len() - self.released;
        self.released_us = self.events[..self.released].last().map_or(self.released_us, |event| event.t);
        self.released()
    }

    /// All that have not been handed over, not yet in order.
    pub fn pending(&mut self) -> &mut Vec<Event> {
        &mut self.events
    }

    pub fn released(&self) -> &[Event] {
        &self.events[..self.released]
    }

    pub fn forget_released(&mut self) {
        self.events.drain(..std::mem::take(&mut self.released));
    }
}
