//! Running the programs in a folder of their own, on small synthetic data sets.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use oculograd::Rng;
use oculograd::data::synthetic;
use serde_json::Value;
use tempfile::TempDir;

pub const TRAIN_TRACKER: &str = "mambapupil_train --data events --recipe small --channels 4 8 8 --hidden 16 --window 8 --batch 2 --threads 1";
pub const TRAIN_SEGMENTER: &str = "cyclegan_segment --data eyes --size 32 --width 4 --blocks 1 --threads 1";
/// The validation recording of `events`.
pub const RECORDING: &str = "events/event_data/train/synthetic_3/synthetic_3.h5";
pub const LABELS: &str = "events/event_data/train/synthetic_3/label.txt";
/// The files that must not depend on how a run was interrupted.
pub const RESULTS: [&str; 6] = [
    "model.safetensors",
    "best.safetensors",
    "checkpoint.safetensors",
    "log.csv",
    "metrics.json",
    "report.html",
];

/// A temporary working directory.
pub struct Desk(TempDir);

impl Desk {
    pub fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With `events`, in which one training recording is shorter than a window, and `eyes`.
    pub fn with_data() -> Self {
        let desk = Self::empty();
        let rng = &mut Rng::new(1);
        let mut events = synthetic::event_dataset(3, 1, 1000, rng).unwrap();
        events.train.push(synthetic::recording("short", 200, rng).unwrap());
        events.write(desk.path("events")).unwrap();
        synthetic::eye_dataset(7, 3, rng).write(desk.path("eyes")).unwrap();
        desk
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    /// The rows of a CSV file, its header first.
    pub fn table(&self, name: &str) -> Vec<Vec<String>> {
        let mut reader = csv::ReaderBuilder::new().has_headers(false).from_path(self.path(name)).unwrap();
        reader.deserialize().map(Result::unwrap).collect()
    }

    pub fn cut_in_half(&self, name: &str) {
        let bytes = self.bytes(name);
        fs::write(self.path(name), &bytes[..bytes.len() / 2]).unwrap();
    }

    /// The name of a program and its arguments, none with a space in it.
    pub fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = Command::new(program(words.next().unwrap()));
        command.args(words).current_dir(self.0.path());
        command
    }

    /// Runs a program that must succeed, and gives its metrics, or null if it printed none.
    pub fn run(&self, line: &str) -> Value {
        metrics(self.command(line).output().unwrap())
    }

    pub fn assert_refuses(&self, line: &str, phrases: &[&str]) {
        assert_one_error(self.command(line).output().unwrap(), phrases);
    }

    pub fn assert_same_results(&self, a: &str, b: &str) {
        for name in RESULTS {
            let [a, b] = [a, b].map(|folder| format!("{folder}/{name}"));
            assert!(self.bytes(&a) == self.bytes(&b), "{a} and {b} differ");
        }
    }
}

pub fn metrics(Output { status, stdout, stderr }: Output) -> Value {
    assert!(status.success(), "{status}: {}", String::from_utf8_lossy(&stderr));
    let stdout = String::from_utf8(stdout).unwrap();
    stdout.lines().last().map_or(Value::Null, |line| serde_json::from_str(line).unwrap())
}

/// The program failed without a panic, with one message that has all the phrases.
pub fn assert_one_error(Output { status, stdout, stderr }: Output, phrases: &[&str]) {
    let stderr = String::from_utf8(stderr).unwrap();
    assert!(matches!(status.code(), Some(1 | 2)) && stdout.is_empty(), "{status}: {stderr}");
    let errors: Vec<&str> = stderr.lines().filter(|line| line.starts_with("error: ")).collect();
    assert!(
        errors.len() == 1 && phrases.iter().all(|phrase| errors[0].contains(phrase)),
        "{phrases:?}: {stderr}"
    );
}

fn program(name: &str) -> PathBuf {
    let tests = std::env::current_exe().unwrap();
    let examples = tests.parent().and_then(Path::parent).unwrap().join("examples");
    let program = examples.join(name).with_extension(std::env::consts::EXE_EXTENSION);
    assert!(program.exists(), "{} is not built; run `cargo build --examples`", program.display());
    program
}
