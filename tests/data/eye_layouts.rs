//! How the folders of a data set are laid out, and how much of large images is kept.

use std::fs;
use std::path::Path;

use oculograd::Rng;
use oculograd::data::eyes::{Class, DatasetOptions, EyeDataset, LabelKind, LabelledImage, Plane};
use oculograd::data::synthetic;

use crate::support::size;

/// `folders` are those of the images and the labels, for training and then for validation.
fn write(data: &EyeDataset, root: &Path, folders: [[&str; 2]; 2]) {
    for (samples, folders) in [&data.train, &data.val].into_iter().zip(folders) {
        for sample in samples {
            let [image, label] =
                folders.map(|folder| root.join(folder).join(format!("{}.png", sample.name())));
            sample.image().write_png(image).unwrap();
            data.kind.stored(sample.classes()).write_png(label).unwrap();
        }
    }
}

#[test]
fn the_usual_layouts_give_one_data_set() {
    let data = synthetic::eye_dataset(8, 2, &mut Rng::new(0));
    for (folders, has_sides) in [
        ([["images", "labels"]; 2], false),
        ([["", "masks"]; 2], false),
        ([["train/images", "train/masks"], ["valid/images", "valid/masks"]], true),
        ([["images/train", "labels/train"], ["images/val", "labels/val"]], true),
    ] {
        let root = tempfile::tempdir().unwrap();
        write(&data, root.path(), folders);
        assert!(EyeDataset::open(&root).unwrap() == data, "{folders:?}");
        assert_eq!(EyeDataset::has_sides(&root).unwrap(), has_sides);
    }
}

#[test]
fn large_images_are_kept_small_and_can_be_read_whole_again() {
    let is_pupil = |x: usize, y: usize| (x as f64 - 399.5).hypot(y as f64 - 199.5) < 60.0;
    let classes =
        Plane::from_fn(size(640, 480), |x, y| if is_pupil(x, y) { Class::Pupil } else { Class::Background });
    let image = classes.map(|class| if class == Class::Pupil { 10 } else { 200 });
    let sample = LabelledImage::new("a", image, classes, LabelKind::PupilOnly).unwrap();
    let root = tempfile::tempdir().unwrap();
    let data = EyeDataset { train: vec![sample.clone()], val: vec![sample.clone()], kind: sample.kind() };
    data.write(&root).unwrap();

    let options = DatasetOptions { network_side: Some(64), ..Default::default() };
    let kept = &EyeDataset::open_with(&root, &options).unwrap().train[0];
    assert_eq!(kept.image().size(), size(160, 120));
    for mask in [kept.masks().pupil, kept.image().map(|grey| grey < 105)] {
        let [x, y] = mask.centroid().unwrap();
        assert!(
            (x - 99.5).hypot(y - 49.5) < 0.25 && mask.area().abs_diff(707) < 15,
            "{x} {y} {}",
            mask.area()
        );
    }
    assert!(*kept.at_full_size().unwrap() == sample);
    fs::remove_file(root.path().join("train/images/a.png")).unwrap();
    assert!(kept.at_full_size().is_err());
}
