//! What the programs share: flags, messages, the way a training run goes, and its report.

// Each program is a crate of its own, and none uses all of this.
#![allow(dead_code)]

pub mod chart;
pub mod console;
pub mod event_files;
pub mod hardware;
pub mod progress;
pub mod recordings;
pub mod report;
pub mod track_chart;
pub mod training;
