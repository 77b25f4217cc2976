//! Event-camera recordings, from files to training windows.
//!
//! An [`EventReader`] streams a file of any format, and a [`Recording`] holds one whole.
//! An [`EventDataset`] holds [`LabelledRecording`]s. A [`Sequence`] lays a grid of steps over one, and draws dense
//! [`Window`]s of it, plain or changed by [`Augment`]s. A [`FrameStream`] draws the same frames live.
//!
//! ```
//! use oculograd::Rng;
//! use oculograd::data::events::{Augment, FrameSettings, Sequence};
//! use oculograd::data::synthetic;
//!
//! let mut rng = Rng::new(0);
//! let recording = synthetic::recording("demo", 1000, &mut rng)?;
//! let sequence = Sequence::labelled(&recording, &FrameSettings::default(), None)?;
//! for steps in sequence.window_ranges(15, 5)? {
//!     let window = sequence.augmented_window(steps, &Augment::PAPER, &mut rng)?;
//!     assert_eq!(window.shape, [15, 2, 60, 80]);
//! }
//! # Ok::<(), oculograd::Error>(())
//! ```

mod augment;
mod canvas;
mod check;
mod columns;
mod dataset;
mod decoy;
mod formats;
mod frames;
mod hdf5_writer;
mod label_file;
mod labelled;
mod read_options;
mod reader;
mod rearrangement;
mod recording;
mod retake;
mod sequence;
mod sparse_frames;
mod split;
mod stream;
mod view;
mod window_source;

pub use augment::Augment;
pub(crate) use canvas::Cell;
pub use columns::ColumnOrder;
pub use dataset::{EventDataset, TestRecording};
pub use frames::{FrameSettings, Representation};
pub use labelled::{Label, LabelledRecording};
pub use read_options::{EventFormat, ReadOptions, TimeUnit};
pub use reader::EventReader;
pub use recording::{Event, Recording, Sensor};
pub use sequence::{Sequence, Target, Window};
pub use split::Split;
pub use stream::{FinishedFrame, FrameStream};
pub use view::{Region, View};
pub(crate) use window_source::WindowSource;
