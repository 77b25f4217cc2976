//! Seeded damage to a file.

use oculograd::Rng;

/// Changes, inserts or removes a few bytes. Extreme values find the lengths and offsets, and signs the syntax.
pub fn mutated(bytes: &[u8], rng: &mut Rng) -> Vec<u8> {
    const TELLING: &[u8] = b"\x00\xff\x7f\x80\n\r,;-.e9('\"#% ";
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.integer(1..=3) {
        let start = rng.integer(0..=bytes.len() - 8);
        let span = start..start + rng.integer(1..=8);
        let telling = TELLING[rng.integer(0..=TELLING.len() - 1)];
        match rng.integer(0..=5) {
            0 | 1 => bytes[start] ^= 1 << rng.integer(0..=7),
            2 => bytes[start] = telling,
            3 => bytes[span].fill(telling),
            4 => bytes.insert(start, telling),
            _ => drop(bytes.drain(span)),
        }
    }
    bytes
}
