//! The counter-based random generator, Philox4x32-10 (Salmon et al., 2011).
//!
//! Any word of a stream can be computed on its own, so results do not depend on how work is cut up.

use std::cell::Cell;
use std::f64::consts::TAU;
use std::ops::RangeInclusive;

const MULTIPLIERS: [u64; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_INCREMENTS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];

thread_local! {
    static DREW_ON_HOST: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, and tells whether it drew a random number on the host, from any generator.
#[cfg(feature = "cuda")]
pub(super) fn detect_host_draws<T>(work: impl FnOnce() -> T) -> (T, bool) {
    DREW_ON_HOST.set(false);
    let result = work();
    (result, DREW_ON_HOST.get())
}

#[inline(always)]
fn philox(mut key: [u32; 2], mut x: [u32; 4]) -> [u32; 4] {
    for _ in 0..10 {
        let p = MULTIPLIERS[0] * u64::from(x[0]);
        let q = MULTIPLIERS[1] * u64::from(x[2]);
        x = [(q >> 32) as u32 ^ x[1] ^ key[0], q as u32, (p >> 32) as u32 ^ x[3] ^ key[1], p as u32];
        key = [key[0].wrapping_add(KEY_INCREMENTS[0]), key[1].wrapping_add(KEY_INCREMENTS[1])];
    }
    x
}

/// One subsequence of the generator, which serves one call: a whole random tensor, or one number. It is what
/// PyTorch calls the Philox state.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PhiloxState {
    /// Philox's key: the generator's seed.
    pub key: u64,
    /// The upper half of Philox's counter: how many draws came before this one.
    pub number: u64,
}

impl PhiloxState {
    /// Notes that the CPU is about to compute words of this draw. A capture refuses that, since its replays would
    /// repeat them.
    pub(crate) fn on_host(self) -> Self {
        DREW_ON_HOST.set(true);
        self
    }

    /// Words `4 * index` to `4 * index + 3`.
    #[inline(always)]
    pub(crate) fn block(self, index: u64) -> [u32; 4] {
        let halves = |value: u64| [value as u32, (value >> 32) as u32];
        let [index_low, index_high] = halves(index);
        let [number_low, number_high] = halves(self.number);
        philox(halves(self.key), [index_low, index_high, number_low, number_high])
    }
}

/// A seeded random generator. The same seed gives the same numbers on any number of threads.
///
/// ```
/// use oculograd::Rng;
///
/// let mut rng = Rng::new(7);
/// let mut for_step_3 = rng.fork(3);
/// assert_eq!(for_step_3.uniform(0.0, 1.0), Rng::new(7).fork(3).uniform(0.0, 1.0));
/// assert!((1..=6).contains(&rng.integer(1..=6)));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rng {
    key: u64,
    draws: u64,
    /// Whether this is, or comes from, the generator of a recomputed block's second run. Unlike a thread's modes,
    /// it goes along to the threads that the block uses.
    pub(crate) is_rerun: bool,
}

impl Rng {
    /// A generator at the start of the stream of `seed`.
    pub fn new(seed: u64) -> Self {
        Self { key: seed, draws: 0, is_rerun: false }
    }

    /// An independent generator that depends on this one's seed and on `label` alone, not on what was drawn.
    pub fn fork(&self, label: u64) -> Self {
        // Forks use the last subsequence, which ordinary draws never reach.
        let [low, high, ..] = PhiloxState { key: self.key, number: u64::MAX }.block(label);
        self.child(join(low, high))
    }

    /// An independent generator that is seeded by this one's next draw, as for each sample of a batch.
    pub fn split(&mut self) -> Self {
        let [low, high, ..] = self.draw().on_host().block(0);
        self.child(join(low, high))
    }

    fn child(&self, seed: u64) -> Self {
        Self { is_rerun: self.is_rerun, ..Self::new(seed) }
    }

    pub(crate) fn draw(&mut self) -> PhiloxState {
        self.draws += 1;
        PhiloxState { key: self.key, number: self.draws - 1 }
    }

    /// A number from `low` up to `high`.
    pub fn uniform(&mut self, low: f64, high: f64) -> f64 {
        let [a, b, ..] = self.draw().on_host().block(0);
        low + (high - low) * unit_interval(a, b)
    }

    /// A number from the normal distribution.
    pub fn normal(&mut self, mean: f64, deviation: f64) -> f64 {
        let [a, b, c, d] = self.draw().on_host().block(0);
        // The Box-Muller transform.
        let radius = (-2.0 * (1.0 - unit_interval(a, b)).ln()).sqrt();
        mean + deviation * radius * (TAU * unit_interval(c, d)).cos()
    }

    /// `true` with the given probability.
    pub fn chance(&mut self, probability: f64) -> bool {
        self.uniform(0.0, 1.0) < probability
    }

    /// A whole number in `range`, both ends included. An empty range gives its start.
    pub fn integer(&mut self, range: RangeInclusive<usize>) -> usize {
        let [low, high, ..] = self.draw().on_host().block(0);
        let choices = range.end().saturating_sub(*range.start()) as u128 + 1;
        range.start() + ((u128::from(join(low, high)) * choices) >> 64) as usize
    }

    /// One of `items`, each as likely as any other, unless there is none.
    pub fn choose<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.integer(0..=items.len().checked_sub(1)?))
    }

    /// Puts `items` in a random order.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.integer(0..=last));
        }
    }
}

fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// A number in `[0, 1)`, from the upper 53 of 64 bits.
fn unit_interval(low: u32, high: u32) -> f64 {
    (join(low, high) >> 11) as f64 / (1u64 << 53) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn philox_gives_the_published_answers() {
        assert_eq!(philox([0; 2], [0; 4]), [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]);
        assert_eq!(philox([!0; 2], [!0; 4]), [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]);
    }

    #[test]
    fn a_fork_depends_on_its_label_and_not_on_earlier_draws() {
        let mut used = Rng::new(1);
        used.draw();
        assert_eq!(used.fork(5), Rng::new(1).fork(5));
        assert_ne!(used.fork(5), used.fork(6));
        assert_ne!(used.fork(5), Rng::new(2).fork(5));
    }

    #[test]
    fn integers_cover_their_range_evenly() {
        let mut rng = Rng::new(0);
        let mut counts = [0; 5];
        (0..3000).for_each(|_| counts[rng.integer(1..=3)] += 1);
        assert_eq!((counts[0], counts[4]), (0, 0));
        assert!(counts[1..4].iter().all(|count| (900..1100).contains(count)), "{counts:?}");
    }

    #[test]
    fn normal_numbers_have_the_asked_moments() {
        let mut rng = Rng::new(0);
        let values: Vec<f64> = (0..20_000).map(|_| rng.normal(3.0, 2.0)).collect();
        let mean = values.iter().sum::<f64>() / 20_000.0;
        let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / 20_000.0;
        approx::assert_abs_diff_eq!(mean, 3.0, epsilon = 0.05);
        approx::assert_abs_diff_eq!(variance, 4.0, epsilon = 0.15);
    }
}
