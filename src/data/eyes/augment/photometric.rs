//! The augmentations that spoil an image and move nothing. They work on tones from 0 to 1.

use super::{Augment, lighting};
use crate::Rng;
use crate::data::draws::between;
use crate::data::eyes::{GreyImage, Plane, Size};

const MAX_NOISE: f32 = 0.2;
const BLURS: [f32; 2] = [1.0, 1.2];
/// Half of a shape's side, as a share of the image's shorter one.
const SHAPE_RADII: [f32; 2] = [0.02, 0.1];
const REFLECTION_STRENGTHS: [f32; 2] = [0.1, 0.5];
/// A scene is blurred by shrinking it to this, whatever the image's size.
const SCENE: Size = Size { width: 24, height: 24 };

pub(super) fn apply(augment: Augment, tones: &Plane<f32>, scenes: &[GreyImage], rng: &mut Rng) -> Plane<f32> {
    let changed = match augment {
        Augment::Contrast => contrast(tones, rng),
        Augment::Lighting => lighting::relit(tones, rng),
        Augment::Reflections => reflection(tones, scenes, rng),
        Augment::Shapes => (0..rng.integer(1..=4)).fold(tones.clone(), |tones, _| shape(&tones, rng)),
        Augment::Blur => tones.blurred(between(BLURS[0], BLURS[1], rng)),
        Augment::Noise => {
            let amplitude = between(0.0, MAX_NOISE, rng);
            tones.map(|tone| tone + between(-amplitude, amplitude, rng))
        }
        Augment::Flip | Augment::Shift | Augment::Scale | Augment::Dilation | Augment::Blink => tones.clone(),
    };
    changed.map(|tone| tone.clamp(0.0, 1.0))
}

fn contrast(tones: &Plane<f32>, rng: &mut Rng) -> Plane<f32> {
    let [gamma, gain, lift] =
        [[-0.4, 0.4], [0.7, 1.2], [-0.1, 0.1]].map(|[low, high]| between(low, high, rng));
    tones.map(|tone| (tone.powf(gamma.exp()) - 0.5) * gain + 0.5 + lift)
}

fn reflection(tones: &Plane<f32>, scenes: &[GreyImage], rng: &mut Rng) -> Plane<f32> {
    let scene = match rng.choose(scenes) {
        Some(scene) => scene.tones().resized(SCENE),
        None => room(rng),
    };
    let (scene, strength) =
        (scene.resized(tones.size()), between(REFLECTION_STRENGTHS[0], REFLECTION_STRENGTHS[1], rng));
    Plane::from_fn(tones.size(), |x, y| tones[(x, y)] + strength * scene[(x, y)])
}

/// A dim room with a few bright boxes: windows, screens and lamps.
fn room(rng: &mut Rng) -> Plane<f32> {
    let walls = Plane::from_fn(Size { width: 3, height: 3 }, |_, _| between(0.0, 0.4, rng)).resized(SCENE);
    (0..rng.integer(1..=4)).fold(walls, |room, _| {
        let [columns, rows] = [SCENE.width, SCENE.height].map(|length| {
            let start = rng.integer(0..=length - 1);
            start..start + rng.integer(1..=length / 2)
        });
        let light = between(0.4, 1.0, rng);
        Plane::from_fn(
            SCENE,
            |x, y| if columns.contains(&x) && rows.contains(&y) { light } else { room[(x, y)] },
        )
    })
}

fn shape(tones: &Plane<f32>, rng: &mut Rng) -> Plane<f32> {
    let Size { width, height } = tones.size();
    let [centre_x, centre_y] = [width, height].map(|length| between(0.0, length as f32, rng));
    let [wide, tall] =
        [(); 2].map(|()| tones.size().shorter_side() as f32 * between(SHAPE_RADII[0], SHAPE_RADII[1], rng));
    let (is_square, grey) = (rng.chance(0.5), rng.chance(0.5).then(|| between(0.0, 1.0, rng)));
    Plane::from_fn(tones.size(), |x, y| {
        let (across, down) = (x as f32 - centre_x, y as f32 - centre_y);
        let inside = match is_square {
            true => across.abs().max(down.abs()) < wide,
            false => (across / wide).powi(2) + (down / tall).powi(2) < 1.0,
        };
        if inside { grey.unwrap_or_else(|| between(0.0, 1.0, rng)) } else { tones[(x, y)] }
    })
}
