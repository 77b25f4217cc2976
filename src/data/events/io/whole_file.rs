//! Reading a whole recording into memory, with or without its labels.

use std::path::Path;

use super::label_file::LabelFile;
use super::label_times::on_clock;
use super::{EventReader, ReadOptions};
use crate::data::events::labelled::check_label_count;
use crate::data::events::recording::check_duration;
use crate::data::events::{Event, LabelledRecording, Recording};
use crate::data::files::{self, InFile};
use crate::{Error, Result};

impl Recording {
    /// Reads a whole file in any [format](super::EventFormat). An [`EventReader`] has neither of the limits.
    pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        let path = path.as_ref();
        let mut reader = EventReader::open(path, options)?;
        check_event_count(reader.stated_count().unwrap_or(0)).in_file(path)?;
        let mut events = reader.read_to_end(make_room)?;
        check_event_count(events.len() as u64).and_then(|()| check_duration(&events)).in_file(path)?;
        events.shrink_to_fit();
        Ok(Self::from_checked(files::stem(path), reader.sensor(), events, reader.faults().clone()))
    }
}

impl LabelledRecording {
    /// Reads a recording and its label file. If they do not fit, the error names both.
    pub fn read(events: impl AsRef<Path>, labels: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        let events_path = events.as_ref();
        let labels_path = labels.as_ref();
        let recording = Recording::read(events_path, options)?;
        let LabelFile { labels, times, unit } = LabelFile::read(labels_path, recording.sensor())?;
        if !times.is_empty() {
            let times_us = on_clock(&times, unit, &recording).in_file(labels_path)?;
            return Self::with_times(recording, labels, times_us);
        }
        check_label_count(&recording, labels.len(), &events_path.to_string_lossy())
            .map_err(|problem| Error::file(labels_path, problem))?;
        Self::new(recording, labels)
    }
}

/// Checks the limits early, and makes running out of memory an error.
fn make_room(events: &mut Vec<Event>) -> Result<(), String> {
    /// More than one call to a decoder usually adds.
    const ROOM: usize = 1 << 18;
    let count = events.len();
    check_event_count(count as u64)?;
    if events.capacity() - count < ROOM {
        // Doubling past the limit would ask for memory that can never be used.
        let more = count.min(Recording::MAX_EVENTS as usize - count) + ROOM;
        events.try_reserve_exact(more).map_err(|_| format!("out of memory after {count} events"))?;
    }
    // The last event may still turn out to be damaged.
    if count > 1 { check_duration(&events[..count - 1]) } else { Ok(()) }
}

fn check_event_count(count: u64) -> Result<(), String> {
    if count > Recording::MAX_EVENTS {
        return Err(format!("it has {count} events or more, and the limit is {}", Recording::MAX_EVENTS));
    }
    Ok(())
}
