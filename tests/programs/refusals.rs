//! Bad input ends in one message, and harms nothing.

use std::fs;

use crate::support::{Desk, LABELS, RECORDING, TRAIN_SEGMENTER, TRAIN_TRACKER};

const CHECKPOINT: &str = "run/checkpoint.safetensors";

#[test]
fn an_earlier_run_is_only_replaced_on_request() {
    let desk = Desk::with_data();
    let train = format!("{TRAIN_SEGMENTER} --steps 2 --out run");
    desk.run(&train);
    fs::write(desk.path("run/notes.txt"), "mine").unwrap();
    let first = desk.bytes(CHECKPOINT);
    desk.assert_refuses(&train, &["run: it holds model.safetensors"]);
    desk.assert_refuses(&format!("{train} --overwrite --threshold 2"), &["threshold must be 0 to 1"]);
    assert!(desk.bytes(CHECKPOINT) == first);

    desk.run(&format!("{train} --overwrite --seed 1"));
    assert!(desk.bytes(CHECKPOINT) != first);
    assert_eq!(desk.text("run/notes.txt"), "mine");

    desk.cut_in_half(CHECKPOINT);
    desk.assert_refuses(&format!("{train} --resume"), &[CHECKPOINT, "cut short"]);
    fs::remove_file(desk.path(CHECKPOINT)).unwrap();
    desk.assert_refuses(&format!("{train} --resume"), &["no checkpoint.safetensors"]);
}

#[test]
fn without_out_each_run_gets_a_new_folder_and_resume_takes_the_latest() {
    let desk = Desk::with_data();
    let train = format!("{TRAIN_SEGMENTER} --steps 1");
    desk.run(&train);
    let second = desk.run(&format!("{train} --seed 1"));
    assert_eq!(desk.run(&format!("{train} --seed 1 --resume")), second);
    let exists =
        [1, 2, 3].map(|number| desk.path(&format!("runs/cyclegan_segment-{number}/log.csv")).exists());
    assert_eq!(exists, [true, true, false]);
}

#[test]
fn the_tracker_refuses_other_settings_and_damaged_data() {
    let desk = Desk::with_data();
    let resume = format!("{TRAIN_TRACKER} --out run --resume --steps");
    desk.run(&format!("{resume} 2"));
    let before = desk.bytes(CHECKPOINT);
    desk.assert_refuses(
        &format!("{resume} 3 --stride 4"),
        &["steps was 2 and is now 3", "stride was 5 and is now 4"],
    );

    let resume = format!("{resume} 2");
    let labels = desk.text(LABELS);
    let (_, other_rows) = labels.split_once('\n').unwrap();
    fs::write(desk.path(LABELS), format!("(1, 2, 0)\n{other_rows}")).unwrap();
    desk.assert_refuses(&resume, &[CHECKPOINT, "data.val was"]);
    fs::write(desk.path(LABELS), labels.repeat(2)).unwrap();
    desk.assert_refuses(&resume, &[LABELS, "200 labels do not fit"]);
    desk.cut_in_half(RECORDING);
    desk.assert_refuses(&resume, &[RECORDING]);
    assert!(desk.bytes(CHECKPOINT) == before);
}

#[test]
fn the_segmenter_refuses_other_settings_and_damaged_data() {
    let desk = Desk::with_data();
    let resume = format!("{TRAIN_SEGMENTER} --steps 2 --out run --resume");
    desk.run(&resume);
    let before = desk.bytes(CHECKPOINT);
    desk.assert_refuses(
        &format!("{resume} --recipe paper"),
        &[r#"recipe was "standard" and is now "paper""#],
    );
    desk.assert_refuses(&format!("{resume} --precision bf16"), &[r#"precision was "f32" and is now "bf16""#]);
    desk.assert_refuses(&format!("{resume} --unpaired"), &["paired was true and is now false"]);

    let image = "eyes/train/images/synthetic_0.png";
    fs::copy(desk.path("eyes/train/images/synthetic_1.png"), desk.path(image)).unwrap();
    desk.assert_refuses(&resume, &[CHECKPOINT, "data.train was"]);
    desk.cut_in_half(image);
    desk.assert_refuses(&resume, &[image, "not a readable image"]);
    assert!(desk.bytes(CHECKPOINT) == before);
}

#[test]
fn flags_that_cannot_be_met_are_refused_before_anything_is_written() {
    let desk = Desk::with_data();
    for (line, phrase) in [
        ("mambapupil_train --device cuda:999", "CUDA"),
        ("mambapupil_train --device cpu --precision tf32", "tf32 is not available on cpu"),
        ("mambapupil_train --data missing", "missing"),
        ("mambapupil_train --data events --hidden 100000", "hidden size must be 1 to 512"),
        ("mambapupil_train --data events --model cnn-gru --ssm off", "the baselines take no"),
        ("mambapupil_train --data events --augment flips", "unknown variant `flips`"),
        ("mambapupil_train --data events --bits 17", "1 to 16 bits"),
        ("mambapupil_train --data events --roi 600,0,80,60", "not a box on the 640x480 sensor"),
        ("mambapupil_train --data events --leave-out nobody", "`nobody` is not one of synthetic_0"),
        ("mambapupil_train --data events --submission 2024", "event_data/test/"),
        ("mambapupil_train --data events --roi 0,0,40,30", "most labels of synthetic_0 are outside"),
        ("mambapupil_train --data events --model conv-lstm --causal", "cannot track live"),
        ("cyclegan_generate --data eyes --paired-weight 5", "has no pairs"),
        ("cyclegan_refine --data eyes --augment flip", "refinement needs"),
        ("mambapupil_train --steps 0", "--steps"),
        ("cyclegan_segment --data eyes --size 50", "multiple of 32"),
        ("cyclegan_segment --weights w --images i --out o --steps 5", "cannot be used with"),
        ("cyclegan_segment --weights w --images i --out o --width 5", "cannot be used with"),
        ("cyclegan_segment --weights w --images i", "required"),
    ] {
        desk.assert_refuses(line, &[phrase]);
    }
    assert!(!desk.path("runs").exists());
}

#[test]
fn a_run_that_diverges_stops() {
    let desk = Desk::with_data();
    desk.assert_refuses(
        &format!("{TRAIN_TRACKER} --steps 20 --learning-rate 1e30 --out run"),
        &["the run stops"],
    );
    assert!(!desk.path("run/model.safetensors").exists());
}
