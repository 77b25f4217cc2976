//! Reading a whole recording into memory, with or without its labels.

use std::path::Path;

use super::{EventReader, ReadOptions};
use crate::data::events::labelled::check_label_count;
use crate::data::events::recording::check_duration;
use crate::data::events::{Event, Label, LabelledRecording, Recording};
use crate::data::files::{self, InFile};
use crate::{Error, Result};

impl Recording {
    /// Reads a whole file in any [format](super::EventFormat). An [`EventReader`] has neither of the limits.
    pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        let path = path.as_ref();
        let mut reader = EventReader::open(path, options)?;
        check_event_count(reader.stated_count().unwrap_or(0)).in_file(path)?;
        let mut events = Vec::new();
        while let Some(packet) = reader.next_packet()? {
            append(&mut events, packet).in_file(path)?;
        }
        events.shrink_to_fit();
        Ok(Self::from_checked(files::stem(path), reader.sensor(), events))
    }
}

impl LabelledRecording {
    /// Reads a recording and its label file. If they do not fit, the error names both.
    pub fn read(events: impl AsRef<Path>, labels: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        let events_path = events.as_ref();
        let labels_path = labels.as_ref();
        let recording = Recording::read(events_path, options)?;
        let labels = Label::read_all(labels_path, recording.sensor())?;
        check_label_count(&recording, labels.len(), &events_path.to_string_lossy())
            .map_err(|problem| Error::file(labels_path, problem))?;
        Self::new(recording, labels)
    }
}

fn append(events: &mut Vec<Event>, packet: &[Event]) -> Result<(), String> {
    let count = events.len() + packet.len();
    check_event_count(count as u64)?;
    if count > events.capacity() {
        // Doubling past the limit would ask for memory that can never be used.
        let capacity = (2 * count).min(Recording::MAX_EVENTS as usize);
        events
            .try_reserve_exact(capacity - events.len())
            .map_err(|_| format!("out of memory after {} events", events.len()))?;
    }
    events.extend_from_slice(packet);
    check_duration(events)
}

fn check_event_count(count: u64) -> Result<(), String> {
    if count > Recording::MAX_EVENTS {
        return Err(format!("it has {count} events or more, and the limit is {}", Recording::MAX_EVENTS));
    }
    Ok(())
}
