//! What the programs share: flags, messages, the way a training run goes, and its report.

// Each program is a crate of its own, and none uses all of this.
#![allow(dead_code)]

pub mod chart;
pub mod comparison;
pub mod console;
pub mod cyclegan;
pub mod event_files;
pub mod eye_pictures;
pub mod generated;
pub mod hardware;
pub mod names;
pub mod progress;
pub mod recordings;
pub mod report;
pub mod results;
pub mod run_folders;
pub mod subjects;
pub mod track_chart;
pub mod training;
pub mod watched_run;
