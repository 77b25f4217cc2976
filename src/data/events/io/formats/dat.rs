//! Prophesee's DAT: a header like that of RAW, the type and size of an event, and then 8 bytes for each.

use super::raw_header::RawHeader;
use super::words::{self, Clock, Encoding, bits};
use super::{OpenedInput, Packet, Source};
use crate::data::events::ReadOptions;
use crate::data::files::Problem;

const EVENT_BYTES: u8 = 8;
/// Older and newer files have these types for changes of brightness.
const CD_TYPES: [u8; 2] = [0x00, 0x0c];
const TRIGGER_TYPE: u8 = 0x0e;

/// Whether what follows `header` in the source begins as in a DAT file.
pub(super) fn follows(header: &RawHeader, source: &mut Source) -> Result<bool, Problem> {
    if header.get("data").or(header.get("version")).is_none() {
        return Ok(false);
    }
    let is_type = |kind| CD_TYPES.contains(&kind) || kind == TRIGGER_TYPE;
    Ok(source.byte_at(header.bytes)?.is_some_and(is_type)
        && source.byte_at(header.bytes + 1)? == Some(EVENT_BYTES))
}

pub(super) fn open(mut source: Source, options: &ReadOptions) -> Result<OpenedInput, Problem> {
    let header = RawHeader::peek(&mut source)?;
    source.consume(header.bytes);
    // The oldest files have neither a header nor these two bytes.
    if header.bytes > 0 {
        match *source.take_bytes(2, "the header")? {
            [kind, EVENT_BYTES] if CD_TYPES.contains(&kind) => {}
            [TRIGGER_TYPE, _] => {
                return Err("this DAT file holds triggers; give the one that ends in _cd.dat".into());
            }
            ref other => {
                return Err(
                    format!("this DAT file holds no CD events: its type and size are {other:?}").into()
                );
            }
        }
    }
    let is_version_1 = header.bytes == 0 || matches!(header.get("version"), Some("0" | "1"));
    let [x_bits, y_bits] = if is_version_1 { [9, 8] } else { [14, 14] };
    let sensor = options.resolve_camera(header.stated_sensor()?, header.default_sensor())?;
    let decoder = words::decoder(source, Dat { clock: Clock::default(), x_bits, y_bits });
    Ok(OpenedInput { offset_us: header.offset_us()?, ..OpenedInput::new(decoder, sensor) })
}

struct Dat {
    clock: Clock<32>,
    x_bits: u32,
    y_bits: u32,
}

impl Encoding<8> for Dat {
    #[inline]
    fn decode(&mut self, word: [u8; 8], packet: &mut Packet) {
        let word = u64::from_le_bytes(word);
        let t = self.clock.set((word as u32).into());
        let address = (word >> 32) as u32;
        let x = bits(address, 0, self.x_bits);
        let y = bits(address, self.x_bits, self.y_bits);
        packet.push(t, x, y, bits(address, self.x_bits + self.y_bits, 1) == 1);
    }
}
