//! The formats with one record for each event: DAT, AEDAT 2.0 and AERDAT.

use oculograd::data::events::Event;

pub const DAT_HEADER: &str = "% Data file containing CD events.\n% Version 2\n% Height 260\n% Width 346\n";
pub const DAVIS_HEADER: &str = "#!AER-DAT2.0\r\n# AEChip: eu.seebetter.ini.chips.davis.Davis346red\r\n";

/// `bits` are those of x and of y.
pub fn dat(header: &str, bits: [u32; 2], events: &[Event]) -> Vec<u8> {
    let record = |&Event { t, x, y, polarity }: &Event| {
        let address = u32::from(x) | u32::from(y) << bits[0] | u32::from(polarity) << (bits[0] + bits[1]);
        [t as u32, address].map(u32::to_le_bytes)
    };
    header.bytes().chain([0x0c, 8]).chain(events.iter().flat_map(record).flatten()).collect()
}

/// Records of an address and a time.
pub fn aedat2(header: &str, records: impl IntoIterator<Item = [u32; 2]>) -> Vec<u8> {
    header.bytes().chain(records.into_iter().flatten().flat_map(u32::to_be_bytes)).collect()
}

/// On a DAVIS346.
pub fn davis_record(&Event { t, x, y, polarity }: &Event) -> [u32; 2] {
    let column = 345u32.wrapping_sub(x.into()) & 0x3ff;
    let row = 259u32.wrapping_sub(y.into()) & 0x1ff;
    [row << 22 | column << 12 | u32::from(polarity) << 11, t as u32]
}

pub fn aerdat(events: &[Event]) -> Vec<u8> {
    let record = |&Event { t, x, y, polarity }: &Event| {
        [&[polarity.into()][..], &y.to_le_bytes(), &x.to_le_bytes(), &(t as u32).to_le_bytes()].concat()
    };
    events.iter().flat_map(record).collect()
}
