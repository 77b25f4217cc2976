//! The synthetic eye as labelled images.

use rayon::prelude::*;

use super::posed_eye::PosedEye;
use super::render::Renderer;
use super::subject::Subject;
use super::{SIZE, job_rngs, motion, uniform};
use crate::Rng;
use crate::data::eyes::{EyeDataset, LabelKind, LabelledImage, Plane};

const KIND: LabelKind = LabelKind::FourClasses;

/// `train + val` images of 160x120 with four-class labels, named `synthetic_0` onward, every one of another
/// subject.
pub fn eye_dataset(train: usize, val: usize, rng: &mut Rng) -> EyeDataset {
    let jobs = job_rngs(train + val, rng).into_par_iter().enumerate();
    let mut images: Vec<_> =
        jobs.map(|(number, mut rng)| still(format!("synthetic_{number}"), &mut rng)).collect();
    let val = images.split_off(train);
    EyeDataset { train: images, val, kind: KIND }
}

fn still(name: String, rng: &mut Rng) -> LabelledImage {
    let subject = Subject::close_up(rng);
    let eye = PosedEye::new(&subject, motion::still_pose(rng));
    let scene = Renderer::new(&subject).render(&eye);
    let exposure = uniform(0.85, 1.1, rng);
    let noise = uniform(0.005, 0.03, rng);
    let image = Plane::from_fn(SIZE, |x, y| {
        let brightness = exposure * scene[y * SIZE.width + x] + uniform(-noise, noise, rng);
        (255.0 * brightness).round() as u8
    });
    LabelledImage { name, image: image.into(), classes: eye.classes().into(), kind: KIND, original: None }
}
