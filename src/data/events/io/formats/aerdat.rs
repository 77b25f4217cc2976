//! The `.aerdat` files of Angelopoulos et al.'s eye data: no header, and 9 little-endian bytes for each event.

use super::words::{self, Clock, Encoding};
use super::{OpenedInput, Packet, Source};
use crate::data::events::{ReadOptions, Sensor};
use crate::data::files::Problem;

/// The camera of that data set.
const DAVIS_346: Sensor = Sensor { width: 346, height: 260 };

pub(super) fn open(source: Source, options: &ReadOptions) -> Result<OpenedInput, Problem> {
    let sensor = options.resolve_camera(None, Some(DAVIS_346))?;
    Ok(OpenedInput::new(words::decoder(source, Aerdat(Clock::default())), sensor))
}

struct Aerdat(Clock<32>);

impl Encoding<9> for Aerdat {
    #[inline]
    fn decode(&mut self, word: [u8; 9], packet: &mut Packet) {
        let [polarity, row_low, row_high, column_low, column_high, t @ ..] = word;
        let x = u16::from_le_bytes([column_low, column_high]);
        let y = u16::from_le_bytes([row_low, row_high]);
        packet.push(self.0.set(u32::from_le_bytes(t).into()), x.into(), y.into(), polarity == 1);
    }
}
