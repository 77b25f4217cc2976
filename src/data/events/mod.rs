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
mod frames;
mod io;
mod labelled;
mod recording;

pub use augment::Augment;
pub(crate) use augment::WindowSource;
pub(crate) use frames::Cell;
pub use frames::{
    FinishedFrame, FrameSettings, FrameStream, Region, Representation, Sequence, Target, View, Window,
};
pub use io::{
    ColumnOrder, EventDataset, EventFaults, EventFormat, EventReader, ReadOptions, Split, TestRecording,
    TimeUnit,
};
pub use labelled::{Label, LabelledRecording};
pub use recording::{Event, Recording, Sensor};
