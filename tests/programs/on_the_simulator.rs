//! The programs on a GPU, which the simulator stands in for.

use std::ffi::OsStr;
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

/// Trains with the default precision of each device, and compares the losses of every step and one score.
fn assert_trains_as_on_the_cpu(line: &str, data_set: &str, score: &str) {
    let desk = Desk::empty();
    let data = crate::real_data::folder(data_set);
    let arguments = |out: &'static str| [OsStr::new("--out"), out.as_ref(), "--data".as_ref(), data.as_ref()];
    let on_cpu =
        metrics(desk.command(line).args(["--device", "cpu"]).args(arguments("cpu")).output().unwrap());
    let output = with_simulator(&desk, line, &[]).args(arguments("gpu")).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("products in tf32"));
    let on_gpu = metrics(output);

    let [expected, got] = ["cpu", "gpu"].map(|run| desk.table(&format!("{run}/log.csv")));
    assert!(got.len() > 4 && got.len() == expected.len());
    let mut pairs = vec![[&on_gpu, &on_cpu].map(|scores| scores[score].as_f64().unwrap())];
    for column in (0..got[0].len()).filter(|&column| got[0][column].ends_with("loss")) {
        pairs.extend(
            (1..got.len()).map(|row| [&got, &expected].map(|log| log[row][column].parse::<f64>().unwrap())),
        );
    }
    eprintln!("measured: the score and the losses, on the simulator and on the CPU, are {pairs:?}");
    assert!(pairs.iter().all(|[got, expected]| (got - expected).abs() <= 5e-3 * expected.abs()), "{pairs:?}");
}

mod real_data {
    use super::assert_trains_as_on_the_cpu;

    #[test]
    #[ignore = "needs real data"]
    fn the_tracker_trains_as_on_the_cpu() {
        let line =
            "mambapupil_train --steps 4 --evaluate-every 4 --batch 2 --window 6 --channels 2 2 2 --hidden 2";
        assert_trains_as_on_the_cpu(line, "3etplus", "p_error");
    }

    #[test]
    #[ignore = "needs real data"]
    fn the_segmenter_trains_as_on_the_cpu() {
        let line = "cyclegan_segment --steps 4 --evaluate-every 4 --batch 2 --size 32 --width 2 --blocks 1 --threshold 0.5";
        assert_trains_as_on_the_cpu(line, "pupils", "pupil_jaccard");
    }
}
