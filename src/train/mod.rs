//! One training loop for any model, with a prefetching loader, a log and exact checkpoints.
//!
//! A [`Task`] says what a step and an evaluation are, a [`Plan`] how long and how fast to train, and a [`Run`]
//! does it in a folder. All that is random depends on the seed and the step alone, so a run that was stopped or
//! killed and then resumed ends in the same bytes as one that was not.

mod checkpoint;
mod folder;
mod format;
mod history;
mod loader;
mod plan;
mod run;
mod settings;
mod stored_settings;
mod task;

pub use checkpoint::{is_checkpoint, weights_in_checkpoint};
pub use folder::{Existing, clear_run, clear_run_with, lock_folder, replace_file};
pub use format::FileFormat;
pub use history::{Best, History, LogRow};
pub use loader::{Dataset, Loader};
pub use plan::{Length, Plan, Schedule};
pub use run::{Run, RunOptions};
pub use settings::{INIT_METADATA, INIT_SAW_VALIDATION};
pub use stored_settings::StoredSettings;
pub use task::{Goal, Metrics, Task};
