//! Events from a file or a stream, a packet at a time.

use std::fs::File;
use std::io::Read;
use std::mem;
use std::path::{Path, PathBuf};

use super::formats::{self, Decoder, OpenedInput, Origin, Source};
use super::packet::Packet;
use super::{EventFaults, ReadOptions};
use crate::data::events::{Event, Sensor};
use crate::data::files::{InFile, Problem};
use crate::{Error, Result};

/// Reads events in any [format](super::EventFormat), with no limit on their number or duration.
///
/// The events that come out are on the sensor, and their times are microseconds that never decrease. Small
/// [faults](Self::faults) are mended on the way.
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
    /// for the first event. HDF5, NPZ, and NPY that is stored column by column, need a file.
    pub fn from_stream(name: &str, source: impl Read + 'static, options: &ReadOptions) -> Result<Self> {
        Self::start(Source::new(source), Origin { path: name.as_ref(), seekable: false }, options)
    }

    fn start(source: Source, origin: Origin, options: &ReadOptions) -> Result<Self> {
        let OpenedInput { decoder, sensor, count, offset_us } =
            formats::open(source, origin, options).map_err(|problem| with_file_name(origin.path, problem))?;
        let packet = Packet::new(sensor, offset_us, !origin.seekable);
        let state = State::Reading(decoder);
        Ok(Self { name: origin.path.into(), sensor, stated_count: count, packet, state })
    }

    /// The sensor that saw the events.
    pub fn sensor(&self) -> Sensor {
        self.sensor
    }

    /// What has been mended or left out so far.
    pub fn faults(&self) -> &EventFaults {
        &self.packet.faults
    }

    /// The number of events in all, if the header states it.
    pub(super) fn stated_count(&self) -> Option<u64> {
        self.stated_count
    }

    /// The next events, at least one, or `None` at the end. On a stream it waits only while it has none to give.
    ///
    /// The events before a fault come out first. Then this call and all later ones fail. So does the end of an
    /// input that had no event at all.
    pub fn next_packet(&mut self) -> Result<Option<&[Event]>> {
        self.packet.forget_released();
        while self.packet.release(!matches!(self.state, State::Reading(_))).is_empty() {
            match &mut self.state {
                State::Reading(_) => self.decode(),
                State::Ended => return Ok(None),
                State::Failed(error) => {
                    return Err(mem::replace(
                        error,
                        Error::file(&self.name, "reading stopped at an earlier error"),
                    ));
                }
            }
        }
        Ok(Some(self.packet.released()))
    }

    /// All events, without the copies that packets would take. `make_room` is given those so far before each call
    /// to the decoder.
    pub(super) fn read_to_end(
        &mut self,
        make_room: impl Fn(&mut Vec<Event>) -> Result<(), String>,
    ) -> Result<Vec<Event>> {
        while matches!(self.state, State::Reading(_)) {
            make_room(self.packet.pending()).map_err(|problem| Error::file(&self.name, problem))?;
            self.decode();
        }
        if let State::Failed(error) = mem::replace(&mut self.state, State::Ended) {
            return Err(error);
        }
        self.packet.release(true);
        Ok(mem::take(self.packet.pending()))
    }

    fn decode(&mut self) {
        let State::Reading(decoder) = &mut self.state else { return };
        let outcome = decoder.decode(&mut self.packet);
        match outcome.and_then(|goes_on| Ok(self.packet.check(!goes_on).map(|()| goes_on)?)) {
            Ok(true) => {}
            Ok(false) => self.state = State::Ended,
            Err(problem) => self.state = State::Failed(with_file_name(&self.name, problem)),
        }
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
