//! Saving and loading weights: the safetensors `file`, the `state_dict` in memory, and how to `load` either into
//! a module's parameters.

mod checksum;
mod file;
mod load;
mod state_dict;

pub use load::KeyReport;
pub(super) use load::{load, load_file};
pub use state_dict::Weights;
