//! MambaPupil (Wang et al., 2024): the pupil's position from the frames of an event camera.
//!
//! A [`TrackingTask`] trains the network by a [`TrackingRecipe`], and a [`Tracker`] uses the result.
//!
//! ```no_run
//! use oculograd::Device;
//! use oculograd::data::events::{Recording, Sensor};
//! use oculograd::models::mambapupil::Tracker;
//!
//! let tracker = Tracker::load("model.safetensors", Device::Cpu)?;
//! for position in tracker.track(&Recording::read_hdf5("events.h5", Sensor::THREE_ET)?)? {
//!     println!("{} {} {}", position.t_us, position.x, position.y);
//! }
//! # Ok::<(), oculograd::Error>(())
//! ```

mod network;
mod recipe;
mod scores;
mod task;
mod tracker;
mod windows;

pub use network::{MambaPupil, MambaPupilConfig};
pub use recipe::{TrackingLoss, TrackingRecipe};
pub use scores::TrackScores;
pub use task::TrackingTask;
pub use tracker::{Position, Tracker, TrackerConfig};
