//! What the example programs share: flags, messages, progress, output folders and reports.
//!
//! Nothing here decides a result: that is all in `oculograd::models`. A program's `main` calls
//! [`console::run_program`], and does its work inside [`hardware::HardwareFlags::run_resuming`].
//!
//! This crate is not optimised, to shorten the first build. The few functions that instantiate generic code on
//! pixels are `#[inline]`, so that they are compiled, optimised, in the programs that call them.

pub mod chart;
pub mod comparison;
pub mod console;
pub mod cyclegan;
pub mod eye_pictures;
pub mod hardware;
pub mod progress;
pub mod recordings;
pub mod report;
pub mod results;
pub mod run_folders;
pub mod track_chart;
pub mod training;
mod training_loop;
pub mod value_parsers;
