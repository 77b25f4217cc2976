//! MambaPupil (Wang et al., 2024): the pupil's position from the frames of an event camera.
//!
//! A [`TrackingTask`] trains the network by a [`TrackingRecipe`]. A [`Tracker`] uses the result on whole
//! recordings, and a [`LiveTracker`] on events as they come.
//!
//! ```no_run
//! use oculograd::Device;
//! use oculograd::data::events::{ReadOptions, Recording};
//! use oculograd::models::mambapupil::Tracker;
//!
//! let tracker = Tracker::load("model.safetensors", Device::Cpu)?;
//! for position in tracker.track(&Recording::read("eye.aedat4", &ReadOptions::default())?)? {
//!     println!("{} {} {}", position.t_us, position.x, position.y);
//! }
//! # Ok::<(), oculograd::Error>(())
//! ```

mod any_network;
mod bayes_filter;
mod challenge;
mod cnn_gru;
mod config;
mod conv_lstm;
mod dataset;
mod heat_map;
mod live;
mod loss;
mod network;
mod output;
mod position;
mod recipe;
mod region;
mod scores;
mod task;
mod tracker;
mod variant;

pub use challenge::{Challenge, TestSet};
pub use config::{Architecture, Head, MambaPupilConfig, Ssm, TrackerConfig};
pub use live::{LiveOptions, LiveTracker};
pub use loss::TrackingLoss;
pub use network::MambaPupil;
pub use position::{Position, Status};
pub use recipe::TrackingRecipe;
pub use scores::TrackScores;
pub use task::TrackingTask;
pub use tracker::Tracker;
pub use variant::Variant;
