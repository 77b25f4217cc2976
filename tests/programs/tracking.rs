//! `mambapupil_train` and `mambapupil_track`.

use std::fs;

use approx::assert_abs_diff_eq;
use oculograd::data::events::{Event, Label, Recording, Sensor};
use serde_json::Value;

use crate::support::{Desk, LABELS, RECORDING, TRAIN_TRACKER};

#[test]
fn trained_weights_track_with_the_scores_of_their_run() {
    let desk = Desk::with_data();
    let trained = desk.run(&format!("{TRAIN_TRACKER} --steps 60 --augment none --head point --out run"));
    assert_eq!(serde_json::from_str::<Value>(&desk.text("run/metrics.json")).unwrap(), trained);
    let log = desk.table("run/log.csv");
    let loss = |row: &[String]| row[3].parse::<f64>().unwrap();
    assert!(loss(&log[60]) < loss(&log[1]) / 3.0, "{log:?}");
    let report = desk.text("run/report.html");
    assert!(
        report.contains("synthetic_3: x") && report.contains("<polyline") && !report.contains("src=\"http")
    );

    for (file, expected) in [("model", &trained), ("best", &trained["best_on_validation"]["metrics"])] {
        let track = format!("mambapupil_track --events {RECORDING} --labels {LABELS}");
        let scores = desk.run(&format!("{track} --weights run/{file}.safetensors --out {file}.csv"));
        for name in ["p5", "p10", "p15", "p_error", "open_p_error", "constant_error", "still_error"] {
            assert_eq!(scores[name].as_f64().unwrap(), expected[name], "{name}");
        }
    }

    // The file alone, in sensor pixels, must give the same error.
    let track = desk.table("model.csv");
    let labels = Label::read_all(desk.path(LABELS), Sensor::THREE_ET).unwrap();
    assert_eq!((track[0].join(","), track.len()), ("t_us,x,y,status".into(), 21));
    let errors = track[1..].iter().zip(labels.iter().step_by(5)).map(|(row, label)| {
        (row[1].parse::<f32>().unwrap() - label.x).hypot(row[2].parse::<f32>().unwrap() - label.y) / 8.0
    });
    assert_abs_diff_eq!(
        f64::from(errors.sum::<f32>()) / 20.0,
        trained["p_error"].as_f64().unwrap(),
        epsilon = 1e-3
    );
}

#[test]
fn a_track_is_on_the_recordings_clock_and_replaces_nothing_unasked() {
    let desk = Desk::with_data();
    desk.run(&format!("{TRAIN_TRACKER} --steps 1 --loss root-mean-square --out run"));
    let events = [5_000_000_000, 5_000_120_000].map(|t| Event { t, x: 600, y: 20, polarity: true });
    Recording::new("late", Sensor::THREE_ET, events.into())
        .unwrap()
        .write_hdf5(desk.path("late.h5"))
        .unwrap();

    let track = "mambapupil_track --weights run/model.safetensors --events late.h5";
    fs::write(desk.path("track.csv"), "mine").unwrap();
    desk.assert_refuses(track, &["track.csv: it exists"]);
    desk.assert_refuses(&format!("{track} --overwrite --out late.h5"), &["one of the inputs"]);
    desk.assert_refuses(&format!("{track} --overwrite --sensor 346x260"), &["late.h5", "outside"]);
    desk.assert_refuses(&format!("{track} --overwrite --labels {LABELS}"), &[LABELS, "do not fit"]);
    assert_eq!(desk.text("track.csv"), "mine");

    assert_eq!(desk.run(&format!("{track} --overwrite")), Value::Null);
    let times: Vec<String> = desk.table("track.csv").into_iter().map(|row| row[0].clone()).collect();
    assert_eq!(times, ["t_us", "5000000000", "5000050000", "5000100000"]);
}
