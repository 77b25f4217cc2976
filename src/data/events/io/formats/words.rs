//! What the formats share that are a stream of binary words of one size.

use super::{Decoder, Packet, Source};
use crate::data::files::Problem;

/// A format whose words have `N` bytes.
pub(super) trait Encoding<const N: usize> {
    fn decode(&mut self, word: [u8; N], packet: &mut Packet);
}

pub(super) fn decoder<const N: usize>(
    source: Source,
    encoding: impl Encoding<N> + 'static,
) -> Box<dyn Decoder> {
    Box::new(WordDecoder { source, encoding })
}

struct WordDecoder<E, const N: usize> {
    source: Source,
    encoding: E,
}

impl<E: Encoding<N>, const N: usize> Decoder for WordDecoder<E, N> {
    fn decode(&mut self, packet: &mut Packet) -> Result<bool, Problem> {
        if !self.source.wait_for(N)? {
            // Some recorders end the file with a line feed.
            packet.faults.cut_short = !matches!(self.source.pending(), b"" | b"\n");
            return Ok(false);
        }
        let whole = self.source.pending().len() / N * N;
        for &word in self.source.consume(whole).as_chunks().0 {
            self.encoding.decode(word, packet);
        }
        Ok(true)
    }
}

/// A counter of `BITS` bits that wraps, continued beyond them.
#[derive(Default)]
pub(super) struct Clock<const BITS: u32>(Option<i64>);

impl<const BITS: u32> Clock<BITS> {
    const PERIOD: i64 = 1 << BITS;

    pub(super) fn get(&self) -> Option<i64> {
        self.0
    }

    /// Takes the counter's new value. A step back by half the period or more is a wrap, and a step forward by
    /// nearly all of it is a small step back across one.
    #[inline]
    pub(super) fn set(&mut self, counter: i64) -> i64 {
        let before = self.0.unwrap_or(counter);
        let step = match counter - before.rem_euclid(Self::PERIOD) {
            step if step <= -Self::PERIOD / 2 => step + Self::PERIOD,
            step if step >= Self::PERIOD - Self::PERIOD / 256 => step - Self::PERIOD,
            step => step,
        };
        *self.0.insert(before + step)
    }
}

#[inline]
pub(super) fn bits(word: u32, lowest: u32, count: u32) -> i64 {
    (word >> lowest & ((1 << count) - 1)).into()
}

/// The places of the bits that are 1, lowest first.
pub(super) fn set_bits(mut mask: u32) -> impl Iterator<Item = i64> {
    std::iter::from_fn(move || {
        let place = (mask != 0).then(|| mask.trailing_zeros().into());
        mask &= mask.wrapping_sub(1);
        place
    })
}
