//! Prophesee's EVT 2.0, 2.1 and 3.0.

use oculograd::data::events::Event;

pub const EVT3_HEADER: &str = "% format EVT3;height=260;width=346\n% end\n";

pub fn evt2(header: &str, words: &[u32]) -> Vec<u8> {
    header.bytes().chain(words.iter().flat_map(|word| word.to_le_bytes())).collect()
}

pub fn evt3(header: &str, words: &[u16]) -> Vec<u8> {
    header.bytes().chain(words.iter().flat_map(|word| word.to_le_bytes())).collect()
}

pub fn evt2_words(events: &[Event]) -> Vec<u32> {
    let mut words = Vec::new();
    for period in events.chunk_by(|a, b| a.t / 64 == b.t / 64) {
        words.push(0x8000_0000 | (period[0].t / 64 % (1 << 28)) as u32);
        for &Event { t, x, y, polarity } in period {
            words.push(u32::from(polarity) << 28 | (t as u32 % 64) << 22 | u32::from(x) << 11 | u32::from(y));
        }
    }
    words
}

/// Each event is one bit of a vector that starts at a multiple of 32.
pub fn evt21(events: &[Event]) -> Vec<u8> {
    let halves = events.iter().flat_map(|event| {
        let upper = evt2_words(&[Event { x: event.x / 32 * 32, ..*event }]);
        [0, upper[0], 1 << (event.x % 32), upper[1]]
    });
    evt2("% format EVT21;height=260;width=346\n% end\n", &Vec::from_iter(halves))
}

/// Events of one time, row and polarity within 32 columns become vectors of 12, 12 and 8.
pub fn evt3_words(events: &[Event]) -> Vec<u16> {
    let mut words = Vec::new();
    let place = |event: &Event| (event.t, event.y, event.polarity, event.x / 25);
    for run in events.chunk_by(|a, b| place(a) == place(b) && a.x < b.x) {
        let Event { t, x, y, polarity } = run[0];
        words.extend([0x8000 | (t / 4096 % 4096) as u16, 0x6000 | (t % 4096) as u16, y]);
        let sign = u16::from(polarity) << 11;
        if run.len() == 1 {
            words.push(0x2000 | sign | x);
            continue;
        }
        let base = x.saturating_sub(7);
        let mask: u32 = run.iter().map(|event| 1 << (event.x - base)).sum();
        let [low, middle, high] = [0, 12, 24].map(|shift| (mask >> shift) as u16 & 0xfff);
        words.extend([0x3000 | sign | base, 0x4000 | low, 0x4000 | middle, 0x5000 | high]);
    }
    words
}
