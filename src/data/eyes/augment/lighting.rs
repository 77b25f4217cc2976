//! Other light on the same eye. Shadows and exposure multiply, so what was faint in a dark image stays there.

use std::f32::consts::TAU;

use crate::Rng;
use crate::data::draws::between;
use crate::data::eyes::{Plane, Size};

pub(super) fn relit(tones: &Plane<f32>, rng: &mut Rng) -> Plane<f32> {
    let shaded = (0..rng.integer(0..=2)).fold(tones.clone(), |tones, _| shadow(tones, rng));
    let exposed = exposure(&shaded, rng);
    (0..rng.integer(0..=2)).fold(exposed, |tones, _| glare(tones, rng))
}

/// Another gamma, and a gain that takes the mean towards any brightness.
fn exposure(tones: &Plane<f32>, rng: &mut Rng) -> Plane<f32> {
    let gamma = between(-0.5, 0.4, rng).exp();
    let curved = tones.map(|tone| tone.powf(gamma));
    let gain = (between(0.1, 0.8, rng) / (curved.mean() + 0.01)).powf(between(0.0, 1.0, rng));
    let veil = between(0.0, 0.3, rng).powi(2);
    curved.map(|tone| gain * tone + veil)
}

/// Darkens one side of a line, as a frame or a nose does, or a band along it, as a lid does.
fn shadow(tones: Plane<f32>, rng: &mut Rng) -> Plane<f32> {
    let (origin, (sine, cosine)) = (somewhere(tones.size(), rng), between(0.0, TAU, rng).sin_cos());
    let side = tones.size().shorter_side() as f32;
    let (softness, depth) = (side * between(0.1, 0.6, rng).powi(2), between(0.2, 0.85, rng));
    let is_band = rng.chance(0.3);
    tones.map_at(|[x, y], tone| {
        let across = ((x - origin[0]) * cosine + (y - origin[1]) * sine) / softness;
        let cover =
            if is_band { 1.0 / (1.0 + across * across) } else { 0.5 + 0.5 * across / (1.0 + across.abs()) };
        tone * (1.0 - depth * cover)
    })
}

/// A lamp's reflection with its halo, round or drawn out into a streak.
fn glare(tones: Plane<f32>, rng: &mut Rng) -> Plane<f32> {
    let (centre, (sine, cosine)) = (somewhere(tones.size(), rng), between(0.0, TAU, rng).sin_cos());
    let radius = tones.size().shorter_side() as f32 * between(0.1, 0.3, rng).powi(2);
    let (stretch, strength) = (between(1.0, 2.0, rng).powi(2), between(0.2, 1.5, rng).powi(2));
    tones.map_at(|[x, y], tone| {
        let (right, down) = ((x - centre[0]) / radius, (y - centre[1]) / radius);
        let square =
            ((right * cosine + down * sine) / stretch).powi(2) + (down * cosine - right * sine).powi(2);
        tone + strength / (1.0 + square).powi(2)
    })
}

fn somewhere(size: Size, rng: &mut Rng) -> [f32; 2] {
    [size.width, size.height].map(|length| between(0.0, length as f32, rng))
}
