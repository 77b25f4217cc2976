//! Event-camera recordings, from files to training windows.
//!
//! An [`EventDataset`] holds [`LabelledRecording`]s. Each is encoded once into a compact [`Sequence`] of steps,
//! from which dense [`Window`]s are cut and then changed by an [`Augmentation`].
//!
//! ```
//! use oculograd::Rng;
//! use oculograd::data::events::{Augmentation, FrameSettings, Sequence};
//! use oculograd::data::synthetic;
//!
//! let mut rng = Rng::new(0);
//! let recording = synthetic::recording("demo", 1000, &mut rng)?;
//! let sequence = Sequence::labelled(&recording, &FrameSettings::default())?;
//! for steps in sequence.window_ranges(15, 5)? {
//!     let mut window = sequence.window(steps)?;
//!     Augmentation::PAPER.apply(&mut window, &mut rng);
//!     assert_eq!(window.shape, [15, 2, 60, 80]);
//! }
//! # Ok::<(), oculograd::Error>(())
//! ```

mod augment;
mod dataset;
mod frames;
mod hdf5;
mod label_file;
mod labelled;
mod recording;
mod sequence;
mod split;
mod text;

pub use augment::Augmentation;
pub use dataset::EventDataset;
pub use frames::{FrameSettings, Representation};
pub use labelled::{Label, LabelledRecording};
pub use recording::{Event, Recording, Sensor};
pub use sequence::{Sequence, Target, Window};
pub use split::Split;
