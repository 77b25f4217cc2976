//! The three-channel encoding, and augmentation.

use std::collections::HashSet;

use oculograd::Rng;
use oculograd::data::eyes::{
    Augment, Augmentation, Class, Encoding, EyeMasks, LabelKind, LabelledImage, Plane,
};

use crate::support::{assert_refused, size};

#[test]
fn the_target_is_grey_then_pupil_then_eye() {
    let image = Plane::new(size(2, 2), vec![0, 255, 255, 0]).unwrap();
    let masks = EyeMasks {
        pupil: Plane::from_fn(size(2, 2), |x, y| (x, y) == (1, 0)),
        eye: Some(Plane::from_fn(size(2, 2), |_, y| y == 0)),
    };
    let grey = [-1.0, 1.0, 1.0, -1.0];
    let pupil = [-1.0, 1.0, -1.0, -1.0];

    let encoding = Encoding::new(2, LabelKind::FourClasses).unwrap();
    assert_eq!(encoding.input(&image), grey.repeat(3));
    let target = encoding.target(&image, &masks);
    assert_eq!(target, [grey, pupil, [1.0, 1.0, -1.0, -1.0]].concat());
    assert_eq!(encoding.decode(&target, size(2, 2), 0.9).unwrap(), masks);

    let pupil_only = Encoding::new(2, LabelKind::PupilOnly).unwrap();
    assert_eq!(pupil_only.target(&image, &masks), [grey, pupil, [-1.0; 4]].concat());
    assert_eq!(pupil_only.decode(&target, size(2, 2), 0.9).unwrap().eye, None);
}

#[test]
fn fine_stripes_shrink_to_their_mean() {
    let stripes = Plane::from_fn(size(96, 72), |x, _| if x % 2 == 0 { 0 } else { 255 });
    let input = Encoding::new(32, LabelKind::PupilOnly).unwrap().input(&stripes);
    assert!(input.iter().all(|value| value.abs() < 0.15), "{:?}", &input[..32]);
}

#[test]
fn scores_are_scaled_up_before_they_are_cut() {
    // Along a row of 20, the score climbs from 0.05 at column 5 to 0.95 at column 14.
    let encoding = Encoding::new(2, LabelKind::PupilOnly).unwrap();
    let output = [-1.0, 1.0].repeat(6);
    for (threshold, columns) in [(0.1, 14), (0.5, 10), (0.9, 6)] {
        assert_eq!(encoding.decode(&output, size(20, 3), threshold).unwrap().pupil.area(), 3 * columns);
    }
    assert_eq!(encoding.decode(&[f32::NAN; 12], size(20, 3), 0.5).unwrap().pupil.area(), 0);
    assert_refused(encoding.decode(&output[1..], size(20, 3), 0.5), &["11 values", "[3, 2, 2]"]);
    assert_refused(encoding.decode(&output, size(20, 3), 90.0), &["threshold"]);
}

#[test]
fn image_and_label_move_together() {
    let classes = Plane::from_fn(size(40, 20), |x, y| match (x, y) {
        (10, 5) => Class::Pupil,
        _ => Class::Sclera,
    });
    let image = classes.map(|class| class as u8);
    let sample = LabelledImage::new("dot", image, classes, LabelKind::FourClasses).unwrap();
    assert_eq!(Augmentation::of([]).apply(&sample, &mut Rng::new(0)), sample);

    let mut columns = HashSet::new();
    let mut rows = HashSet::new();
    let mut margin_greys = HashSet::new();
    for seed in 0..300 {
        let moved = Augmentation::of([Augment::Flip, Augment::Shift]).apply(&sample, &mut Rng::new(seed));
        for (&grey, &class) in moved.image().pixels().iter().zip(moved.classes().pixels()) {
            if class == Class::Background {
                margin_greys.insert(grey);
            } else {
                assert_eq!(grey, class as u8);
            }
        }
        let [x, y] = moved.masks().pupil.centroid().unwrap();
        columns.insert(x as usize);
        rows.insert(y as usize);
    }
    assert_eq!(columns, (6..=14).chain(25..=33).collect());
    assert_eq!(rows, (3..=7).chain(12..=16).collect());
    assert_eq!(margin_greys.len(), 256);
}

#[test]
fn contrast_views_show_a_faint_disc_alike_at_any_exposure() {
    let encoding = Encoding::new(64, LabelKind::PupilOnly).unwrap().with_contrast_views();
    let views = |iris: u8, pupil: u8| {
        let disc = |x: usize, y: usize| {
            if x.abs_diff(32).pow(2) + y.abs_diff(32).pow(2) < 36 { pupil } else { iris }
        };
        encoding.input(&Plane::from_fn(size(64, 64), disc)).split_off(64 * 64)
    };
    // The same ratio, once the black level of 5 is added.
    let dark = views(20, 15);
    let bright = views(195, 155);
    approx::assert_abs_diff_eq!(dark[..], bright[..], epsilon = 0.02);
    assert!(dark.chunks(64 * 64).all(|view| view[32 * 64 + 32] < -0.3 && view[0].abs() < 0.2));
    assert!(views(0, 0).iter().all(|value| value.abs() < 1e-3));
}
