//! What each augmentation does to an eye image, and what it leaves alone.

use oculograd::Rng;
use oculograd::data::eyes::{Augment, Augmentation, GreyImage, LabelKind, LabelledImage, Plane};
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
    let pupil = eye.masks().pupil;
    let mut areas = Vec::new();
    for seed in 0..40 {
        let moved = always(Augment::Scale).apply(eye, &mut Rng::new(seed));
        assert!(
            approx::abs_diff_eq!(
                darkness(moved.image(), &moved.masks().pupil),
                darkness(eye.image(), &pupil),
                epsilon = 6.0
            ),
            "{seed}"
        );
        areas.push(moved.masks().pupil.area() as f64 / pupil.area() as f64);
    }
    let [least, most] = [f64::min, f64::max].map(|pick| areas.iter().copied().reduce(pick).unwrap());
    assert!((0.4..0.55).contains(&least) && (1.8..2.35).contains(&most), "{least} {most}");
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

#[test]
fn a_dilation_resizes_the_pupil_in_its_place_and_with_its_label() {
    let eye = &synthetic::eye_dataset(1, 0, &mut Rng::new(0)).train[0];
    let before = eye.masks().pupil.ellipse().unwrap();
    let mut widths = Vec::new();
    // An image that is its own label shows where each of its pixels went.
    let painted = LabelledImage::new(
        "",
        eye.masks().pupil.map(|inside| 200 * u8::from(inside)),
        eye.classes().clone(),
        eye.kind(),
    );
    for seed in 0..40 {
        let changed = always(Augment::Dilation).apply(painted.as_ref().unwrap(), &mut Rng::new(seed));
        let pupil = changed.masks().pupil;
        assert!(changed.image().map(|grey| grey >= 100).jaccard(&pupil).unwrap() > 0.9, "{seed}");
        let after = pupil.ellipse().unwrap();
        assert!(
            (0..2).all(|axis| approx::abs_diff_eq!(after.centre[axis], before.centre[axis], epsilon = 0.5)),
            "{seed}"
        );
        widths.push(after.semi_major / before.semi_major);
    }
    let [least, most] = [f64::min, f64::max].map(|pick| widths.iter().copied().reduce(pick).unwrap());
    assert!((0.4..0.6).contains(&least) && (1.3..1.55).contains(&most), "{least} {most}");
}

#[test]
fn a_blink_now_and_then_hides_the_whole_eye_if_its_lids_are_marked() {
    let eye = &synthetic::eye_dataset(1, 0, &mut Rng::new(0)).train[0];
    let blinks = |eye: &LabelledImage| {
        let results = (0..200).map(|seed| always(Augment::Blink).apply(eye, &mut Rng::new(seed)));
        Vec::from_iter(results.filter(|result| result != eye))
    };
    let closed = blinks(eye);
    let open = eye.masks().eye.unwrap().area();
    assert!((4..20).contains(&closed.len()), "{}", closed.len());
    assert!(
        closed
            .iter()
            .map(LabelledImage::masks)
            .all(|masks| masks.pupil.area() == 0 && masks.eye.unwrap().area() < open / 50)
    );
    let pupil_only = LabelledImage::new("", eye.image().clone(), eye.classes().clone(), LabelKind::PupilOnly);
    assert_eq!(blinks(&pupil_only.unwrap()).len(), 0);
}

#[test]
fn other_lighting_keeps_a_faint_difference_in_a_dark_image() {
    let [darker, lighter] = [8, 16].map(|grey| Plane::from_fn(size(60, 40), |_, _| grey));
    for seed in 0..50 {
        let relit = |image| always(Augment::Lighting).corrupt(image, &mut Rng::new(seed));
        let darker = relit(&darker);
        let lighter = relit(&lighter);
        let apart = darker.pixels().iter().zip(lighter.pixels()).filter(|(a, b)| a < b).count();
        assert!(apart > 60 * 40 / 2 && darker.pixels().iter().any(|&grey| grey != 8), "{seed}: {apart}");
    }
}
