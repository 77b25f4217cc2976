//! Random shadows, exposure and glare. Shadows and exposure are multiplicative, so that they keep the faint detail
//! of a dark image.

use std::f32::consts::TAU;

use crate::Rng;
use crate::data::eyes::{Plane, Size};
use crate::data::random::uniform;

pub(super) fn relight(image: &Plane<f32>, rng: &mut Rng) -> Plane<f32> {
    let shaded = (0..rng.integer(0..=2)).fold(image.clone(), |image, _| add_shadow(image, rng));
    let exposed = change_exposure(&shaded, rng);
    (0..rng.integer(0..=2)).fold(exposed, |image, _| add_glare(image, rng))
}

/// A random gamma, a gain that takes the mean part of the way to a random brightness, and veiling glare.
fn change_exposure(image: &Plane<f32>, rng: &mut Rng) -> Plane<f32> {
    let gamma = uniform(-0.5, 0.4, rng).exp();
    let curved = image.map(|intensity| intensity.powf(gamma));
    let gain = (uniform(0.1, 0.8, rng) / (curved.mean() + 0.01)).powf(uniform(0.0, 1.0, rng));
    let veil = uniform(0.0, 0.3, rng).powi(2);
    curved.map(|intensity| gain * intensity + veil)
}

/// Darkens one side of a line, as the rim of glasses or a nose does, or a band along it, as a lid does.
fn add_shadow(image: Plane<f32>, rng: &mut Rng) -> Plane<f32> {
    let origin = random_point(image.size(), rng);
    let (sine, cosine) = uniform(0.0, TAU, rng).sin_cos();
    let side = image.size().shorter_side() as f32;
    let softness = side * uniform(0.1, 0.6, rng).powi(2);
    let depth = uniform(0.2, 0.85, rng);
    let is_band = rng.chance(0.3);
    image.map_with_position(|[x, y], intensity| {
        let distance = ((x - origin[0]) * cosine + (y - origin[1]) * sine) / softness;
        let cover = if is_band {
            1.0 / (1.0 + distance * distance)
        } else {
            0.5 + 0.5 * distance / (1.0 + distance.abs())
        };
        intensity * (1.0 - depth * cover)
    })
}

/// A lamp's reflection with its halo, round or drawn out into a streak.
fn add_glare(image: Plane<f32>, rng: &mut Rng) -> Plane<f32> {
    let centre = random_point(image.size(), rng);
    let (sine, cosine) = uniform(0.0, TAU, rng).sin_cos();
    let radius = image.size().shorter_side() as f32 * uniform(0.1, 0.3, rng).powi(2);
    let stretch = uniform(1.0, 2.0, rng).powi(2);
    let strength = uniform(0.2, 1.5, rng).powi(2);
    image.map_with_position(|[x, y], intensity| {
        let dx = (x - centre[0]) / radius;
        let dy = (y - centre[1]) / radius;
        let squared_distance =
            ((dx * cosine + dy * sine) / stretch).powi(2) + (dy * cosine - dx * sine).powi(2);
        intensity + strength / (1.0 + squared_distance).powi(2)
    })
}

fn random_point(size: Size, rng: &mut Rng) -> [f32; 2] {
    [size.width, size.height].map(|length| uniform(0.0, length as f32, rng))
}
