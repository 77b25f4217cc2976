//! The data sets, their readers and encodings, and the synthetic eye, through the public API.

mod event_augments;
mod event_frames;
mod eye_augments;
mod eye_centres;
mod eye_encoding;
mod eye_files;
mod eye_geometry;
mod eye_images;
mod eye_labels;
mod eye_layouts;
mod eye_times;
#[path = "../event_files/mutation.rs"]
mod mutation;
mod real_data;
mod support;
mod synthetic_eye;
