//! Event files in every format, label files, and folders of both, through the public API.

mod aedat4;
mod damage;
mod evt;
mod folders;
mod hdf5;
mod label_files;
mod mutation;
mod npy;
mod other_formats;
mod plug_ins;
mod real_data;
mod same_events;
mod small_faults;
mod support;
mod text;
mod writers;
