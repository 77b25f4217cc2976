//! A folder of labelled recordings in the layout of 3ET+.

use std::path::{Path, PathBuf};

use super::split::{self, Sides, Split};
use super::{LabelledRecording, Sensor, label_file};
use crate::data::files::{self, InFile};
use crate::{Error, Result};

/// The recordings for validation are here too.
const RECORDINGS: &str = "event_data/train";
/// Where the 2024 archive of 3ET+ unpacks them.
const NESTED_RECORDINGS: &str = "event_data/event_data/train";

/// Labelled recordings for training and for validation.
#[derive(Clone, Debug, PartialEq)]
pub struct EventDataset {
    /// The recordings to train on.
    pub train: Vec<LabelledRecording>,
    /// The recordings to score on.
    pub val: Vec<LabelledRecording>,
    /// How they were divided.
    pub split: Split,
}

impl EventDataset {
    /// Reads and checks every `event_data/train/<name>/<name>.h5` under `root`, with the `label.txt` beside it.
    pub fn open(root: impl AsRef<Path>) -> Result<Self> {
        let root = root.as_ref();
        root.metadata().in_file(root)?;
        let Some(folder) = [RECORDINGS, NESTED_RECORDINGS]
            .map(|place| root.join(place))
            .into_iter()
            .find(|path| path.is_dir())
        else {
            let problem =
                format!("expected recordings in it as {RECORDINGS}/<name>/<name>.h5, each with a label.txt");
            return Err(Error::file(root, problem));
        };
        let read = |name: &String| {
            let [events, labels] = recording_paths(&folder, name);
            LabelledRecording::read(events, labels, Sensor::THREE_ET)
        };
        let Sides { train, val, split } = Sides::choose(root, &folder)?;
        Ok(Self { train: files::read_all(&train, read)?, val: files::read_all(&val, read)?, split })
    }

    /// Writes the layout that [`Self::open`] reads, lists included. The files cannot state their sensor, so
    /// events and labels are scaled to [`Sensor::THREE_ET`].
    pub fn write(&self, root: impl AsRef<Path>) -> Result<()> {
        let root = root.as_ref();
        for (recordings, list_path) in [&self.train, &self.val].into_iter().zip(split::list_paths(root)) {
            let mut list = String::new();
            for labelled in recordings {
                let name = labelled.recording().name();
                let [events, labels] = recording_paths(&root.join(RECORDINGS), name);
                let scaled = labelled.scaled_to(Sensor::THREE_ET)?;
                scaled.recording().write_hdf5(events)?;
                label_file::write(&labels, scaled.labels())?;
                list += &format!("{name}\n");
            }
            files::write(&list_path, list)?;
        }
        Ok(())
    }
}

/// The event file and the label file of a recording.
fn recording_paths(folder: &Path, name: &str) -> [PathBuf; 2] {
    [folder.join(name).join(format!("{name}.h5")), folder.join(name).join("label.txt")]
}
