//! Prophesee's EVT 2.0, 2.1 and 3.0: little-endian words, whose top four bits say what they hold.
//!
//! A recording starts anywhere in the camera's stream. Events that come before the first words that give their
//! time or place cannot be decoded, and are skipped. The words are decoded here, and not by a crate, so that each
//! event of a live stream comes out as it arrives.

use super::raw_header::RawHeader;
use super::words::{self, Clock, Encoding, bits, set_bits};
use super::{OpenedInput, Packet, Source};
use crate::data::events::io::read_options::reconcile;
use crate::data::events::{EventFormat, ReadOptions};
use crate::data::files::Problem;

/// EVT 3.0 lets the low bits of the time step back, since its event sources are not synchronised. That is no
/// fault: up to this much before the previous event, an event takes that one's time.
const MAX_JITTER_US: i64 = 1000;

pub(super) fn open(
    mut source: Source,
    format: EventFormat,
    options: &ReadOptions,
) -> Result<OpenedInput, Problem> {
    let header = RawHeader::peek(&mut source)?;
    source.consume(header.bytes);
    reconcile("--format", header.stated_format()?, Some(format))?;
    let sensor = options.resolve_camera(header.stated_sensor()?, header.default_sensor())?;
    let decoder = match format {
        EventFormat::Evt2 => words::decoder(source, Evt2::default()),
        EventFormat::Evt21 => words::decoder(
            source,
            Evt21 { upper: Evt2::default(), has_swapped_halves: header.has_swapped_halves() },
        ),
        _ => words::decoder(source, Evt3::default()),
    };
    Ok(OpenedInput { offset_us: header.offset_us()?, ..OpenedInput::new(decoder, sensor) })
}

#[derive(Default)]
struct Evt2 {
    time_high: Clock<28>,
}

impl Evt2 {
    const CD_OFF: u32 = 0x0;
    const CD_ON: u32 = 0x1;
    const TIME_HIGH: u32 = 0x8;
    /// Triggers, monitoring, and their continuation.
    const OTHERS: [u32; 3] = [0xa, 0xe, 0xf];

    /// `columns` has a bit for each event of the word, from the word's own column on.
    #[inline]
    fn decode_with(&mut self, word: u32, columns: u32, packet: &mut Packet) {
        match word >> 28 {
            kind @ (Self::CD_OFF | Self::CD_ON) => {
                let Some(high) = self.time_high.get() else { return };
                let t = high << 6 | bits(word, 22, 6);
                for column in set_bits(columns) {
                    packet.push(t, bits(word, 11, 11) + column, bits(word, 0, 11), kind == Self::CD_ON);
                }
            }
            Self::TIME_HIGH => _ = self.time_high.set(bits(word, 0, 28)),
            kind if Self::OTHERS.contains(&kind) => {}
            _ => packet.faults.unknown_words += 1,
        }
    }
}

impl Encoding<4> for Evt2 {
    #[inline]
    fn decode(&mut self, word: [u8; 4], packet: &mut Packet) {
        self.decode_with(u32::from_le_bytes(word), 1, packet);
    }
}

/// The upper half of a word is a word of EVT 2.0, and the lower half a vector of 32 columns.
struct Evt21 {
    upper: Evt2,
    has_swapped_halves: bool,
}

impl Encoding<8> for Evt21 {
    #[inline]
    fn decode(&mut self, word: [u8; 8], packet: &mut Packet) {
        let word = u64::from_le_bytes(word).rotate_left(if self.has_swapped_halves { 32 } else { 0 });
        self.upper.decode_with((word >> 32) as u32, word as u32, packet);
    }
}

#[derive(Default)]
struct Evt3 {
    time_high: Clock<12>,
    time_low: i64,
    latest_event: i64,
    /// The row of the next events, if they are changes of brightness.
    y: Option<i64>,
    /// The column at which the next vector starts, and its polarity.
    vector_base: Option<(i64, bool)>,
}

impl Evt3 {
    const ADDR_Y: u32 = 0x0;
    /// A row of exposure measurements, which some sensors send between the others.
    const EXPOSURE_Y: u32 = 0x1;
    const ADDR_X: u32 = 0x2;
    const VECTOR_BASE: u32 = 0x3;
    const VECTOR_12: u32 = 0x4;
    const VECTOR_8: u32 = 0x5;
    const TIME_LOW: u32 = 0x6;
    const TIME_HIGH: u32 = 0x8;
    /// Triggers, monitoring, and their continuations.
    const OTHERS: [u32; 4] = [0x7, 0xa, 0xe, 0xf];

    #[inline]
    fn event(&mut self, x: i64, polarity: bool, packet: &mut Packet) {
        let (Some(high), Some(y)) = (self.time_high.get(), self.y) else { return };
        let t = high << 12 | self.time_low;
        if !(0..=MAX_JITTER_US).contains(&(self.latest_event - t)) {
            self.latest_event = t;
        }
        packet.push(self.latest_event, x, y, polarity);
    }

    /// One bit for each of the next `length` columns.
    fn vector(&mut self, word: u32, length: u32, packet: &mut Packet) {
        let Some((x, polarity)) = self.vector_base else { return };
        self.vector_base = Some((x + i64::from(length), polarity));
        set_bits(bits(word, 0, length) as u32).for_each(|column| self.event(x + column, polarity, packet));
    }
}

impl Encoding<2> for Evt3 {
    #[inline]
    fn decode(&mut self, word: [u8; 2], packet: &mut Packet) {
        let word = u32::from(u16::from_le_bytes(word));
        let address = bits(word, 0, 11);
        let polarity = bits(word, 11, 1) == 1;
        match word >> 12 {
            Self::ADDR_Y => self.y = Some(address),
            Self::EXPOSURE_Y => self.y = None,
            Self::ADDR_X => self.event(address, polarity, packet),
            Self::VECTOR_BASE => self.vector_base = Some((address, polarity)),
            Self::VECTOR_12 => self.vector(word, 12, packet),
            Self::VECTOR_8 => self.vector(word, 8, packet),
            Self::TIME_LOW => self.time_low = bits(word, 0, 12),
            Self::TIME_HIGH => {
                // Cameras repeat this word, and the low bits then still hold.
                let before = self.time_high.get();
                let now = self.time_high.set(bits(word, 0, 12));
                if before.is_some_and(|before| before != now) {
                    self.time_low = 0;
                }
            }
            kind if Self::OTHERS.contains(&kind) => {}
            _ => packet.faults.unknown_words += 1,
        }
    }
}
