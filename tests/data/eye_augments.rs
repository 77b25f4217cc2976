//! What each augmentation does to an eye image, and what it leaves alone.

use oculograd::Rng;
use oculograd::data::eyes::{Augment, Augmentation, GreyImage, Plane};
use oculograd::data::synthetic;

use crate::support::size;

fn always(augment: Augment) -> Augmentation {
    Augmentation { chance: 1.0, ..Augmentation::of([augment]) }
}

/// The changes of a flat grey image, for 50 seeds.
fn changes(augmentation: &Augmentation) -> Vec<Vec<i32>> {
    let flat = Plane::from_fn(size(60, 40), |_, _| 100);
    let change = |seed| {
        augmentation.corrupt(&flat, &mut Rng::new(seed)).map(|grey| i32::from(grey) - 100).pixels().to_vec()
    };
    (0..50).map(change).collect()
}

#[test]
fn a_zoomed_and_turned_pupil_stays_under_its_label() {
    let eye = &synthetic::eye_dataset(1, 0, &mut Rng::new(0)).train[0];
    let darkness = |image: &GreyImage, pupil: &Plane<bool>| {
        let inside = image.pixels().iter().zip(pupil.pixels()).filter(|(_, inside)| **inside);
        inside.map(|(&grey, _)| f64::from(grey)).sum::<f64>() / pupil.area() as f64
    };
    let (pupil, mut areas) = (eye.masks().pupil, Vec::new());
    for seed in 0..40 {
        let moved = always(Augment::Scale).apply(eye, &mut Rng::new(seed));
        assert!(
            (darkness(moved.image(), &moved.masks().pupil) - darkness(eye.image(), &pupil)).abs() < 6.0,
            "{seed}"
        );
        areas.push(moved.masks().pupil.area() as f64 / pupil.area() as f64);
    }
    let [least, most] = [f64::min, f64::max].map(|pick| areas.iter().copied().reduce(pick).unwrap());
    assert!((0.55..0.7).contains(&least) && (1.4..1.75).contains(&most), "{least} {most}");
}

#[test]
fn corruptions_change_the_image_and_never_the_label() {
    let eye = &synthetic::eye_dataset(1, 0, &mut Rng::new(0)).train[0];
    for augment in [Augment::Contrast, Augment::Reflections, Augment::Shapes, Augment::Blur, Augment::Noise] {
        let changed = always(augment).apply(eye, &mut Rng::new(1));
        assert!(changed.classes() == eye.classes() && changed.image() != eye.image(), "{augment:?}");
        assert!(changed.image().psnr(eye.image()).unwrap() > 10.0, "{augment:?}");
    }
}

#[test]
fn noise_reaches_a_fifth_of_the_range_and_shapes_are_local() {
    let largest = changes(&always(Augment::Noise)).concat().into_iter().map(i32::abs).max().unwrap();
    assert!((46..=51).contains(&largest), "{largest}");
    for change in changes(&always(Augment::Shapes)) {
        assert!(change.iter().filter(|&&grey| grey != 0).count() <= 4 * 8 * 8);
    }
    assert!(changes(&always(Augment::Blur)).concat().iter().all(|&grey| grey == 0));
}

#[test]
fn reflections_add_light_from_the_given_scenes() {
    assert!(changes(&always(Augment::Reflections)).iter().all(|change| change.iter().all(|&grey| grey >= 0)));
    let scenes = vec![Plane::from_fn(size(300, 200), |x, _| if x < 150 { 0 } else { 255 })];
    for change in changes(&Augmentation { scenes, ..always(Augment::Reflections) }) {
        assert!(change[10] == 0 && (25..=128).contains(&change[50]), "{change:?}");
    }
}
