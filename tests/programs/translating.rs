//! `cyclegan_generate`, `cyclegan_refine` and `cyclegan_compare`, and what the segmenter takes from them.

use std::fs;

use approx::assert_abs_diff_eq;
use oculograd::data::eyes::{EyeDataset, GreyImage};

use crate::support::{Desk, TRAIN_SEGMENTER};

const TINY: &str = "--data eyes --recipe small --size 32 --width 4 --blocks 1 --pool 3 --threads 1";

#[test]
fn generated_images_are_a_data_set_with_the_real_validation_images() {
    let desk = Desk::with_data();
    let scores = desk.run(&format!("cyclegan_generate {TINY} --steps 20 --subjects _(\\d) --out g"));
    assert!(
        scores["change"].as_f64().unwrap() > 0.2 && scores["eyelid_kept"].as_f64().unwrap() > 0.8,
        "{scores}"
    );
    let [real, generated] = ["eyes", "g/data"].map(|name| EyeDataset::open(desk.path(name)).unwrap());
    assert!(generated.val == real.val && generated.train.len() == 14);
    assert_eq!([0, 1].map(|at| generated.train[at].name()), ["synthetic_0_ab", "synthetic_0_ba"]);
    assert!(generated.train[0].image() != generated.train[1].image());

    let again = "cyclegan_generate --weights g/model.safetensors --data eyes --out";
    desk.run(&format!("{again} again"));
    assert!(EyeDataset::open(desk.path("again")).unwrap() == generated);
    desk.assert_refuses(&format!("{again} again"), &["earlier run"]);
    desk.assert_refuses(&format!("{again} eyes --overwrite"), &["one of the inputs"]);

    desk.run(&format!("{TRAIN_SEGMENTER} --steps 1 --extra g/data --out both"));
    assert!(desk.text("both/report.html").contains("21 images to train on and 3 to validate"));

    fs::write(desk.path("g/data/train/labels/synthetic_0_ab.png"), "corrected").unwrap();
    desk.run(&format!("cyclegan_generate {TINY} --steps 20 --subjects _(\\d) --out g --resume"));
    assert_eq!(desk.text("g/data/train/labels/synthetic_0_ab.png"), "corrected");
    EyeDataset { train: real.val.clone(), ..real }.write(desk.path("leaky")).unwrap();
    desk.assert_refuses(&format!("{TRAIN_SEGMENTER} --extra leaky"), &["synthetic_7 is a validation image"]);
}

#[test]
fn a_new_generator_never_keeps_the_images_of_an_earlier_one() {
    let desk = Desk::with_data();
    let generate = format!("cyclegan_generate {TINY} --steps 4");
    desk.run(&format!("{generate} --out g"));
    let model = desk.bytes("g/model.safetensors");
    let from_own_images = generate.replace("--data eyes", "--data g/data");
    desk.assert_refuses(&format!("{from_own_images} --out g --overwrite"), &["one of the inputs"]);
    assert!(desk.bytes("g/model.safetensors") == model);

    // A folder in the way stops the run at its end, as a signal might.
    fs::create_dir(desk.path("g/model.safetensors.partial")).unwrap();
    desk.assert_refuses(&format!("{generate} --seed 1 --out g --overwrite"), &["model.safetensors"]);
    fs::remove_dir(desk.path("g/model.safetensors.partial")).unwrap();
    desk.run(&format!("{generate} --seed 1 --out g --resume"));
    desk.run(&format!("{generate} --seed 1 --out straight"));
    let [resumed, straight] =
        ["g/data", "straight/data"].map(|name| EyeDataset::open(desk.path(name)).unwrap());
    assert!(resumed == straight);
}

#[test]
fn a_refiner_beats_rescaling_and_cleans_at_the_source_size() {
    let desk = Desk::with_data();
    desk.run(&format!("{TRAIN_SEGMENTER} --steps 1 --out s"));
    let scores = desk.run(&format!(
        "cyclegan_refine {TINY} --steps 150 --augment reflections --segmenter s/model.safetensors --out r"
    ));
    assert!(scores["psnr"].as_f64().unwrap() > scores["rescaled_psnr"].as_f64().unwrap() + 0.5, "{scores}");
    assert!(scores["segmenter"]["detection_refined"].is_f64());

    let clean = "cyclegan_refine --weights r/model.safetensors --images eyes/val/images";
    desk.run(&format!("{clean} --out cleaned"));
    desk.run(&format!("{clean} --reverse --out spoilt"));
    let [cleaned, spoilt] = ["cleaned", "spoilt"]
        .map(|folder| GreyImage::read(desk.path(&format!("{folder}/synthetic_8.png"))).unwrap());
    let sum = |image: &GreyImage| image.pixels().iter().map(|&grey| u64::from(grey)).sum::<u64>();
    assert!(cleaned.size().to_string() == "160x120" && sum(&spoilt) > sum(&cleaned));
    desk.assert_refuses(&format!("{clean} --out eyes/val/images --overwrite"), &["one of the inputs"]);
    desk.assert_refuses(
        &format!("{} --out x", clean.replace("r/model", "s/model")),
        &["not a CycleGAN refiner"],
    );

    desk.run(&format!("{TRAIN_SEGMENTER} --steps 1 --corrupter r/model.safetensors --out both"));
    assert!(desk.text("both/report.html").contains("14 images to train on"));
    fs::remove_dir_all(desk.path("eyes/train/labels")).unwrap();
    desk.run(&format!("cyclegan_refine {TINY} --steps 1 --reflections eyes/val/images --out unlabelled"));
}

#[test]
fn fine_tuning_starts_from_the_given_weights() {
    let desk = Desk::with_data();
    for (program, metric) in [("segment", "eyelid_jaccard"), ("generate", "cycle_error"), ("refine", "psnr")]
    {
        let first = desk.run(&format!("cyclegan_{program} {TINY} --steps 30 --out {program}"));
        let tune = format!(
            "cyclegan_{program} --data eyes --recipe small --init {program}/model.safetensors --steps 1"
        );
        let tuned = desk.run(&format!("{tune} --learning-rate 1e-30 --seed 1 --out {program}-tuned"));
        assert!(first[metric].as_f64().unwrap() > 0.0 && tuned[metric] == first[metric], "{first} {tuned}");
        desk.assert_refuses(&format!("{tune} --width 8 --out other"), &["the trained network is"]);
        desk.assert_refuses(
            &format!("{tune} --out {program} --overwrite"),
            &["it is an input, and lies in --out"],
        );
    }
}

#[test]
fn each_subject_is_left_out_in_turn() {
    let desk = Desk::with_data();
    for (side, numbers) in [("train", 0..7), ("val", 7..10)] {
        for (kind, number) in ["images", "labels"]
            .into_iter()
            .flat_map(|kind| numbers.clone().map(move |number| (kind, number)))
        {
            let file = |name: &str| desk.path(&format!("eyes/{side}/{kind}/{name}_{number}.png"));
            fs::rename(file("synthetic"), file(["ann", "bo", "cy"][number % 3])).unwrap();
        }
    }
    let train = format!("cyclegan_segment {TINY} --steps 20 --out folds --subjects");
    desk.assert_refuses(&format!("{train} ^(a|b)"), &["does not match the image cy_2"]);
    let scores = desk.run(&format!("{train} ^([a-z]+)_"));
    let own =
        ["ann", "bo", "cy"].map(|subject| scores["subjects"][subject]["eyelid_jaccard"].as_f64().unwrap());
    assert_abs_diff_eq!(
        scores["eyelid_jaccard"].as_f64().unwrap(),
        own.iter().sum::<f64>() / 3.0,
        epsilon = 1e-12
    );
    let report = desk.text("folds/fold-1/report.html");
    assert!(
        report.contains("6 images to train on and 4 to validate")
            && report.contains("ann_9")
            && !report.contains("bo_1")
    );
    assert!(desk.text("folds/tables.md").contains("| Mean"));
}

#[test]
fn the_comparison_trains_on_each_kind_of_data() {
    let desk = Desk::with_data();
    let results = desk.run(&format!("cyclegan_compare {TINY} --steps 3 --out c"));
    desk.assert_refuses(
        &format!("cyclegan_compare {TINY} --out c/generator --overwrite"),
        &["it holds a single run"],
    );
    let cell = format!("{:.3} (0.84)", results["both-paired"]["eyelid_jaccard"].as_f64().unwrap());
    assert!(
        desk.text("c/tables.md").lines().any(|row| row.starts_with("| both-paired") && row.contains(&cell))
    );
    for (run, images, paired) in
        [("real-unpaired", 7, false), ("generated-paired", 14, true), ("both-paired", 21, true)]
    {
        let checkpoint =
            oculograd::nn::Weights::read(desk.path(&format!("c/{run}/checkpoint.safetensors"))).unwrap();
        let settings = &checkpoint.metadata["oculograd.content"];
        assert!(
            settings.contains(&format!(r#""data.train":"{images} images"#))
                && settings.contains(&format!(r#""paired":{paired}"#))
        );
    }
}
