//! Eye images and their masks, from files to network inputs and back.
//!
//! An [`EyeDataset`] holds [`LabelledImage`]s for training, and [`Frames`] reads a folder or a video one image at a
//! time for inference. An [`Encoding`] turns images and [`EyeMasks`] into what a network takes, and its output into masks.
//!
//! ```
//! use oculograd::Rng;
//! use oculograd::data::eyes::{Augment, Augmentation, Encoding};
//! use oculograd::data::synthetic;
//!
//! let mut rng = Rng::new(0);
//! let set = synthetic::eye_dataset(4, 1, &mut rng);
//! let sample = Augmentation::of(Augment::PAPER).apply(&set.train[0], &mut rng);
//!
//! let encoding = Encoding::new(64, sample.kind())?;
//! let target = encoding.target(sample.image(), &sample.masks());
//! let decoded = encoding.decode(&target, sample.image().size(), 0.5)?;
//! assert!(decoded.pupil.jaccard(&sample.masks().pupil)? > 0.8);
//! # Ok::<(), oculograd::Error>(())
//! ```

mod augment;
mod encoding;
mod geometry;
mod io;
mod labelled;
mod overlay;
mod plane;
mod reduced;

pub use augment::{Augment, Augmentation};
pub use encoding::Encoding;
pub use geometry::Ellipse;
pub use io::{
    CentreLabels, ClassMap, DatasetOptions, EyeDataset, Frame, FrameOptions, Frames, ImageFile, Timestamps,
    Timing, Video,
};
pub use labelled::{Class, EyeMasks, LabelKind, LabelledImage};
pub use overlay::overlay;
pub use plane::{GreyImage, Mask, Plane, Size};
