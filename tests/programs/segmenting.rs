//! `cyclegan_segment`.

use std::fs;

use oculograd::Rng;
use oculograd::data::eyes::{GreyImage, LabelKind};
use oculograd::data::synthetic;
use oculograd::models::cyclegan::SegmentationTask;
use oculograd::nn::Weights;

use crate::support::{Desk, TRAIN_SEGMENTER};

const SEGMENT: &str = "cyclegan_segment --weights run/model.safetensors --images eyes/val/images";

#[test]
fn trained_weights_segment_with_the_scores_of_their_run() {
    let desk = Desk::with_data();
    let trained = desk.run("cyclegan_segment --data eyes --recipe small --steps 120 --threads 1 --out run");
    let score = |name| trained[name].as_f64().unwrap();
    assert!(score("eyelid_jaccard") > 0.5 && score("detection_5px") == 1.0, "{trained}");
    assert_eq!(desk.text("run/report.html").matches("data:image/png;base64,").count(), 9);

    let scores = desk.run(&format!("{SEGMENT} --labels eyes/val/labels --out out"));
    for name in ["pupil_jaccard", "eyelid_jaccard", "centre_error", "detection_5px"] {
        assert_eq!(scores.get(name).unwrap(), &trained[name], "{name}");
    }
    // Masks are label files, so against themselves they are perfect.
    let own = desk.run(&format!("{SEGMENT} --labels out/masks --out again"));
    assert_eq!([&own["pupil_jaccard"], &own["eyelid_jaccard"]], [1.0, 1.0]);

    let table = desk.table("out/eyes.csv");
    assert_eq!(
        table[0].join(","),
        "file,pupil_x,pupil_y,semi_major,semi_minor,angle_degrees,pupil_area,eye_opening,blink,frame,seconds,damaged"
    );
    assert_eq!(table.len(), 4);
    for row in &table[1..] {
        let [mask, overlay] = ["masks", "overlays"]
            .map(|kind| GreyImage::read(desk.path(&format!("out/{kind}/{}", row[0]))).unwrap());
        assert_eq!([mask.size(), overlay.size()].map(|size| size.to_string()), ["160x120"; 2]);
        let pupil = mask.map(|class| class == 3);
        assert_eq!(
            [row[1].parse().ok(), row[2].parse().ok()],
            [0, 1].map(|axis| Some(pupil.centroid()?[axis] as f32))
        );
        assert_eq!(row[6].parse().unwrap_or(0), pupil.area());
    }
}

#[test]
fn what_is_not_there_is_empty_and_names_stay_text() {
    let desk = Desk::empty();
    let mut data = synthetic::eye_dataset(2, 1, &mut Rng::new(0));
    data.kind = LabelKind::PupilOnly;
    data.write(desk.path("eyes")).unwrap();
    for folder in ["images", "labels"].map(|name| desk.path("eyes/val").join(name)) {
        fs::rename(folder.join("synthetic_2.png"), folder.join("=1+1,&amp.png")).unwrap();
    }
    let trained = desk.run(&format!("{TRAIN_SEGMENTER} --steps 1 --out run"));
    assert!(trained.get("eyelid_jaccard").unwrap().is_null());
    assert!(desk.text("run/report.html").contains("=1+1,&amp;amp: pupil"));

    desk.run(&format!("{SEGMENT} --threshold 1 --out out"));
    assert_eq!(
        desk.table("out/eyes.csv")[1],
        ["'=1+1,&amp.png", "", "", "", "", "", "", "", "1", "0", "", "0"]
    );
}

#[test]
fn overwrite_removes_the_earlier_results_and_nothing_else() {
    let desk = Desk::with_data();
    desk.run(&format!("{TRAIN_SEGMENTER} --steps 1 --out run"));
    desk.run(&format!("{SEGMENT} --labels eyes/val/labels --out out"));
    fs::write(desk.path("out/masks/mine.png"), "mine").unwrap();
    desk.assert_refuses(&format!("{SEGMENT} --out out"), &["earlier run"]);
    desk.assert_refuses(&format!("{SEGMENT} --out run --overwrite"), &["metrics.json: it is in the way"]);

    fs::remove_file(desk.path("eyes/val/images/synthetic_7.png")).unwrap();
    desk.run(&format!("{SEGMENT} --out out --overwrite"));
    let left = ["masks/mine.png", "masks/synthetic_8.png", "masks/synthetic_7.png", "metrics.json"];
    assert_eq!(left.map(|name| desk.path("out").join(name).exists()), [true, true, false, false]);

    let of_overlays = SEGMENT.replace("eyes/val/images", "out/overlays");
    desk.assert_refuses(&format!("{of_overlays} --out out --overwrite"), &["one of the inputs"]);
    desk.cut_in_half("eyes/val/images/synthetic_9.png");
    desk.assert_refuses(&format!("{SEGMENT} --out other"), &["synthetic_9.png", "not a readable image"]);
    assert!(!desk.path("other/eyes.csv").exists());
}

#[test]
fn the_threshold_is_the_best_on_training_images_unless_one_is_given() {
    let desk = Desk::with_data();
    let threshold = |run: &str| {
        let file = Weights::read(desk.path(&format!("{run}/model.safetensors"))).unwrap();
        SegmentationTask::config_in(&file).unwrap().threshold
    };
    let train = "cyclegan_segment --data eyes --recipe small --batch 2 --threads 1";
    desk.run(&format!("{train} --steps 60 --evaluate-every 60 --out run"));
    let on_training_images = |threshold: f64| {
        let flags = format!("--images eyes/train/images --labels eyes/train/labels --threshold {threshold}");
        let scores = desk
            .run(&format!("cyclegan_segment --weights run/model.safetensors {flags} --out out --overwrite"));
        scores["pupil_jaccard"].as_f64().unwrap()
    };
    let scores = [0.3, 0.4, 0.5, 0.6, 0.7].map(on_training_images);
    let best = scores.into_iter().reduce(f64::max).unwrap();
    assert!(
        on_training_images(threshold("run")) == best && scores.iter().any(|&score| score < best),
        "{scores:?}"
    );

    desk.run(&format!("{train} --steps 1 --threshold 0.55 --out given"));
    assert_eq!(threshold("given"), 0.55);
}
