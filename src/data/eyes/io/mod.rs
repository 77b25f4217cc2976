//! Image files, videos, label files and data set folders.

mod centres;
mod dataset;
mod folder;
mod image_file;
mod label_file;
mod label_kind;
mod video;

pub use centres::CentreLabels;
pub use dataset::EyeDataset;
pub use folder::ImageFile;
pub use video::Video;
