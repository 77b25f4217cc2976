//! MambaPupil (Wang et al., 2024): the pupil's position from the frames of an event camera.

mod network;

pub use network::{MambaPupil, MambaPupilConfig};
