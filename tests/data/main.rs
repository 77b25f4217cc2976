//! The data sets, their readers and encodings, and the synthetic eye, through the public API.

mod event_files;
mod event_folders;
mod event_frames;
mod eye_encoding;
mod eye_files;
mod eye_geometry;
mod label_files;
mod real_data;
mod support;
mod synthetic_eye;
