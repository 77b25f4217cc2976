//! The files that released versions wrote, in `tests/released`: they open whole, and their runs resume.

use std::fs;
use std::path::{Path, PathBuf};

use oculograd::Device;
use oculograd::data::events::{EventDataset, ReadOptions};
use oculograd::data::eyes::EyeDataset;
use oculograd::models::cyclegan::{CycleGanRecipe, GenerationTask, Preset, RefinementTask, SegmentationTask};
use oculograd::models::mambapupil::{Tracker, TrackingRecipe, TrackingTask};
use oculograd::nn::Weights;
use oculograd::train::{Existing, Run, StoredSettings, Task};
use oculograd::{DType, Precision, Result};
use serde_json::Value;

use crate::support::{Desk, assert_one_error, metrics};

const CHECKPOINT: &str = "run/checkpoint.safetensors";
/// Each checkpoint with its program, its data, and the flags that it was started with but those of all.
const RUNS: [(&str, &str, &str, &str); 6] = [
    ("tracker", "mambapupil_train", "events", "--recipe small --synthetic-share 0.25 --roi 0,0,600,450"),
    ("tracker_paper", "mambapupil_train", "events", "--recipe paper --precision bf16"),
    ("segmenter", "cyclegan_segment", "eyes", "--recipe small --init segmenter.safetensors"),
    ("segmenter_unpaired", "cyclegan_segment", "eyes", "--recipe paper --unpaired"),
    ("generator", "cyclegan_generate", "eyes", "--recipe small"),
    ("refiner", "cyclegan_refine", "eyes", "--recipe small"),
];

pub fn released(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../released/v1").join(name)
}

fn checkpoint(name: &str) -> PathBuf {
    released(&format!("checkpoints/{name}.safetensors"))
}

fn events() -> EventDataset {
    EventDataset::open(released("events"), &ReadOptions::default()).unwrap()
}

fn eyes() -> EyeDataset {
    EyeDataset::open(released("eyes")).unwrap()
}

fn desk_with_checkpoint(name: &str) -> Desk {
    let desk = Desk::empty();
    fs::create_dir(desk.path("run")).unwrap();
    fs::write(desk.path(CHECKPOINT), fs::read(checkpoint(name)).unwrap()).unwrap();
    desk
}

fn content(file: &Path) -> Value {
    serde_json::from_str(&Weights::read_metadata(file).unwrap().metadata["oculograd.content"]).unwrap()
}

fn assert_same_tensors(got: &Weights, file: &Weights, prefix: &str) {
    let stored =
        Vec::from_iter(file.tensors.iter().filter_map(|(key, x)| Some((key.strip_prefix(prefix)?, x))));
    assert_eq!(Vec::from_iter(got.tensors.keys()), Vec::from_iter(stored.iter().map(|(key, _)| *key)));
    for (key, tensor) in stored {
        let [got, stored] =
            [&got.tensors[key], tensor].map(|x| x.to_dtype(DType::F64).unwrap().to_vec::<f64>().unwrap());
        assert!(got == stored, "{key} differs");
    }
}

/// `task` has the weights of the model called `name`, and scores what that release did.
fn assert_is_the_released_model(task: &dyn Task, name: &str) -> Result<()> {
    assert_same_tensors(&task.model()?, &Weights::read(released(&format!("models/{name}.safetensors")))?, "");
    let expected: Value =
        serde_json::from_slice(&fs::read(released(&format!("models/{name}.json"))).unwrap()).unwrap();
    for (metric, score) in task.evaluate()? {
        // A mask's edge may gain or lose a pixel with another processor's rounding.
        let is_close = |(score, known): (f64, f64)| approx::relative_eq!(score, known, max_relative = 0.01);
        let known = expected[&metric].as_f64();
        assert!(
            score == known || score.zip(known).is_some_and(is_close),
            "{name}: {metric} is {score:?}, not {known:?}"
        );
    }
    Ok(())
}

#[test]
fn every_kind_of_model_file_opens_whole_and_scores_the_same() -> Result<()> {
    let tracker = Tracker::load(released("models/tracker.safetensors"), Device::Cpu)?;
    let mut task = TrackingTask::new(&events(), &TrackingRecipe::small().fine_tuning(&tracker), Device::Cpu)?;
    task.start_from(&tracker)?;
    assert_is_the_released_model(&task, "tracker")?;

    let file = Weights::read(released("models/segmenter.safetensors"))?;
    let recipe = CycleGanRecipe::segmentation(Preset::Small).fine_tuning(SegmentationTask::config_in(&file)?);
    let mut task =
        SegmentationTask::new(eyes(), &CycleGanRecipe { fits_threshold: false, ..recipe }, Device::Cpu)?;
    task.start_from(&file)?;
    assert_is_the_released_model(&task, "segmenter")?;

    let file = Weights::read(released("models/generator.safetensors"))?;
    let recipe = CycleGanRecipe::generation(Preset::Small).fine_tuning(GenerationTask::config_in(&file)?);
    let mut task = GenerationTask::new(eyes(), |eye| eye.name() < "synthetic_2", &recipe, Device::Cpu)?;
    task.start_from(&file)?;
    assert_is_the_released_model(&task, "generator")?;

    // The refiner's validation images are corrupted as the recipe of its release says.
    let file = Weights::read(released("models/refiner.safetensors"))?;
    let recipe = CycleGanRecipe::stored(&StoredSettings::read(checkpoint("refiner"))?)?;
    let EyeDataset { train, val, .. } = eyes();
    let images = [train, val].map(|side| side.iter().map(|eye| eye.image().clone()).collect());
    let mut task =
        RefinementTask::new(images, &recipe.fine_tuning(RefinementTask::config_in(&file)?), Device::Cpu)?;
    task.start_from(&file)?;
    assert_is_the_released_model(&task, "refiner")
}

#[test]
fn a_checkpoint_restores_every_tensor() -> Result<()> {
    let restore = |name: &str, task: &mut dyn Task, stored: &StoredSettings| {
        let desk = desk_with_checkpoint(name);
        let plan = stored.plan()?;
        let run = stored.precision()?.scope(|| Run::new(task, &plan, &desk.path("run"), Existing::Resume))?;
        assert_eq!((run.history().step, run.steps()), (5, 12));
        assert_same_tensors(&run.task().weights(), &Weights::read(checkpoint(name))?, "state.");
        Ok(())
    };
    let stored = StoredSettings::read(checkpoint("tracker_paper"))?;
    assert_eq!(stored.precision()?, Precision::Bf16);
    let mut task = TrackingTask::new(&events(), &TrackingRecipe::stored(&stored)?, Device::Cpu)?;
    restore("tracker_paper", &mut task, &stored)?;

    let stored = StoredSettings::read(checkpoint("segmenter"))?;
    let mut task = SegmentationTask::new(eyes(), &CycleGanRecipe::stored(&stored)?, Device::Cpu)?;
    restore("segmenter", &mut task, &stored)
}

#[test]
fn unfinished_runs_resume_with_their_data_alone_or_with_their_old_command() {
    for (name, program, data, flags) in RUNS {
        let resume = |flags: &str| {
            let desk = desk_with_checkpoint(name);
            fs::copy(released("models/segmenter.safetensors"), desk.path("segmenter.safetensors")).unwrap();
            let mut command =
                desk.command(&format!("{program} --resume --out run --device cpu {flags} --data"));
            assert_eq!(metrics(command.arg(released(data)).output().unwrap())["steps"], 12, "{name}");
            desk
        };
        let sizes = match data {
            "events" => "--channels 2 2 2 --hidden 2 --window 4 --stride 2",
            _ => "--size 32 --width 2 --blocks 1 --pool 2",
        };
        let bare = resume("");
        let in_full = resume(&format!("{sizes} --batch 2 --steps 12 --evaluate-every 4 --seed 3 {flags}"));
        assert!(bare.bytes(CHECKPOINT) == in_full.bytes(CHECKPOINT), "{name}");

        let [before, after] = [content(&checkpoint(name)), content(&bare.path(CHECKPOINT))];
        assert_eq!(before["settings"], after["settings"], "{name}");
        let rows = |content: &Value| content["history"]["rows"].as_array().unwrap().clone();
        assert_eq!((&rows(&after)[..5], rows(&after).len()), (&rows(&before)[..], 12), "{name}");
    }
}

#[test]
fn without_its_data_a_checkpoint_still_gives_its_weights() {
    for (name, program, data, part) in [
        ("tracker_paper", "mambapupil_train", "events", "state.model."),
        ("segmenter", "cyclegan_segment", "eyes", "state.model.generators.0."),
        ("refiner", "cyclegan_refine", "eyes", "state.model.generators."),
    ] {
        let desk = Desk::with_data();
        fs::create_dir(desk.path("run")).unwrap();
        fs::copy(checkpoint(name), desk.path(CHECKPOINT)).unwrap();
        let train = format!("{program} --data {data} --device cpu");
        desk.assert_refuses(
            &format!("{train} --resume --out run"),
            &["other data", "synthetic eye", "--init"],
        );

        desk.run(&format!(
            "{train} --init {CHECKPOINT} --recipe small --steps 1 --learning-rate 1e-30 --out new"
        ));
        let mut tuned = Weights::read(desk.path("new/model.safetensors")).unwrap();
        let mut old = Weights::read(checkpoint(name)).unwrap();
        // Running statistics move at any rate, and a bias of 0 by the least amount.
        [&mut tuned, &mut old]
            .into_iter()
            .for_each(|file| file.tensors.retain(|key, _| key.ends_with(".weight")));
        assert_same_tensors(&tuned, &old, part);
    }
}

#[test]
fn the_checkpoint_of_another_kind_of_run_is_no_start() {
    let desk = Desk::with_data();
    for (program, other) in
        [("cyclegan_segment", "refiner"), ("cyclegan_segment", "tracker"), ("mambapupil_train", "generator")]
    {
        let data = if program.starts_with("cyclegan") { "eyes" } else { "events" };
        let mut command = desk.command(&format!("{program} --data {data} --init"));
        assert_one_error(
            command.arg(checkpoint(other)).output().unwrap(),
            &[&format!("{other}.safetensors: it")],
        );
    }
}
