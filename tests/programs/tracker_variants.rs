//! The parts of the paper that flags turn on, its baselines, its tables and its challenge.

use std::fs;

use oculograd::data::events::{Event, EventDataset, FrameSettings, Recording, Sensor};
use oculograd::data::synthetic;
use oculograd::models::mambapupil::{Architecture, Tracker, TrackerConfig, TrackingRecipe, TrackingTask};
use oculograd::train::Task;
use oculograd::{Device, Rng};

use crate::support::{Desk, LABELS, RECORDING, TRAIN_TRACKER};

fn baselines() -> [TrackerConfig; 2] {
    let paper = TrackerConfig::default();
    [paper.cnn_gru(), TrackerConfig { network: Architecture::ConvLstm, ..paper }]
}

#[test]
fn the_baselines_have_the_published_sizes() {
    let count = |config| Tracker::new(config, Device::Cpu, &mut Rng::new(0)).unwrap().parameter_count();
    assert_eq!(baselines().map(count), [13_985_762, 417_170]);
}

#[test]
fn the_baselines_and_the_heat_map_learn() {
    let data = synthetic::event_dataset(4, 0, 300, &mut Rng::new(0)).unwrap();
    // On what it trains on, a model must do better than answering the mean.
    let data = EventDataset { val: data.train.clone(), ..data };
    for config in baselines().into_iter().chain([TrackingRecipe::small().tracker]) {
        let tracker = TrackerConfig {
            frames: FrameSettings { width: 32, height: 24, ..config.frames },
            window: 6,
            ..config
        };
        let recipe = TrackingRecipe { tracker, augment: [].into(), ..TrackingRecipe::small() };
        let mut task = TrackingTask::new(&data, &recipe, Device::Cpu).unwrap();
        let batch = task.dataset().batch(&[0, 1, 2, 3], &mut Rng::new(0)).unwrap();
        for step in 0..200 {
            task.set_learning_rate(3e-3 * (1.0 - step as f64 / 200.0)).unwrap();
            task.step(&batch, Rng::new(step)).unwrap();
        }
        let scores = task.evaluate().unwrap();
        assert!(
            scores["p_error"].unwrap() < 0.7 * scores["constant_error"].unwrap(),
            "{:?}: {scores:?}",
            config.network
        );
    }
}

#[test]
fn each_flag_changes_the_result_and_its_model_file_tracks_alike() {
    let desk = Desk::with_data();
    let mut errors = Vec::new();
    for flags in [
        "",
        "--bits 7",
        "--representation voxel --bins 5",
        "--representation frame",
        "--one-way",
        "--ssm bare",
        "--ssm off",
        "--head point",
        "--loss root-mean-square",
        "--augment shift,flip,time-shift,cutout",
        "--stride 2",
    ] {
        let error =
            desk.run(&format!("{TRAIN_TRACKER} --steps 2 --out run --overwrite {flags}"))["p_error"].clone();
        let track =
            format!("mambapupil_track --weights run/model.safetensors --events {RECORDING} --overwrite");
        assert_eq!(desk.run(&format!("{track} --labels {LABELS}"))["p_error"], error, "{flags}");
        assert!(!errors.contains(&error), "{flags}");
        errors.push(error);
    }
}

#[test]
fn fine_tuning_starts_from_the_given_weights() {
    let desk = Desk::with_data();
    desk.run(&format!("{TRAIN_TRACKER} --steps 5 --causal --out first"));
    let tune = "mambapupil_train --data events --recipe small --init first/model.safetensors --steps 1";
    desk.run(&format!("{tune} --learning-rate 1e-30 --seed 1 --leave-out short --out tuned"));
    let [first, tuned] = ["first", "tuned"].map(|run| {
        let tracker = Tracker::load(desk.path(&format!("{run}/model.safetensors")), Device::Cpu).unwrap();
        (
            tracker.config().is_live(),
            tracker.model_file().unwrap().tensors["fc.0.weight"].to_vec::<f32>().unwrap(),
        )
    });
    assert!(first.0 && first == tuned && desk.text("tuned/report.html").contains("short: x"));
    desk.assert_refuses(&format!("{tune} --ssm off --out other"), &["the trained network is"]);
}

#[test]
fn submissions_have_the_challenges_rows() {
    let desk = Desk::with_data();
    let train = format!("{TRAIN_TRACKER} --steps 1 --causal --out run --resume");
    let names = ["1_1", "2_2", "3_1", "4_2", "5_2", "6_4", "7_5", "8_2", "8_3", "10_2", "11_3", "12_4"];
    for (name, rows) in names.into_iter().zip([699, 565, 672, 412, 669, 905, 1039, 736, 1160, 645, 737, 1238])
    {
        let events = (0..rows - 1).map(|row| Event {
            t: i64::from(row) * 10_000,
            x: row % 640,
            y: row % 480,
            polarity: true,
        });
        let folder = desk.path(&format!("events/event_data/test/{name}"));
        Recording::new(name, Sensor::THREE_ET, events.collect())
            .unwrap()
            .write_hdf5(folder.join(format!("{name}.h5")))
            .unwrap();
        fs::write(folder.join("label_zeros.txt"), "0.0, 0.0, 0\n".repeat(rows.into())).unwrap();
    }
    desk.run(&format!("{train} --submission 2024"));
    let of_2024 = desk.table("run/submission.csv");
    desk.run(&format!("{train} --submission 2025"));
    let of_2025 = desk.table("run/submission.csv");
    for (table, rows) in [(&of_2024, 1899), (&of_2025, 8740)] {
        assert_eq!((table[0].join(","), table.len() - 1), ("row_id,x,y".into(), rows));
        assert_eq!(table[rows][0], (rows - 1).to_string());
        assert!(table[1..].iter().all(|row| (0.0..60.0).contains(&row[2].parse::<f32>().unwrap())));
    }
    // The second recording at 0.5 s.
    assert_eq!(of_2024[1 + 140 + 10][1..], of_2025[1 + 699 + 50][1..]);

    desk.run(&train.replace("--resume", "--overwrite"));
    assert!(!desk.path("run/submission.csv").exists());
}

#[test]
fn tables_put_each_run_beside_its_published_figures() {
    let desk = Desk::with_data();
    let compare = "mambapupil_compare --data events --recipe small --steps 2 --tables 3,4 --out c";
    let results = desk.run(compare);
    let tables = desk.text("c/tables.md");
    for (run, row, published) in
        [("OneWayWithoutSsm", "| One-way GRU  ", "2.27"), ("Voxel", "| Voxel grid", "2.56")]
    {
        let cell = format!("{:.3} ({published})", results[run]["p_error"].as_f64().unwrap());
        assert!(tables.lines().any(|line| line.starts_with(row) && line.contains(&cell)), "{tables}");
    }
    assert_eq!(results.as_object().unwrap().len(), 6);
    desk.assert_refuses(compare, &["tables.md: it exists"]);
    desk.run(&format!("{compare} --resume"));
    assert_eq!(desk.text("c/tables.md"), tables);

    // Even if a new comparison ends early, none of the old one is left to get in the way of resuming it.
    desk.assert_refuses(&format!("{compare} --overwrite --window 2000"), &["the window must be"]);
    assert!(!desk.path("c/Voxel/checkpoint.safetensors").exists() && !desk.path("c/tables.md").exists());
}
