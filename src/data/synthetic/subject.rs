//! What one synthetic person's eye looks like. Lengths are in pixels, and tones from 0, black, to 1, white.

use super::texture::Texture;
use super::{SIZE, between};
use crate::Rng;

pub(super) struct Subject {
    /// Midway between the eye's corners.
    pub(super) centre: [f32; 2],
    pub(super) half_width: f32,
    /// The slope of the line through the corners.
    pub(super) tilt: f32,
    /// How far the lids' arches lean to one side.
    pub(super) lean: f32,
    pub(super) upper_lid_height: f32,
    pub(super) lower_lid_depth: f32,
    /// How far the fold of the upper lid is above the open lid's edge.
    pub(super) crease_height: f32,
    pub(super) iris_radius: f32,
    pub(super) tones: Tones,
    /// How the light falls off across the image, along x and y.
    pub(super) light_slope: [f32; 2],
    pub(super) texture: Texture,
    pub(super) lashes: Vec<Lash>,
    pub(super) glints: Vec<Glint>,
}

pub(super) struct Tones {
    pub(super) skin: f32,
    pub(super) sclera: f32,
    pub(super) iris: f32,
    pub(super) pupil: f32,
}

pub(super) struct Lash {
    pub(super) on_upper_lid: bool,
    /// Where it grows, from -1 at the left corner to 1 at the right.
    pub(super) root: f32,
    pub(super) length: f32,
    /// How far it bends sideways, as a share of its length.
    pub(super) curl: f32,
    pub(super) darkness: f32,
}

/// The reflection of a lamp on the cornea.
pub(super) struct Glint {
    /// From the pupil's centre, when the eye looks straight ahead.
    pub(super) offset: [f32; 2],
    pub(super) radius: f32,
}

impl Subject {
    pub(super) fn random(rng: &mut Rng) -> Self {
        let scale = between(0.85, 1.1, rng);
        let (upper_lashes, lower_lashes) = (rng.integer(30..=55), rng.integer(10..=20));
        Self {
            centre: [
                SIZE.width as f32 * between(0.42, 0.58, rng),
                SIZE.height as f32 * between(0.42, 0.62, rng),
            ],
            half_width: scale * between(56.0, 64.0, rng),
            tilt: between(-0.12, 0.12, rng),
            lean: between(-0.25, 0.25, rng),
            upper_lid_height: scale * between(23.0, 31.0, rng),
            lower_lid_depth: scale * between(17.0, 23.0, rng),
            crease_height: scale * between(8.0, 14.0, rng),
            iris_radius: scale * between(22.0, 26.0, rng),
            tones: Tones {
                skin: between(0.45, 0.72, rng),
                sclera: between(0.72, 0.9, rng),
                iris: between(0.26, 0.46, rng),
                pupil: between(0.03, 0.09, rng),
            },
            light_slope: [between(-0.3, 0.3, rng), between(-0.2, 0.2, rng)],
            texture: Texture::random(rng),
            lashes: (0..upper_lashes + lower_lashes)
                .map(|lash| Lash::random(lash < upper_lashes, rng))
                .collect(),
            glints: (0..rng.integer(1..=3)).map(|_| Glint::random(rng)).collect(),
        }
    }
}

impl Lash {
    fn random(on_upper_lid: bool, rng: &mut Rng) -> Self {
        let root = between(-0.92, 0.92, rng);
        let strength = if on_upper_lid { 1.0 } else { 0.55 };
        Self {
            on_upper_lid,
            root,
            length: strength * between(8.0, 16.0, rng) * (1.0 - 0.4 * root * root),
            curl: 0.9 * root + between(-0.3, 0.3, rng),
            darkness: strength * between(0.35, 0.65, rng),
        }
    }
}

impl Glint {
    fn random(rng: &mut Rng) -> Self {
        Self { offset: [between(-11.0, 11.0, rng), between(-6.0, 11.0, rng)], radius: between(1.2, 2.4, rng) }
    }
}
