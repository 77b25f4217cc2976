//! Ways to read bytes as events, and recordings to write.

use std::fs;
use std::io::{self, Cursor, Read};

use oculograd::data::events::{Event, EventReader, ReadOptions, Recording, Sensor};
use oculograd::{Result, Rng};

pub const SENSOR: Sensor = Sensor { width: 346, height: 260 };

/// Asserts that `result` is an error whose message holds each of `parts`.
#[track_caller]
pub fn assert_refused<T>(result: Result<T>, parts: &[&str]) {
    let message = result.err().map(|error| error.to_string());
    for part in parts {
        assert!(message.as_ref().is_some_and(|text| text.contains(part)), "no {part:?} in {message:?}");
    }
}

/// The options for flags as a user types them.
pub fn options(flags: &str) -> ReadOptions {
    let words: Vec<&str> = flags.split_whitespace().collect();
    let value = |flag| words.chunks(2).find(|pair| pair[0] == flag).map(|pair| pair[1]);
    ReadOptions {
        sensor: value("--sensor").map(|text| text.parse().unwrap()),
        time_unit: value("--time-unit").map(|text| text.parse().unwrap()),
        columns: value("--columns").map(|text| text.parse().unwrap()),
        format: value("--format").map(|text| text.parse().unwrap()),
        time_bits: value("--time-bits").map(|text| text.parse().unwrap()),
        stream: value("--stream").map(String::from),
    }
}

pub fn read_file(name: &str, bytes: impl AsRef<[u8]>, flags: &str) -> Result<Recording> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    fs::write(&path, bytes).unwrap();
    Recording::read(path, &options(flags))
}

/// The events of a stream called `input`.
pub fn read_stream(source: impl Read + 'static, flags: &str) -> Result<Vec<Event>> {
    let mut reader = EventReader::from_stream("input", source, &options(flags))?;
    let mut events = Vec::new();
    while let Some(packet) = reader.next_packet()? {
        events.extend_from_slice(packet);
    }
    Ok(events)
}

pub fn read_bytes(bytes: impl AsRef<[u8]>, flags: &str) -> Result<Vec<Event>> {
    read_stream(Cursor::new(bytes.as_ref().to_vec()), flags)
}

/// Gives at most `size` bytes a call, as a pipe may.
pub struct Pieces {
    pub bytes: Cursor<Vec<u8>>,
    pub size: usize,
}

impl Read for Pieces {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.by_ref().take(self.size as u64).read(buffer)
    }
}

/// Events from `[t, x, y, p]`.
pub fn events(rows: &[[i64; 4]]) -> Vec<Event> {
    rows.iter().map(|&[t, x, y, p]| Event { t, x: x as u16, y: y as u16, polarity: p == 1 }).collect()
}

/// Random events on [`SENSOR`], in runs that share a time and a row, so that EVT 3.0 packs some into vectors.
pub fn scene(start_us: i64, count: usize) -> Vec<Event> {
    let mut rng = Rng::new(1);
    let mut t = start_us;
    let mut events = Vec::new();
    while events.len() < count {
        let mut x = rng.integer(0..=320);
        let y = rng.integer(0..=259) as u16;
        let polarity = rng.chance(0.5);
        for _ in 0..rng.integer(1..=5) {
            x += rng.integer(1..=5);
            events.push(Event { t, x: x as u16, y, polarity });
        }
        t += rng.integer(1..=3000) as i64;
    }
    events.truncate(count);
    events
}
