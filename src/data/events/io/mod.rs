//! Event files, label files and data set folders.

mod columns;
mod dataset;
mod faults;
mod formats;
mod hdf5_writer;
mod label_file;
mod label_times;
mod packet;
mod read_options;
mod reader;
mod split;
mod time_unit;
mod whole_file;

pub use columns::ColumnOrder;
pub use dataset::{EventDataset, TestRecording};
pub use faults::EventFaults;
pub use read_options::{EventFormat, ReadOptions};
pub use reader::EventReader;
pub use split::Split;
pub use time_unit::TimeUnit;
