//! The `.aerdat` files of Angelopoulos et al.'s eye data: no header, and 9 little-endian bytes for each event.

use super::words::{self, Clock, Encoding};
use super::{OpenedInput, Packet, Source};
use crate::data::events::io::faults::MAX_DAMAGED_SHARE;
use crate::data::events::{ReadOptions, Sensor};
use crate::data::files::Problem;

/// That data set's DAVIS346, and the larger cameras whose recordings get converted for its scripts.
const SENSORS: [Sensor; 3] = [
    Sensor { width: 346, height: 260 },
    Sensor { width: 640, height: 480 },
    Sensor { width: 1280, height: 720 },
];

pub(super) fn open(source: Source, options: &ReadOptions) -> Result<OpenedInput, Problem> {
    let first_events = source.pending().as_chunks().0;
    let holds_them = |sensor: &Sensor| {
        let is_outside = |[x, y]: [u16; 2]| x >= sensor.width || y >= sensor.height;
        let outside = first_events.iter().filter(|&&word| is_outside(pixel(word))).count();
        outside as f64 <= MAX_DAMAGED_SHARE * first_events.len() as f64
    };
    let sensor = options.resolve_camera(None, SENSORS.into_iter().find(holds_them))?;
    Ok(OpenedInput::new(words::decoder(source, Aerdat(Clock::default())), sensor))
}

fn pixel([_, row_low, row_high, column_low, column_high, ..]: [u8; 9]) -> [u16; 2] {
    [[column_low, column_high], [row_low, row_high]].map(u16::from_le_bytes)
}

struct Aerdat(Clock<32>);

impl Encoding<9> for Aerdat {
    #[inline]
    fn decode(&mut self, word: [u8; 9], packet: &mut Packet) {
        let [polarity, _, _, _, _, t @ ..] = word;
        let [x, y] = pixel(word);
        packet.push(self.0.set(u32::from_le_bytes(t).into()), x.into(), y.into(), polarity == 1);
    }
}
