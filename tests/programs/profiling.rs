//! `--profile`.

use serde_json::Value;

use crate::support::{Desk, RECORDING, TRAIN_TRACKER};

/// The table that `line` prints, as the words of each row.
fn table(desk: &Desk, line: &str) -> Vec<Vec<String>> {
    let output = desk.command(line).output().unwrap();
    let messages = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{messages}");
    let rows = messages.lines().skip_while(|line| !line.starts_with("Op "));
    rows.map(|row| row.split_whitespace().map(String::from).collect()).collect()
}

fn calls(table: &[Vec<String>], op: &str, phase: &str) -> Option<usize> {
    let row = table.iter().find(|row| row[0] == op && row[1] == phase)?;
    row[4].parse().ok()
}

#[test]
fn a_profiled_run_shows_its_ops_and_ends_in_the_same_files() {
    let desk = Desk::with_data();
    desk.run(&format!("{TRAIN_TRACKER} --steps 5 --out plain"));
    let training = table(&desk, &format!("{TRAIN_TRACKER} --steps 5 --out profiled --profile trace.json"));
    desk.assert_same_results("plain", "profiled");

    assert_eq!(calls(&training, "adam", "update"), Some(5), "{training:?}");
    let backward = calls(&training, "conv2d", "backward").unwrap();
    let trace: Value = serde_json::from_slice(&desk.bytes("trace.json")).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    assert!(backward >= 5);
    assert!(events.iter().filter(|event| event["name"] == "conv2d backward").count() >= backward);

    let track = format!("mambapupil_track --weights plain/model.safetensors --events {RECORDING}");
    let tracking = table(&desk, &format!("{track} --out track.csv --profile"));
    assert!(calls(&tracking, "conv2d", "forward").is_some(), "{tracking:?}");
    assert_eq!(calls(&tracking, "conv2d", "backward"), None);
}

#[test]
fn a_trace_that_cannot_be_written_is_refused_before_the_work() {
    let desk = Desk::with_data();
    for (trace, cause) in [(RECORDING, "a .json file"), ("nowhere/trace.json", "folder does not exist")] {
        let output = desk.command(&format!("{TRAIN_TRACKER} --out run --profile {trace}")).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8(output.stderr).unwrap().contains(cause));
        assert!(!desk.path("run").exists());
    }
}
