//! An event camera: a pixel fires each time its log brightness has changed by a threshold.

use std::ops::Range;

use super::{SIZE, uniform};
use crate::Rng;
use crate::data::events::Event;

/// Added to the brightness, as a real pixel's dark current is, so that black does not fire without end.
const DARK_LEVEL: f32 = 0.08;

pub(super) struct EventCamera {
    pixels: Vec<Pixel>,
    noise_per_second: f64,
}

struct Pixel {
    /// The brightness from which the next change is measured.
    reference: f32,
    /// The threshold as a ratio of brightnesses, which spares a logarithm for each pixel that does not fire.
    ratio: f32,
}

impl EventCamera {
    /// A camera whose reference levels are those of `scene`. As in a real one, no two pixels have quite the same
    /// threshold.
    pub(super) fn new(scene: &[f32], rng: &mut Rng) -> Self {
        let threshold = uniform(0.1, 0.3, rng);
        let noise_per_second = rng.uniform(500.0, 2000.0);
        let pixel = |brightness: &f32| Pixel {
            reference: brightness + DARK_LEVEL,
            ratio: (threshold * uniform(0.6, 1.4, rng)).exp(),
        };
        Self { pixels: scene.iter().map(pixel).collect(), noise_per_second }
    }

    /// Appends the events of a change to `scene`, spread evenly over `interval_us`.
    pub(super) fn observe(&mut self, scene: &[f32], interval_us: Range<i64>, events: &mut Vec<Event>) {
        for (index, (pixel, brightness)) in self.pixels.iter_mut().zip(scene).enumerate() {
            let brightness = brightness + DARK_LEVEL;
            let polarity = brightness > pixel.reference * pixel.ratio;
            if !polarity && brightness * pixel.ratio >= pixel.reference {
                continue;
            }
            let crossings = (brightness / pixel.reference).ln().abs() / pixel.ratio.ln();
            for crossing in 1..=crossings as u32 {
                let elapsed = crossing as f32 / crossings * (interval_us.end - interval_us.start - 1) as f32;
                events.push(event(interval_us.start + elapsed as i64, index, polarity));
                pixel.reference *= if polarity { pixel.ratio } else { pixel.ratio.recip() };
            }
        }
    }

    /// Appends background noise. There is one event at each end of `duration_us`, because labels are timed from a
    /// recording's first event and must span it.
    pub(super) fn add_noise(&self, duration_us: usize, events: &mut Vec<Event>, rng: &mut Rng) {
        let count = (self.noise_per_second * duration_us as f64 / 1e6) as usize;
        let mut times = vec![0, duration_us - 1];
        times.extend((0..count).map(|_| rng.integer(0..=duration_us - 1)));
        for t in times {
            events.push(event(t as i64, rng.integer(0..=self.pixels.len() - 1), rng.chance(0.5)));
        }
    }
}

fn event(t: i64, index: usize, polarity: bool) -> Event {
    Event { t, x: (index % SIZE.width) as u16, y: (index / SIZE.width) as u16, polarity }
}
