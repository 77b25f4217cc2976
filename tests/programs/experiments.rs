//! The library's side of cross-validation, enlarged data sets and the papers' comparisons.

use std::fs;

use oculograd::data::events::{Augment, Representation};
use oculograd::data::eyes::{EyeDataset, LabelKind, LabelledImage};
use oculograd::data::synthetic;
use oculograd::models::cyclegan::{
    self, CentreScorer, CycleGanRecipe, MaskScores, Preset, Refiner, SubjectError, Subjects, TrainingImages,
    add_corrupted_copies, add_training_images, find_leak, first_half, mean_over_folds,
};
use oculograd::models::mambapupil::{
    self, Architecture, MambaPupilConfig, Ssm, TrackerConfig, TrackingRecipe,
};
use oculograd::train::Metrics;
use oculograd::{Device, Result, Rng};

use crate::released::released;
use crate::support::Desk;

fn renamed(image: &LabelledImage, name: &str) -> LabelledImage {
    LabelledImage::new(name, image.image().clone(), image.classes().clone(), image.kind()).unwrap()
}

/// Three subjects, of which `bo` is on both sides.
fn dataset() -> EyeDataset {
    let data = synthetic::eye_dataset(3, 2, &mut Rng::new(0));
    let rename = |side: &[LabelledImage], names: &[&str]| {
        side.iter().zip(names).map(|(image, name)| renamed(image, name)).collect()
    };
    let train = rename(&data.train, &["cy_0", "bo_0", "cy_1"]);
    let val = rename(&data.val, &["ann_0", "bo_1"]);
    EyeDataset { train, val, ..data }
}

fn names<'a>(images: impl IntoIterator<Item = &'a LabelledImage>) -> String {
    Vec::from_iter(images.into_iter().map(LabelledImage::name)).join(" ")
}

fn prefix(name: &str) -> Option<&str> {
    Some(name.split_once('_')?.0)
}

#[test]
fn a_fold_validates_on_one_subject_and_trains_on_all_others() -> Result<(), SubjectError> {
    let data = dataset();
    let subjects = Subjects::of(data.train.iter().chain(&data.val), prefix)?;
    let describe = |(subject, fold): (&str, EyeDataset)| {
        format!("{subject}: {} | {}", names(&fold.train), names(&fold.val))
    };
    assert_eq!(
        Vec::from_iter(subjects.folds(&data).map(describe)),
        [
            "cy: bo_0 ann_0 bo_1 | cy_0 cy_1",
            "bo: cy_0 cy_1 ann_0 | bo_0 bo_1",
            "ann: cy_0 bo_0 cy_1 bo_1 | ann_0"
        ]
    );
    Ok(())
}

#[test]
fn halves_keep_a_subject_together_or_follow_the_order() -> Result<(), SubjectError> {
    let EyeDataset { train, val, .. } = dataset();
    let images = [train, val].concat();
    let by_subject = Subjects::of(&images, prefix)?.every_other();
    assert_eq!(names(images.iter().filter(|image| by_subject(image))), "cy_0 cy_1 ann_0");
    let by_order = first_half(&images);
    assert_eq!(names(images.iter().filter(|image| by_order(image))), "cy_0 bo_0 cy_1");
    Ok(())
}

#[test]
fn every_image_needs_a_subject_and_one_subject_is_too_few() {
    let data = dataset();
    let unmatched = Subjects::of(&data.train, |name| name.strip_prefix("cy"));
    assert_eq!(unmatched.unwrap_err(), SubjectError::Unmatched("bo_0".into()));
    let alone = Subjects::of(&data.train, |_| Some("me"));
    assert_eq!(alone.unwrap_err(), SubjectError::TooFew(vec!["me".into()]));
}

#[test]
fn the_mean_over_folds_skips_missing_scores() {
    let metrics = |a, b| Metrics::from([("a".into(), a), ("b".into(), b), ("c".into(), None)]);
    let folds = [metrics(Some(1.0), None), metrics(Some(2.0), Some(5.0))];
    assert_eq!(mean_over_folds(&folds), metrics(Some(1.5), Some(5.0)));
}

#[test]
fn a_leak_is_found_by_its_pixels_or_by_the_name_of_its_source() {
    let mut data = dataset();
    let leaks =
        |image: &LabelledImage, name, data: &EyeDataset| find_leak(&[renamed(image, name)], data).is_some();
    assert!(leaks(&data.val[0], "new", &data));
    assert!(leaks(&data.train[0], "ann_0_ba", &data));
    assert!(!leaks(&data.train[0], "cy_0_ab", &data));

    data.train[1] = renamed(&data.train[1], "ann_0");
    assert!(!leaks(&data.train[0], "ann_0_ba", &data));
}

#[test]
fn only_training_images_are_added_and_only_if_they_fit() -> Result<()> {
    let desk = Desk::empty();
    let original = dataset();
    let extra = synthetic::eye_dataset(2, 1, &mut Rng::new(1));
    extra.write(desk.path("good"))?;
    EyeDataset { kind: LabelKind::PupilOnly, ..extra.clone() }.write(desk.path("pupils"))?;
    EyeDataset { train: original.val.clone(), ..extra }.write(desk.path("leaky"))?;

    let mut data = original.clone();
    for (folder, phrase) in [("pupils", "its labels are PupilOnly"), ("leaky", "ann_0 is a validation image")]
    {
        let message = add_training_images(&mut data, desk.path(folder)).unwrap_err().to_string();
        assert!(message.contains(phrase) && data == original, "{message}");
    }
    add_training_images(&mut data, desk.path("good"))?;
    assert_eq!(names(&data.train), "cy_0 bo_0 cy_1 synthetic_0 synthetic_1");
    assert!(data.val == original.val);
    Ok(())
}

#[test]
fn corrupted_copies_keep_their_labels() -> Result<()> {
    let refiner = Refiner::load(released("models/refiner.safetensors"), Device::Cpu)?;
    let mut data = dataset();
    add_corrupted_copies(&mut data, &refiner)?;
    assert_eq!((data.train.len(), data.val.len()), (6, 2));
    for (original, copy) in data.train.iter().zip(&data.train[3..]) {
        assert!(copy.classes() == original.classes() && *copy.image() == refiner.corrupt(original.image())?);
    }
    Ok(())
}

#[test]
fn centres_are_scored_only_if_they_fit_the_images() -> Result<()> {
    let desk = Desk::empty();
    let masks = dataset().train[0].masks();
    let [x, y] = masks.pupil.centroid().unwrap();
    fs::write(desk.path("lpw.txt"), format!("{x} {y}\n{} {y}\n", x + 20.0)).unwrap();
    let score = |frames: usize| {
        let mut scorer = CentreScorer::open(desk.path("lpw.txt"))?;
        (0..frames).for_each(|_| scorer.add(None, &masks));
        scorer.finish()
    };
    assert_eq!(MaskScores::of(&score(2)?).detection_5px, Some(0.5));
    assert!(score(1).is_err() && score(3).is_err());
    Ok(())
}

#[test]
fn a_segmenter_variant_chooses_its_images_and_its_pairing() {
    let data = dataset();
    let generated = [renamed(&data.train[0], "new")];
    for (images, paired, name, train) in [
        (TrainingImages::Real, false, "real-unpaired", "cy_0 bo_0 cy_1"),
        (TrainingImages::Generated, true, "generated-paired", "new"),
        (TrainingImages::Both, true, "both-paired", "cy_0 bo_0 cy_1 new"),
    ] {
        let variant = cyclegan::Variant { images, paired };
        let chosen = variant.dataset(&data, &generated);
        assert_eq!([variant.name(), names(&chosen.train)], [name, train]);
        assert!(chosen.val == data.val);
        assert_eq!(variant.recipe(&CycleGanRecipe::segmentation(Preset::Small)).paired, paired);
    }
}

#[test]
fn a_tracker_variant_changes_one_thing() {
    use mambapupil::Variant;

    let base = TrackingRecipe::paper_short();
    let changed = |change: fn(&mut TrackingRecipe)| {
        let mut recipe = TrackingRecipe { stride: 10, ..base.clone() };
        change(&mut recipe);
        recipe
    };
    assert_eq!(Variant::MambaPupil(30).recipe(&base), changed(|recipe| recipe.stride = 30));
    assert_eq!(
        Variant::Frame.recipe(&base),
        changed(|recipe| recipe.tracker.frames.representation = Representation::Frame)
    );
    let without_flip = Variant::Without(Augment::Flip);
    assert_eq!(without_flip.recipe(&base), changed(|recipe| assert!(recipe.augment.remove(&Augment::Flip))));
    assert_eq!(without_flip.name(), "Without-Flip");
    let plain_gru = MambaPupilConfig { two_way: false, ssm: Ssm::Off, ..Default::default() };
    assert_eq!(Variant::OneWayWithoutSsm.recipe(&base).tracker.network, Architecture::MambaPupil(plain_gru));
}

#[test]
fn a_windowed_tracker_gives_multiples_of_its_step_rate() {
    let per_step = [20.0, 100.0, 10.0, 30.0, 1020.0, f64::NAN]
        .map(|rate| TrackerConfig::default().positions_per_step(rate));
    assert_eq!(per_step, [Some(1), Some(5), None, None, None, None]);
}
