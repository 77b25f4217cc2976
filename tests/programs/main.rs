//! The training loop, the models' tasks and files, and the example programs as a user runs them.
//!
//! Plain `cargo test` builds the programs. Before `cargo test --test programs`, run `cargo build --examples`.

mod experiments;
mod live;
mod loader;
mod model_files;
#[cfg(target_os = "linux")]
mod on_the_simulator;
mod profiling;
mod real_data;
mod refusals;
mod released;
mod schedules;
mod scores;
mod segmenting;
mod splits;
#[cfg(unix)]
mod stopping;
mod support;
mod timed_labels;
mod toy;
mod tracker_variants;
mod tracking;
mod tracking_files;
mod training_loop;
mod translating;
mod videos;
