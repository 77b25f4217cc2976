//! Short runs of the full-size networks on the real data in the folder `OCULOGRAD_DATA`; see `docs/data.md`.

use approx::abs_diff_eq;
use std::path::PathBuf;

use serde_json::Value;

use crate::support::{Desk, metrics};

pub fn folder(data_set: &str) -> PathBuf {
    let root = std::env::var_os("OCULOGRAD_DATA").expect("OCULOGRAD_DATA names the folder of real data");
    std::path::absolute(root).unwrap().join(data_set)
}

fn train(line: &str, data_set: &str) -> Value {
    let desk = Desk::empty();
    metrics(
        desk.command(line)
            .args(["--evaluate-every", "1000", "--data"])
            .arg(folder(data_set))
            .output()
            .unwrap(),
    )
}

#[test]
#[ignore = "needs real data"]
fn the_baselines_on_3et_are_the_known_ones() {
    let scores = train("mambapupil_train --steps 5", "3etplus");
    for (name, known) in [("constant_error", 23.0), ("still_error", 4.46)] {
        assert!(abs_diff_eq!(scores[name].as_f64().unwrap() / known, 1.0, epsilon = 0.005), "{scores}");
    }
}

#[test]
#[ignore = "needs real data"]
fn lids_are_scored_where_they_are_labelled() {
    for (data_set, has_lids) in [("pupils", false), ("lids", true)] {
        let scores = train("cyclegan_segment --steps 5", data_set);
        assert_eq!([scores["pupil_jaccard"].is_f64(), scores["eyelid_jaccard"].is_f64()], [true, has_lids]);
    }
}
