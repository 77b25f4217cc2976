//! The augmentations that spoil an image and move nothing. They work on tones from 0 to 1.

use super::{Augment, GreyImage, Plane, Size};
use crate::Rng;

const MAX_NOISE: f64 = 0.2;
const BLURS: [f64; 2] = [1.0, 1.2];
/// Half of a shape's side, as a share of the image's shorter one.
const SHAPE_RADII: [f64; 2] = [0.02, 0.1];
const REFLECTION_STRENGTHS: [f64; 2] = [0.1, 0.5];
/// A scene is blurred by shrinking it to this, whatever the image's size.
const SCENE: Size = Size { width: 24, height: 24 };

pub(super) fn apply(augment: Augment, tones: &Plane<f32>, scenes: &[GreyImage], rng: &mut Rng) -> Plane<f32> {
    let changed = match augment {
        Augment::Contrast => contrast(tones, rng),
        Augment::Reflections => reflection(tones, scenes, rng),
        Augment::Shapes => (0..rng.integer(1..=4)).fold(tones.clone(), |tones, _| shape(&tones, rng)),
        Augment::Blur => tones.blurred(between(BLURS, rng)),
        Augment::Noise => {
            let amplitude = rng.uniform(0.0, MAX_NOISE);
            tones.map(|tone| tone + between([-amplitude, amplitude], rng))
        }
        Augment::Flip | Augment::Shift | Augment::Scale => tones.clone(),
    };
    changed.map(|tone| tone.clamp(0.0, 1.0))
}

fn between([low, high]: [f64; 2], rng: &mut Rng) -> f32 {
    rng.uniform(low, high) as f32
}

fn contrast(tones: &Plane<f32>, rng: &mut Rng) -> Plane<f32> {
    let [gamma, gain, lift] = [[-0.4, 0.4], [0.7, 1.2], [-0.1, 0.1]].map(|range| between(range, rng));
    tones.map(|tone| (tone.powf(gamma.exp()) - 0.5) * gain + 0.5 + lift)
}

fn reflection(tones: &Plane<f32>, scenes: &[GreyImage], rng: &mut Rng) -> Plane<f32> {
    let scene = match scenes.len() {
        0 => room(rng),
        count => scenes[rng.integer(0..=count - 1)].tones().resized(SCENE),
    };
    let (scene, strength) = (scene.resized(tones.size()), between(REFLECTION_STRENGTHS, rng));
    Plane::from_fn(tones.size(), |x, y| tones[(x, y)] + strength * scene[(x, y)])
}

/// A dim room with a few bright boxes: windows, screens and lamps.
fn room(rng: &mut Rng) -> Plane<f32> {
    let walls = Plane::from_fn(Size { width: 3, height: 3 }, |_, _| between([0.0, 0.4], rng)).resized(SCENE);
    (0..rng.integer(1..=4)).fold(walls, |room, _| {
        let [columns, rows] = [SCENE.width, SCENE.height].map(|length| {
            let start = rng.integer(0..=length - 1);
            start..start + rng.integer(1..=length / 2)
        });
        let light = between([0.4, 1.0], rng);
        Plane::from_fn(
            SCENE,
            |x, y| if columns.contains(&x) && rows.contains(&y) { light } else { room[(x, y)] },
        )
    })
}

fn shape(tones: &Plane<f32>, rng: &mut Rng) -> Plane<f32> {
    let Size { width, height } = tones.size();
    let [centre_x, centre_y] = [width, height].map(|length| between([0.0, length as f64], rng));
    let [wide, tall] = [(); 2].map(|()| width.min(height) as f32 * between(SHAPE_RADII, rng));
    let (is_square, grey) = (rng.chance(0.5), rng.chance(0.5).then(|| between([0.0, 1.0], rng)));
    Plane::from_fn(tones.size(), |x, y| {
        let (across, down) = (x as f32 - centre_x, y as f32 - centre_y);
        let inside = match is_square {
            true => across.abs().max(down.abs()) < wide,
            false => (across / wide).powi(2) + (down / tall).powi(2) < 1.0,
        };
        if inside { grey.unwrap_or_else(|| between([0.0, 1.0], rng)) } else { tones[(x, y)] }
    })
}
