//! From samples of more than 8 bits to greys.
//!
//! Cameras store 10 or 12 bits in 16, and programs store floats from 0 to 1 or to 255, without saying so. So the
//! range is the narrowest usual one that holds the samples.

/// The lowest and the highest of some samples, NaN aside.
#[derive(Clone, Copy, Debug)]
pub(in crate::data) struct SampleRange {
    low: f32,
    high: f32,
    is_float: bool,
}

impl SampleRange {
    pub(in crate::data) fn of(samples: &[f32], is_float: bool) -> Self {
        let finite = samples.iter().copied().filter(|sample| sample.is_finite());
        let (low, high) =
            finite.fold((0f32, 0f32), |(low, high), sample| (low.min(sample), high.max(sample)));
        Self { low, high, is_float }
    }

    /// The range that holds both, so that the frames of one file get one scale.
    pub(in crate::data) fn joined(self, other: Option<Self>) -> Self {
        other.map_or(self, |other| Self {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            ..self
        })
    }

    pub(in crate::data) fn greys(self, samples: &[f32]) -> Vec<u8> {
        let Self { low, high, is_float } = self;
        // Filters overshoot a little.
        let slack = if is_float { 1.5 } else { 1.0 };
        let bits = [8, 10, 12, 14, 16].into_iter().find(|&bits| high < slack * (1 << bits) as f32);
        let (black, step) = match bits {
            Some(_) if low < -0.25 * high => (low, (high - low) / 255.0),
            Some(_) if is_float && high < slack => (0.0, 1.0 / 255.0),
            Some(8) => (0.0, 1.0),
            Some(16) => (0.0, 257.0),
            // The lowest bits are dropped, which undoes a shift as well as a scaling.
            Some(bits) => ((1 << (bits - 9)) as f32 - 0.25, (1 << (bits - 8)) as f32),
            None => (low, (high - low) / 255.0),
        };
        samples.iter().map(|sample| ((sample - black) / step + 0.5) as u8).collect()
    }
}
