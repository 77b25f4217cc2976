//! Prophesee's EVT 2.0 and EVT 3.0: little-endian words, whose top four bits say what they hold.
//!
//! A recording starts anywhere in the camera's stream. Events that come before the first words that give their
//! time or place cannot be decoded, and are skipped. The words are decoded here, and not by a crate, so that both
//! formats give each event of a live stream as it arrives.

use super::raw_header::RawHeader;
use super::{Decoder, OpenedInput, Packet, Source};
use crate::data::events::io::read_options::reconcile;
use crate::data::events::{EventFormat, ReadOptions, TimeUnit};
use crate::data::files::Problem;

/// EVT 3.0 lets the low bits of the time step back, since its event sources are not synchronised. A step
/// back of up to this much is clamped to the previous event's time, and a longer one is an error.
const MAX_JITTER_US: i64 = 1000;

pub(super) fn open(
    mut source: Source,
    format: EventFormat,
    options: &ReadOptions,
) -> Result<OpenedInput, Problem> {
    let header = RawHeader::peek(&mut source)?;
    source.consume(header.bytes);
    reconcile("--format", header.format()?, Some(format))?;
    options.resolve_time_unit(Some(TimeUnit::Microseconds), None)?;
    let sensor = options.resolve_sensor(header.stated_sensor()?, header.default_sensor())?;
    let decoder: Box<dyn Decoder> = match format {
        EventFormat::Evt2 => Box::new(WordDecoder { source, encoding: Evt2::default() }),
        _ => Box::new(WordDecoder { source, encoding: Evt3::default() }),
    };
    Ok(OpenedInput { decoder, sensor, count: None })
}

trait Encoding {
    const WORD_BYTES: usize;
    fn decode(&mut self, word: i64, packet: &mut Packet) -> Result<(), String>;
}

struct WordDecoder<E> {
    source: Source,
    encoding: E,
}

impl<E: Encoding> Decoder for WordDecoder<E> {
    fn decode(&mut self, packet: &mut Packet) -> Result<bool, Problem> {
        // Some recorders end the file with a line feed.
        if !self.source.wait_for(E::WORD_BYTES)? && matches!(self.source.pending(), b"" | b"\n") {
            return Ok(false);
        }
        self.source.peek(E::WORD_BYTES, "a word")?;
        let start = self.source.position();
        let words = self.source.pending().len() / E::WORD_BYTES;
        for (index, bytes) in
            self.source.consume(words * E::WORD_BYTES).chunks_exact(E::WORD_BYTES).enumerate()
        {
            let word = bytes.iter().rfold(0, |word, &byte| word << 8 | i64::from(byte));
            let position = start + (index * E::WORD_BYTES) as u64;
            self.encoding.decode(word, packet).map_err(|problem| format!("at byte {position}, {problem}"))?;
        }
        Ok(true)
    }
}

/// The high bits of the time, from a counter of `BITS` bits that wraps.
#[derive(Default)]
struct TimeHigh<const BITS: u32>(Option<i64>);

impl<const BITS: u32> TimeHigh<BITS> {
    /// Takes the counter's new value, and says whether it has changed.
    fn set(&mut self, counter: i64) -> Result<bool, String> {
        let before = self.0.unwrap_or(counter);
        let step = (counter - before).rem_euclid(1 << BITS);
        if step >= 1 << (BITS - 1) {
            let before = before % (1 << BITS);
            return Err(format!("time runs backward: its high bits go from {before} to {counter}"));
        }
        self.0 = Some(before + step);
        Ok(step > 0)
    }
}

fn bits(word: i64, lowest: u32, count: u32) -> i64 {
    word >> lowest & ((1 << count) - 1)
}

fn unknown_word_type(kind: i64, encoding: &str) -> String {
    format!(
        "a word has the type {kind:#x}, which {encoding} does not have; the data is damaged or in another format"
    )
}

#[derive(Default)]
struct Evt2 {
    time_high: TimeHigh<28>,
}

impl Evt2 {
    const CD_OFF: i64 = 0x0;
    const CD_ON: i64 = 0x1;
    const TIME_HIGH: i64 = 0x8;
    /// Triggers, monitoring, and their continuation.
    const OTHERS: [i64; 3] = [0xa, 0xe, 0xf];
}

impl Encoding for Evt2 {
    const WORD_BYTES: usize = 4;

    fn decode(&mut self, word: i64, packet: &mut Packet) -> Result<(), String> {
        match word >> 28 {
            polarity @ (Self::CD_OFF | Self::CD_ON) => {
                let Some(high) = self.time_high.0 else { return Ok(()) };
                packet.push(high << 6 | bits(word, 22, 6), bits(word, 11, 11), bits(word, 0, 11), polarity)
            }
            Self::TIME_HIGH => self.time_high.set(bits(word, 0, 28)).map(drop),
            kind if Self::OTHERS.contains(&kind) => Ok(()),
            kind => Err(unknown_word_type(kind, "EVT 2.0")),
        }
    }
}

#[derive(Default)]
struct Evt3 {
    time_high: TimeHigh<12>,
    time_low: i64,
    latest_event: i64,
    y: Option<i64>,
    /// The column at which the next vector starts, and its polarity.
    vector_base: Option<(i64, i64)>,
}

impl Evt3 {
    const ADDR_Y: i64 = 0x0;
    const ADDR_X: i64 = 0x2;
    const VECTOR_BASE: i64 = 0x3;
    const VECTOR_12: i64 = 0x4;
    const VECTOR_8: i64 = 0x5;
    const TIME_LOW: i64 = 0x6;
    const TIME_HIGH: i64 = 0x8;
    /// Triggers, monitoring, and their continuations.
    const OTHERS: [i64; 4] = [0x7, 0xa, 0xe, 0xf];

    fn event(&mut self, x: i64, polarity: i64, packet: &mut Packet) -> Result<(), String> {
        let (Some(high), Some(y)) = (self.time_high.0, self.y) else { return Ok(()) };
        let t = high << 12 | self.time_low;
        if !(0..=MAX_JITTER_US).contains(&(self.latest_event - t)) {
            self.latest_event = t;
        }
        packet.push(self.latest_event, x, y, polarity)
    }

    /// One bit for each of the next `length` columns.
    fn vector(&mut self, word: i64, length: u32, packet: &mut Packet) -> Result<(), String> {
        let Some((x, polarity)) = self.vector_base else { return Ok(()) };
        self.vector_base = Some((x + i64::from(length), polarity));
        let mut fired = (0..length).filter(|&bit| bits(word, bit, 1) == 1);
        fired.try_for_each(|bit| self.event(x + i64::from(bit), polarity, packet))
    }
}

impl Encoding for Evt3 {
    const WORD_BYTES: usize = 2;

    fn decode(&mut self, word: i64, packet: &mut Packet) -> Result<(), String> {
        let address = bits(word, 0, 11);
        let polarity = bits(word, 11, 1);
        match word >> 12 {
            Self::ADDR_Y => self.y = Some(address),
            Self::ADDR_X => self.event(address, polarity, packet)?,
            Self::VECTOR_BASE => self.vector_base = Some((address, polarity)),
            Self::VECTOR_12 => self.vector(word, 12, packet)?,
            Self::VECTOR_8 => self.vector(word, 8, packet)?,
            Self::TIME_LOW => self.time_low = bits(word, 0, 12),
            Self::TIME_HIGH => {
                // Cameras repeat this word, and the low bits then still hold.
                if self.time_high.set(bits(word, 0, 12))? {
                    self.time_low = 0;
                }
            }
            kind if Self::OTHERS.contains(&kind) => {}
            kind => return Err(unknown_word_type(kind, "EVT 3.0")),
        }
        Ok(())
    }
}
