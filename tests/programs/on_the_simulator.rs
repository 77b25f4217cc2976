//! The programs on a GPU, which the simulator stands in for.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Output};

use crate::support::{Desk, TRAIN_SEGMENTER, metrics};

fn with_simulator(desk: &Desk, line: &str, settings: &[(&str, &str)]) -> Command {
    let mut command = desk.command(line);
    command.env("LD_PRELOAD", oculograd_simulator::library_path().unwrap());
    command.envs(settings.iter().map(|(name, value)| (format!("OCULOGRAD_SIMULATOR_{name}"), value)));
    command
}

/// What a program that must succeed says.
fn messages(output: Output) -> String {
    let said = String::from_utf8(output.stderr.clone()).unwrap();
    metrics(output);
    said
}

#[test]
fn a_gpu_defaults_to_tf32_where_it_has_it_and_says_so() {
    let desk = Desk::with_data();
    let train = format!("{TRAIN_SEGMENTER} --steps 1 --out run --overwrite");
    for (flags, capability, precision) in
        [("", "90", "tf32"), ("--precision f32", "90", "f32"), ("", "75", "f32")]
    {
        let settings = [("CAPABILITY", capability), ("DRY_RUN", "1")];
        let said = messages(with_simulator(&desk, &format!("{train} {flags}"), &settings).output().unwrap());
        assert!(
            said.contains("Device: cuda:0") && said.contains(&format!("products in {precision}")),
            "{said}"
        );
        let stored = oculograd::train::StoredSettings::read(desk.path("run/checkpoint.safetensors")).unwrap();
        assert_eq!(stored.precision().unwrap().to_string(), precision);
    }
}

#[test]
fn a_run_keeps_its_precision_when_it_moves_to_another_device() {
    let desk = Desk::with_data();
    let dry = [("DRY_RUN", "1")];
    let [from_cpu, from_gpu] =
        ["a", "b"].map(|out| format!("{TRAIN_SEGMENTER} --steps 1 --out {out} --resume"));
    desk.run(&format!("{from_cpu} --device cpu"));
    let said = messages(with_simulator(&desk, &from_cpu, &dry).output().unwrap());
    assert!(said.contains("Device: cuda:0") && said.contains("products in f32"), "{said}");

    messages(with_simulator(&desk, &from_gpu, &dry).output().unwrap());
    let said = messages(desk.command(&format!("{from_gpu} --device cpu")).output().unwrap());
    assert!(said.contains("f32, since it lacks the checkpoint's tf32"), "{said}");
}

#[test]
fn auto_says_why_it_passes_over_a_driver() {
    let desk = Desk::with_data();
    let train = format!("{TRAIN_SEGMENTER} --steps 1");
    for (setting, reason) in [
        (("DRIVER_VERSION", "11040"), "CUDA 11.4"),
        (("CAPABILITY", "52"), "5.2"),
        (("DEVICES", "0"), "no GPU"),
    ] {
        let said = messages(with_simulator(&desk, &train, &[setting]).output().unwrap());
        let line = said.lines().find(|line| line.starts_with("An NVIDIA driver is installed"));
        assert!(line.is_some_and(|line| line.contains(reason)) && said.contains("Device: cpu"), "{said}");
    }
    let asked_for_cpu = with_simulator(&desk, &format!("{train} --device cpu"), &[("DEVICES", "0")]).output();
    assert!(!messages(asked_for_cpu.unwrap()).contains("NVIDIA"));
}

/// Compares the losses of every step, and the final `scores`, with the simulator's products at `precision`.
fn assert_trains_as_on_the_cpu(line: &str, data: &Path, precision: &str, scores: &[&str], tolerance: f64) {
    let desk = Desk::empty();
    let arguments = |out: &'static str| [OsStr::new("--out"), out.as_ref(), "--data".as_ref(), data.as_ref()];
    let on_cpu =
        metrics(desk.command(line).args(["--device", "cpu"]).args(arguments("cpu")).output().unwrap());
    let mut command = with_simulator(&desk, &format!("{line} --device cuda --precision {precision}"), &[]);
    let on_gpu = metrics(command.args(arguments("gpu")).output().unwrap());

    let [expected, got] = ["cpu", "gpu"].map(|run| desk.table(&format!("{run}/log.csv")));
    assert!(got.len() > 4 && got.len() == expected.len());
    let both = |score: &&str| [&on_gpu, &on_cpu].map(|metrics| metrics[score].as_f64().unwrap());
    let mut pairs = Vec::from_iter(scores.iter().map(both));
    for column in (0..got[0].len()).filter(|&column| got[0][column].ends_with("loss")) {
        pairs.extend(
            (1..got.len()).map(|row| [&got, &expected].map(|log| log[row][column].parse::<f64>().unwrap())),
        );
    }
    eprintln!("measured: the scores and the losses, on the simulator and on the CPU, are {pairs:?}");
    assert!(
        pairs.iter().all(|[got, expected]| approx::relative_eq!(got, expected, max_relative = tolerance)),
        "{pairs:?}"
    );
}

mod real_data {
    use std::fs;

    use super::assert_trains_as_on_the_cpu;
    use crate::real_data::folder;

    #[test]
    #[ignore = "needs real data"]
    fn the_tracker_trains_as_on_the_cpu() {
        let line =
            "mambapupil_train --steps 4 --evaluate-every 4 --batch 2 --window 6 --channels 2 2 2 --hidden 2";
        // The simulator spends most of its time on validation, so that gets the shortest recording.
        let line = format!("{line} --leave-out 12_2");
        assert_trains_as_on_the_cpu(&line, &folder("3etplus"), "tf32", &["p_error"], 1e-3);
    }

    #[test]
    #[ignore = "needs real data"]
    fn the_segmenter_trains_as_on_the_cpu() {
        let line = "cyclegan_segment --steps 4 --evaluate-every 4 --batch 2 --size 32 --width 2 --blocks 1 --threshold 0.5";
        // The simulator would take minutes over all validation images.
        let whole = folder("pupils");
        let part = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink(whole.join("train"), part.path().join("train")).unwrap();
        for kind in ["val/images", "val/labels"] {
            fs::create_dir_all(part.path().join(kind)).unwrap();
            let mut names =
                Vec::from_iter(fs::read_dir(whole.join(kind)).unwrap().map(|file| file.unwrap().file_name()));
            names.sort();
            for name in names.iter().step_by(20) {
                fs::copy(whole.join(kind).join(name), part.path().join(kind).join(name)).unwrap();
            }
        }
        assert_trains_as_on_the_cpu(line, part.path(), "f32", &["pupil_jaccard"], 1e-3);
        // Adam's first steps follow the gradient's sign, so the rounding of tiny gradients shows in the critics.
        assert_trains_as_on_the_cpu(line, part.path(), "tf32", &[], 3e-2);
    }
}
