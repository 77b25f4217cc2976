//! Image files, videos, label files and data set folders.

mod centres;
mod dataset;
mod folder;
mod frame_numbers;
mod frames;
mod images;
mod labels;
mod layout;
mod timestamps;
mod video;

pub use centres::CentreLabels;
pub use dataset::{DatasetOptions, EyeDataset};
pub use folder::ImageFile;
pub use frames::{Frame, FrameOptions, Frames, Timing};
pub use labels::ClassMap;
pub use timestamps::Timestamps;
pub use video::Video;
