//! The augmentations that change the intensities and move nothing. They work on values from 0 to 1.

use super::{Augment, lighting};
use crate::Rng;
use crate::data::eyes::{GreyImage, Plane, Size};
use crate::data::random::uniform;

const MAX_NOISE: f32 = 0.2;
const BLUR_SIGMA_RANGE: [f32; 2] = [1.0, 1.2];
/// Half of a shape's side, as a fraction of the image's shorter one.
const SHAPE_RADIUS_RANGE: [f32; 2] = [0.02, 0.1];
const REFLECTION_STRENGTH_RANGE: [f32; 2] = [0.1, 0.5];
/// A scene is blurred by shrinking it to this, whatever the image's size.
const SCENE_SIZE: Size = Size { width: 24, height: 24 };

pub(super) fn apply(augment: Augment, image: &Plane<f32>, scenes: &[GreyImage], rng: &mut Rng) -> Plane<f32> {
    let changed = match augment {
        Augment::Contrast => jitter_contrast(image, rng),
        Augment::Lighting => lighting::relight(image, rng),
        Augment::Reflections => add_reflection(image, scenes, rng),
        Augment::Shapes => (0..rng.integer(1..=4)).fold(image.clone(), |image, _| add_shape(&image, rng)),
        Augment::Blur => image.blurred(uniform(BLUR_SIGMA_RANGE[0], BLUR_SIGMA_RANGE[1], rng)),
        Augment::Noise => {
            let amplitude = uniform(0.0, MAX_NOISE, rng);
            image.map(|intensity| intensity + uniform(-amplitude, amplitude, rng))
        }
        Augment::Flip | Augment::Shift | Augment::Scale | Augment::Dilation | Augment::Blink => image.clone(),
    };
    changed.map(|intensity| intensity.clamp(0.0, 1.0))
}

fn jitter_contrast(image: &Plane<f32>, rng: &mut Rng) -> Plane<f32> {
    let [log_gamma, gain, brightness] =
        [[-0.4, 0.4], [0.7, 1.2], [-0.1, 0.1]].map(|[low, high]| uniform(low, high, rng));
    image.map(|intensity| (intensity.powf(log_gamma.exp()) - 0.5) * gain + 0.5 + brightness)
}

fn add_reflection(image: &Plane<f32>, scenes: &[GreyImage], rng: &mut Rng) -> Plane<f32> {
    let scene = match rng.choose(scenes) {
        Some(scene) => scene.to_intensities().resized(SCENE_SIZE),
        None => random_room(rng),
    };
    let scene = scene.resized(image.size());
    let strength = uniform(REFLECTION_STRENGTH_RANGE[0], REFLECTION_STRENGTH_RANGE[1], rng);
    Plane::from_fn(image.size(), |x, y| image[(x, y)] + strength * scene[(x, y)])
}

/// A dim room with a few bright boxes: windows, screens and lamps.
fn random_room(rng: &mut Rng) -> Plane<f32> {
    let walls =
        Plane::from_fn(Size { width: 3, height: 3 }, |_, _| uniform(0.0, 0.4, rng)).resized(SCENE_SIZE);
    (0..rng.integer(1..=4)).fold(walls, |room, _| {
        let [columns, rows] = [SCENE_SIZE.width, SCENE_SIZE.height].map(|length| {
            let start = rng.integer(0..=length - 1);
            start..start + rng.integer(1..=length / 2)
        });
        let light = uniform(0.4, 1.0, rng);
        Plane::from_fn(SCENE_SIZE, |x, y| {
            if columns.contains(&x) && rows.contains(&y) { light } else { room[(x, y)] }
        })
    })
}

fn add_shape(image: &Plane<f32>, rng: &mut Rng) -> Plane<f32> {
    let Size { width, height } = image.size();
    let [centre_x, centre_y] = [width, height].map(|length| uniform(0.0, length as f32, rng));
    let [radius_x, radius_y] = [(); 2].map(|()| {
        image.size().shorter_side() as f32 * uniform(SHAPE_RADIUS_RANGE[0], SHAPE_RADIUS_RANGE[1], rng)
    });
    let is_square = rng.chance(0.5);
    let grey = rng.chance(0.5).then(|| uniform(0.0, 1.0, rng));
    Plane::from_fn(image.size(), |x, y| {
        let dx = x as f32 - centre_x;
        let dy = y as f32 - centre_y;
        let inside = if is_square {
            dx.abs().max(dy.abs()) < radius_x
        } else {
            (dx / radius_x).powi(2) + (dy / radius_y).powi(2) < 1.0
        };
        if inside { grey.unwrap_or_else(|| uniform(0.0, 1.0, rng)) } else { image[(x, y)] }
    })
}
