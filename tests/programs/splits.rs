//! Keeping validation data apart from what a model has learnt from.

use std::fs;

use oculograd::Rng;
use oculograd::data::eyes::EyeDataset;
use oculograd::data::synthetic;
use oculograd::nn::Weights;
use serde_json::Value;

use crate::support::{Desk, TRAIN_SEGMENTER, TRAIN_TRACKER};

const FLATTER: &str = "The scores flatter";

#[test]
fn one_folder_is_split_and_by_subject_if_subjects_are_given() {
    let desk = Desk::empty();
    let data = synthetic::eye_dataset(9, 1, &mut Rng::new(0));
    for (number, sample) in data.train.iter().chain(&data.val).enumerate() {
        let file = |kind| desk.path(&format!("eyes/{kind}/{number}_{}.png", ["ann", "bo"][number % 2]));
        sample.image().write_png(file("images")).unwrap();
        data.kind.stored(sample.classes()).write_png(file("labels")).unwrap();
    }
    desk.run(&format!("{TRAIN_SEGMENTER} --steps 1 --out run"));
    assert!(desk.text("run/report.html").contains("8 images to train on and 2 to validate"));

    let generate = TRAIN_SEGMENTER.replace("segment", "generate");
    fs::rename(desk.path("eyes/images/8_ann.png"), desk.path("eyes/images/8_cy.png")).unwrap();
    fs::rename(desk.path("eyes/labels/8_ann.png"), desk.path("eyes/labels/8_cy.png")).unwrap();
    desk.run(&format!("{generate} --steps 1 --subjects _(.*) --out g"));
    let EyeDataset { train, val, .. } = EyeDataset::open(desk.path("g/data")).unwrap();
    let subject = |name: &str| name.split('_').nth(1).unwrap().to_owned();
    assert!(
        val.iter()
            .all(|left_out| train.iter().all(|other| subject(other.name()) != subject(left_out.name())))
    );
}

#[test]
fn a_segmenter_that_has_seen_validation_images_is_remarked_on() {
    let desk = Desk::with_data();
    let data = EyeDataset::open(desk.path("eyes")).unwrap();
    data.leave_out(|sample| ["synthetic_0", "synthetic_1", "synthetic_9"].contains(&sample.name()))
        .write(desk.path("other"))
        .unwrap();
    let train = format!("{TRAIN_SEGMENTER} --steps 1");
    assert!(desk.run(&format!("{train} --out first")).get("init_saw_validation").is_none());
    let tune = |data: &str, init: &str, out: &str| {
        let train = train.replace("--data eyes", &format!("--data {data}"));
        let scores = desk.run(&format!("{train} --init {init} --out {out}"));
        assert_eq!(desk.run(&format!("{train} --out {out} --resume")), scores);
        (
            scores.get("init_saw_validation").unwrap().clone(),
            desk.text(&format!("{out}/report.html")).contains(FLATTER),
        )
    };
    assert_eq!(tune("eyes", "first/model.safetensors", "apart"), (0.into(), false));
    assert_eq!(tune("other", "first/model.safetensors", "seen"), (2.into(), true));
    // Nothing can be ruled out for a model that had a start of its own, or that has no list.
    assert_eq!(tune("other", "seen/model.safetensors", "again"), (Value::Null, true));
    let mut unlisted = Weights::read(desk.path("first/model.safetensors")).unwrap();
    unlisted.metadata.remove("oculograd.trained_on").unwrap();
    unlisted.write(desk.path("unlisted.safetensors")).unwrap();
    assert_eq!(tune("eyes", "unlisted.safetensors", "unknown"), (Value::Null, true));
}

#[test]
fn a_tracker_that_has_seen_the_validation_recording_is_remarked_on() {
    let desk = Desk::with_data();
    desk.run(&format!("{TRAIN_TRACKER} --steps 1 --out first"));
    for (flags, count) in [("--out apart", 0), ("--out seen --leave-out synthetic_1", 1)] {
        let scores = desk.run(&format!("{TRAIN_TRACKER} --steps 1 --init first/model.safetensors {flags}"));
        assert_eq!(scores["init_saw_validation"], count);
    }
    assert!(
        desk.text("seen/report.html").contains(FLATTER) && !desk.text("apart/report.html").contains(FLATTER)
    );
}
