//! Events from a file or a stream, a packet at a time.

use std::fs::File;
use std::io::Read;
use std::mem;
use std::path::{Path, PathBuf};

use super::ReadOptions;
use super::formats::{self, Decoder, OpenedInput, Origin, Packet, Source};
use crate::data::events::{Event, Sensor};
use crate::data::files::{InFile, Problem};
use crate::{Error, Result};

/// Reads events in any [format](super::EventFormat), with no limit on their number or duration.
///
/// The events that come out are on the sensor, and their times are microseconds that never decrease.
///
/// ```
/// use oculograd::data::events::{EventReader, ReadOptions};
///
/// let text = "t_ms,x,y,p\n1.5,20,30,1\n".as_bytes();
/// let options = ReadOptions { sensor: Some("346x260".parse()?), ..ReadOptions::default() };
/// let mut reader = EventReader::from_stream("example", text, &options)?;
/// while let Some(events) = reader.next_packet()? {
///     assert_eq!(events[0].t, 1500);
/// }
/// # Ok::<(), oculograd::Error>(())
/// ```
pub struct EventReader {
    name: PathBuf,
    sensor: Sensor,
    stated_count: Option<u64>,
    packet: Packet,
    state: State,
}

enum State {
    Reading(Box<dyn Decoder>),
    Ended,
    Failed(Error),
}

impl EventReader {
    /// Opens a file and reads its header.
    pub fn open(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        let path = path.as_ref();
        let file = File::open(path).in_file(path)?;
        let seekable = file.metadata().in_file(path)?.is_file();
        Self::start(Source::new(file), Origin { path, seekable }, options)
    }

    /// Reads from a stream such as standard input, which errors call `name`. It waits for the header, and in text
    /// for the first event. HDF5, and NPY that is stored column by column, need a file.
    pub fn from_stream(name: &str, source: impl Read + 'static, options: &ReadOptions) -> Result<Self> {
        Self::start(Source::new(source), Origin { path: name.as_ref(), seekable: false }, options)
    }

    fn start(source: Source, origin: Origin, options: &ReadOptions) -> Result<Self> {
        let OpenedInput { decoder, sensor, count } =
            formats::open(source, origin, options).map_err(|problem| with_file_name(origin.path, problem))?;
        let packet = Packet::new(sensor);
        let state = State::Reading(decoder);
        Ok(Self { name: origin.path.into(), sensor, stated_count: count, packet, state })
    }

    /// The sensor that saw the events.
    pub fn sensor(&self) -> Sensor {
        self.sensor
    }

    /// The number of events in all, if the header states it.
    pub(super) fn stated_count(&self) -> Option<u64> {
        self.stated_count
    }

    /// The next events, at least one, or `None` at the end. It waits for input only while it has none to give.
    ///
    /// The events before a fault come out first. Then this call and all later ones fail. So does the end of an
    /// input that had no event at all.
    pub fn next_packet(&mut self) -> Result<Option<&[Event]>> {
        self.packet.events.clear();
        while self.packet.events.is_empty() {
            match &mut self.state {
                State::Reading(decoder) => match decoder.decode(&mut self.packet) {
                    Ok(true) => {}
                    Ok(false) => {
                        let finished = self.packet.validator.finish().in_file(&self.name);
                        self.state = finished.map_or_else(State::Failed, |()| State::Ended);
                    }
                    Err(problem) => self.state = State::Failed(with_file_name(&self.name, problem)),
                },
                State::Ended => return Ok(None),
                State::Failed(error) => {
                    return Err(mem::replace(
                        error,
                        Error::file(&self.name, "reading stopped at an earlier error"),
                    ));
                }
            }
        }
        Ok(Some(&self.packet.events))
    }
}

/// The problem as an error that names the file. An [`Error::File`] already does, and may have a line number.
fn with_file_name(name: &Path, problem: Problem) -> Error {
    match problem.downcast::<Error>() {
        Ok(error) if matches!(*error, Error::File { .. }) => *error,
        Ok(error) => Error::file(name, error),
        Err(problem) => Error::file(name, problem),
    }
}
