//! What one synthetic person's eye looks like. Lengths are in pixels, and intensities from 0, black, to 1, white.

use super::texture::Texture;
use super::{SIZE, uniform};
use crate::Rng;

pub(super) struct Subject {
    /// Midway between the eye's corners.
    pub(super) centre: [f32; 2],
    pub(super) half_width: f32,
    /// The slope of the line through the corners.
    pub(super) tilt: f32,
    /// How far the lids' arches lean to one side.
    pub(super) lid_skew: f32,
    pub(super) upper_lid_height: f32,
    pub(super) lower_lid_depth: f32,
    /// How far the fold of the upper lid is above the open lid's edge.
    pub(super) crease_height: f32,
    pub(super) iris_radius: f32,
    /// How far the pupil moves along x and y at the ends of the gaze, as fractions of half the eye's width.
    pub(super) gaze_range: [f32; 2],
    /// How far the pupil is to the right of the eye's centre in a straight gaze, in the same unit.
    pub(super) gaze_offset: f32,
    /// How far the eye shuts when it looks all the way down, from 0 to 1.
    pub(super) droop: f32,
    pub(super) intensities: Intensities,
    /// How the light falls off across the image, along x and y.
    pub(super) light_slope: [f32; 2],
    pub(super) texture: Texture,
    pub(super) lashes: Vec<Lash>,
    /// Where the upper lashes of an open eye point: from -1, up, to 1, down over the eye.
    pub(super) lash_slope: f32,
    /// How much the upper lid and its lashes darken the eyeball at their edge, and how far down that reaches.
    pub(super) lid_shadow: [f32; 2],
    /// How strongly the sclera is veined.
    pub(super) veins: f32,
    /// Specular patches of wet sclera and skin, which a tracker easily takes for an iris.
    pub(super) sheens: Vec<Glint>,
    pub(super) glints: Vec<Glint>,
    pub(super) bands: Vec<Band>,
}

pub(super) struct Intensities {
    pub(super) skin: f32,
    pub(super) sclera: f32,
    pub(super) iris: f32,
    pub(super) pupil: f32,
    pub(super) lash: f32,
}

pub(super) struct Lash {
    pub(super) on_upper_lid: bool,
    /// Where it grows, from -1 at the left corner to 1 at the right.
    pub(super) root: f32,
    pub(super) length: f32,
    /// How far it bends sideways, as a fraction of its length.
    pub(super) curl: f32,
    pub(super) darkness: f32,
}

/// The reflection of a lamp: a glint on the cornea, or a sheen.
pub(super) struct Glint {
    /// For a glint, from the pupil's centre in a straight gaze. For a sheen, from the eye's centre.
    pub(super) offset: [f32; 2],
    pub(super) radius: f32,
}

/// An arch across the skin: a brow, or the rim of a pair of glasses.
pub(super) struct Band {
    /// How far its middle is below the eye's centre.
    pub(super) offset: f32,
    /// How far its ends bend back toward the eye.
    pub(super) bend: f32,
    pub(super) half_thickness: f32,
    pub(super) darkness: f32,
    /// From 0, smooth, to 1, all hairs.
    pub(super) roughness: f32,
}

impl Subject {
    /// An eye that fills the image, as an infrared eye camera sees it.
    pub(super) fn close_up(rng: &mut Rng) -> Self {
        Self::with_scale(uniform(0.85, 1.1, rng), rng)
    }

    /// An eye as in the 3ET+ recordings: smaller, off centre, seen a little from the side, and in visible light,
    /// where a dark iris all but hides the pupil.
    pub(super) fn distant(rng: &mut Rng) -> Self {
        let scale = uniform(0.6, 0.9, rng);
        let mut subject = Self::with_scale(scale, rng);
        subject.centre =
            [SIZE.width as f32 * uniform(0.35, 0.65, rng), SIZE.height as f32 * uniform(0.35, 0.65, rng)];
        subject.upper_lid_height *= uniform(0.7, 1.15, rng);
        subject.lower_lid_depth *= uniform(0.75, 1.2, rng);
        subject.gaze_offset = uniform(-0.35, 0.35, rng);
        subject.droop = uniform(0.0, 0.75, rng);
        subject.gaze_range = [uniform(0.7, 0.85, rng) - subject.gaze_offset.abs(), uniform(0.22, 0.42, rng)];
        let iris = uniform(0.05, 0.25, rng);
        let skin = uniform(0.3, 0.72, rng);
        let sclera = uniform(0.5, 0.9, rng);
        subject.intensities =
            Intensities { skin, sclera, iris, pupil: iris * uniform(0.2, 1.0, rng), lash: iris.min(0.15) };
        subject.lashes.extend((0..rng.integer(0..=50)).map(|_| Lash::random(true, rng)));
        let length = scale * uniform(0.8, 2.2, rng);
        let darkness = uniform(0.7, 1.5, rng);
        for lash in &mut subject.lashes {
            lash.length *= length;
            lash.darkness *= darkness;
        }
        subject.glints.truncate(rng.integer(0..=3));
        subject.glints.iter_mut().for_each(|glint| glint.offset = glint.offset.map(|length| length * scale));
        subject.lash_slope = uniform(-0.85, 1.6, rng).min(0.85);
        subject.veins = uniform(0.03, 0.25, rng);
        subject.lid_shadow = [uniform(0.35, 1.0, rng), uniform(7.0, 20.0, rng)];
        subject.sheens = (0..rng.integer(0..=2)).map(|_| Glint::sheen(scale, rng)).collect();
        subject.bands.push(Band::brow(scale, rng));
        if rng.chance(0.4) {
            subject.bands.extend([-1.0, 1.0].map(|side| Band::rim(side * scale, rng)));
        }
        subject
    }

    fn with_scale(scale: f32, rng: &mut Rng) -> Self {
        let upper_lashes = rng.integer(30..=55);
        let lower_lashes = rng.integer(10..=20);
        Self {
            centre: [
                SIZE.width as f32 * uniform(0.42, 0.58, rng),
                SIZE.height as f32 * uniform(0.42, 0.62, rng),
            ],
            half_width: scale * uniform(56.0, 64.0, rng),
            tilt: uniform(-0.12, 0.12, rng),
            lid_skew: uniform(-0.25, 0.25, rng),
            upper_lid_height: scale * uniform(23.0, 31.0, rng),
            lower_lid_depth: scale * uniform(17.0, 23.0, rng),
            crease_height: scale * uniform(8.0, 14.0, rng),
            iris_radius: scale * uniform(22.0, 26.0, rng),
            gaze_range: [0.56, 0.26],
            gaze_offset: 0.0,
            droop: 0.0,
            intensities: Intensities {
                skin: uniform(0.45, 0.72, rng),
                sclera: uniform(0.72, 0.9, rng),
                iris: uniform(0.26, 0.46, rng),
                pupil: uniform(0.03, 0.09, rng),
                lash: 0.0,
            },
            light_slope: [uniform(-0.3, 0.3, rng), uniform(-0.2, 0.2, rng)],
            texture: Texture::random(rng),
            lashes: (0..upper_lashes + lower_lashes)
                .map(|lash| Lash::random(lash < upper_lashes, rng))
                .collect(),
            glints: (0..rng.integer(1..=3)).map(|_| Glint::random(rng)).collect(),
            lash_slope: -0.85,
            lid_shadow: [0.35, 9.0],
            veins: 0.05,
            sheens: Vec::new(),
            bands: Vec::new(),
        }
    }
}

impl Band {
    fn brow(scale: f32, rng: &mut Rng) -> Self {
        Self {
            offset: -scale * uniform(55.0, 80.0, rng),
            bend: scale * uniform(4.0, 14.0, rng),
            half_thickness: scale * uniform(7.0, 14.0, rng),
            darkness: uniform(0.3, 0.75, rng),
            roughness: 1.0,
        }
    }

    /// Below the eye if `scale` is positive, and above it if not.
    fn rim(scale: f32, rng: &mut Rng) -> Self {
        Self {
            offset: scale * uniform(42.0, 75.0, rng),
            bend: -scale * uniform(2.0, 18.0, rng),
            half_thickness: uniform(1.5, 4.5, rng),
            darkness: uniform(0.4, 0.85, rng),
            roughness: 0.0,
        }
    }
}

impl Lash {
    fn random(on_upper_lid: bool, rng: &mut Rng) -> Self {
        let root = uniform(-0.92, 0.92, rng);
        let strength = if on_upper_lid { 1.0 } else { 0.55 };
        Self {
            on_upper_lid,
            root,
            length: strength * uniform(8.0, 16.0, rng) * (1.0 - 0.4 * root * root),
            curl: 0.9 * root + uniform(-0.3, 0.3, rng),
            darkness: strength * uniform(0.35, 0.65, rng),
        }
    }
}

impl Glint {
    fn sheen(scale: f32, rng: &mut Rng) -> Self {
        let offset = [uniform(-45.0, 45.0, rng), uniform(-14.0, 16.0, rng)];
        Self { offset: offset.map(|length| length * scale), radius: scale * uniform(8.0, 20.0, rng) }
    }

    fn random(rng: &mut Rng) -> Self {
        Self { offset: [uniform(-11.0, 11.0, rng), uniform(-6.0, 11.0, rng)], radius: uniform(1.2, 2.4, rng) }
    }
}
