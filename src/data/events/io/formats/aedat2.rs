//! jAER's AEDAT 2.0: lines that start with `#`, and then a big-endian address and time for each event.
//!
//! What an address means depends on the chip. Both kinds count columns from the right and rows from the bottom.

use super::raw_header::line_end;
use super::words::{self, Clock, Encoding, bits};
use super::{OpenedInput, Packet, Source};
use crate::data::events::{ReadOptions, Sensor};
use crate::data::files::Problem;

pub(super) const SIGNATURE: &[u8] = b"#!AER-DAT2.";

const DVS_128: Sensor = Sensor { width: 128, height: 128 };
/// By how the name of their class in jAER starts, in lower case. All but the first two have a DAVIS's addresses.
const CHIPS: [(&str, Sensor); 7] = [
    ("dvs128", DVS_128),
    ("tmpdiff128", DVS_128),
    ("davis208", Sensor { width: 208, height: 192 }),
    ("davis240", Sensor { width: 240, height: 180 }),
    ("davis346", Sensor { width: 346, height: 260 }),
    ("davis640", Sensor { width: 640, height: 480 }),
    ("dvs640", Sensor { width: 640, height: 480 }),
];

pub(super) fn open(mut source: Source, options: &ReadOptions) -> Result<OpenedInput, Problem> {
    if !source.starts_with(SIGNATURE)? {
        return Err("it does not start as AEDAT 2.0 does".into());
    }
    let stated = read_header(&mut source)?.map(|chip| sensor_of(&chip)).transpose()?;
    let sensor = options.resolve_camera(stated, None)?;
    Ok(OpenedInput::new(words::decoder(source, Aedat2 { sensor, clock: Clock::default() }), sensor))
}

/// Takes the header, and gives the name of the chip if it has one.
fn read_header(source: &mut Source) -> Result<Option<String>, Problem> {
    let mut chip = None;
    let mut start = 0;
    while let Some(end) = line_end(source, start, b"#")? {
        let line = String::from_utf8_lossy(&source.pending()[start + 1..end]);
        start = end + 1;
        if let Some(class) = line.trim().strip_prefix("AEChip:") {
            chip = class.trim().rsplit('.').next().map(String::from);
        } else if line.trim() == "End Of ASCII Header" {
            break;
        }
    }
    source.consume(start);
    Ok(chip)
}

fn sensor_of(chip: &str) -> Result<Sensor, String> {
    let known = CHIPS.iter().find(|(name, _)| chip.to_lowercase().starts_with(name));
    known
        .map(|&(_, sensor)| sensor)
        .ok_or(format!("it is AEDAT 2.0 of the chip {chip}, which cannot be read"))
}

struct Aedat2 {
    sensor: Sensor,
    clock: Clock<32>,
}

impl Aedat2 {
    /// In a DVS128's address: a synchronisation pulse.
    const SYNC: u32 = 1 << 15;
    /// In a DAVIS's address: a frame or IMU sample, and a trigger.
    const NO_EVENT: u32 = 1 << 31 | 1 << 10;
}

impl Encoding<8> for Aedat2 {
    #[inline]
    fn decode(&mut self, word: [u8; 8], packet: &mut Packet) {
        let word = u64::from_be_bytes(word);
        let address = (word >> 32) as u32;
        let (column, row, polarity) = match self.sensor {
            DVS_128 if address & Self::SYNC != 0 => return,
            DVS_128 => (bits(address, 1, 7), bits(address, 8, 7), bits(address, 0, 1) == 0),
            _ if address & Self::NO_EVENT != 0 => return,
            _ => (bits(address, 12, 10), bits(address, 22, 9), bits(address, 11, 1) == 1),
        };
        let x = i64::from(self.sensor.width) - 1 - column;
        let y = i64::from(self.sensor.height) - 1 - row;
        packet.push(self.clock.set((word as u32).into()), x, y, polarity);
    }
}
