//! Labels with times of their own, and the region in a model file.

use std::fs;

use approx::assert_abs_diff_eq;
use oculograd::Rng;
use oculograd::data::events::{
    Event, FrameSettings, Label, LabelledRecording, ReadOptions, Recording, Sensor, Sequence,
};
use oculograd::data::synthetic;

use crate::support::{Desk, RECORDING, TRAIN_TRACKER};

const START_US: i64 = 57_000_000_000;

/// The pupil's x at some milliseconds after the first event, by these labels of a recording of one second.
fn xs(labels: &str, milliseconds: [i64; 3]) -> oculograd::Result<[Option<f32>; 3]> {
    let desk = Desk::empty();
    let events = [0, 1_000_000].map(|t| Event { t: START_US + t, x: 9, y: 9, polarity: true });
    Recording::new("eye", Sensor::THREE_ET, events.into())?.write_hdf5(desk.path("eye.h5"))?;
    fs::write(desk.path("labels.csv"), labels).unwrap();
    let labelled =
        LabelledRecording::read(desk.path("eye.h5"), desk.path("labels.csv"), &ReadOptions::default())?;
    let sequence = Sequence::labelled(&labelled, &FrameSettings::default(), None)?;
    Ok(milliseconds
        .map(|ms| sequence.target_at(START_US + 1000 * ms).map(|target| (640.0 * target.x).round())))
}

#[test]
fn labels_are_placed_by_their_times_and_gaps_stay_empty() -> oculograd::Result<()> {
    for labels in [
        "t_us,x,y\n57000100000,100,50\n57000140000,180,50\n57000900000,300,50\n",
        "x;y;Time (s);closed\n300;50;57000,9;0\n100;50;57000,1;0\n;;57000,5;\n180;50;57000,14;0\n",
        "frame,time,y,x\n1,100,50,100\n2,140,50,180\n3,500,nan,nan\n4,900,50,300\n",
    ] {
        assert_eq!(xs(labels, [110, 500, 910])?, [Some(120.0), None, Some(300.0)], "{labels}");
    }
    for (labels, cause) in [
        ("t_s,x,y\n500,100,50\n501,100,50\n", "from 500 to 501 s"),
        ("t,x,y\n7,100,50\n", "name their unit"),
        ("t_ms,x,y\n7,100,50\n7,100,50\n", "line 3"),
    ] {
        let message = xs(labels, [0; 3]).unwrap_err().to_string();
        assert!(message.contains("labels.csv") && message.contains(cause), "{message}");
    }
    Ok(())
}

#[test]
fn sparse_labels_train_and_score() -> oculograd::Result<()> {
    let desk = Desk::empty();
    let mut data = synthetic::event_dataset(3, 1, 2000, &mut Rng::new(1))?;
    for labelled in data.train.iter_mut().chain(&mut data.val) {
        let recording = labelled.recording().clone();
        let labels: Vec<Label> = labelled.labels().iter().copied().step_by(70).collect();
        let times = (0..labels.len() as i64).map(|number| recording.start_us() + 700_000 * number).collect();
        *labelled = LabelledRecording::with_times(recording, labels, times)?;
    }
    data.write(desk.path("events"))?;
    let trained = desk.run(&format!("{TRAIN_TRACKER} --steps 40 --out run"));
    // The constant is the mean of the known labels alone.
    assert!(
        trained["p_error"].as_f64().unwrap().is_finite()
            && trained["constant_error"].as_f64().unwrap() < 40.0
    );

    let labels = RECORDING.replace("synthetic_3.h5", "label.txt");
    let track =
        format!("mambapupil_track --weights run/model.safetensors --events {RECORDING} --labels {labels}");
    let scores = desk.run(&track);
    let rows = desk.table("track.csv");
    let labels = desk.table(&labels);
    let errors = rows[1..].iter().step_by(14).zip(&labels[1..]).map(|(row, label)| {
        let gap = |column: usize| {
            row[column].parse::<f64>().unwrap() - label[column].trim().parse::<f64>().unwrap()
        };
        gap(1).hypot(gap(2)) / 8.0
    });
    assert_abs_diff_eq!(scores["p_error"].as_f64().unwrap(), errors.sum::<f64>() / 3.0, epsilon = 1e-3);
    Ok(())
}

#[test]
fn a_model_keeps_its_region_for_sensors_of_that_size() {
    let desk = Desk::with_data();
    fs::write(desk.path("small.csv"), "% geometry 90x60\nt_us,x,y,p\n0,5,5,1\n120000,5,5,1\n").unwrap();
    for (run, kind) in [("offline", ""), ("live", "--causal")] {
        desk.run(&format!("{TRAIN_TRACKER} {kind} --steps 2 --roi 40,30,560,420 --out {run}"));
        let track = |events: &str, flags: &str| {
            desk.run(&format!(
                "mambapupil_track --weights {run}/model.safetensors --events {events} --overwrite {flags}"
            ));
            desk.text("track.csv")
        };
        assert_eq!(track(RECORDING, ""), track(RECORDING, "--roi 40,30,560,420"));
        assert_ne!(track(RECORDING, ""), track(RECORDING, "--roi 0,0,640,480"));
        assert_eq!(track("small.csv", ""), track("small.csv", "--roi 0,0,90,60"));
    }
}
