//! A folder of labelled recordings in the layout of 3ET+.

use std::path::{Path, PathBuf};

use super::split::{self, Split, SplitNames};
use super::{EventFormat, ReadOptions, label_file};
use crate::data::events::{LabelledRecording, Recording, Sensor};
use crate::data::files::{self, InFile};
use crate::{Error, Result};

const EVENT_DATA: &str = "event_data";
/// The recordings for validation are here too.
const TRAIN: &str = "train";
const TEST: &str = "test";
const LABELS: &str = "label.txt";
const PLACEHOLDER_LABELS: &str = "label_zeros.txt";

/// A recording of the 3ET+ challenge's test set, whose labels are withheld.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TestRecording {
    /// The events.
    pub recording: Recording,
    /// How many positions at 100 Hz the challenge scores.
    pub rows: usize,
}

/// Labelled recordings for training and for validation.
///
/// ```
/// # use oculograd::{Rng, data::{events::{EventDataset, ReadOptions}, synthetic}};
/// # let temporary = tempfile::tempdir().unwrap();
/// # let folder = temporary.path();
/// synthetic::event_dataset(2, 1, 200, &mut Rng::new(0))?.write(folder)?;
/// let data = EventDataset::open(folder, &ReadOptions::default())?;
/// assert!(data.val[0].labels().len() > 10 && !data.val[0].recording().events().is_empty());
/// # Ok::<(), oculograd::Error>(())
/// ```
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
    /// The events may also be in any other [`EventFormat`], under its usual extension.
    pub fn open(root: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        let root = root.as_ref();
        let folder = recordings_folder(root, TRAIN, LABELS)?;
        let read = |name: &String| read_recording(&folder, name, LABELS, options);
        let SplitNames { train, val, split } = SplitNames::choose(root, &folder)?;
        Ok(Self { train: files::read_all(&train, read)?, val: files::read_all(&val, read)?, split })
    }

    /// Reads `event_data/test/<name>/<name>.h5` under `root`, and counts the rows of its `label_zeros.txt`.
    pub fn read_test(root: impl AsRef<Path>, name: &str) -> Result<TestRecording> {
        let folder = recordings_folder(root.as_ref(), TEST, PLACEHOLDER_LABELS)?;
        let placeholder = read_recording(&folder, name, PLACEHOLDER_LABELS, &ReadOptions::default())?;
        Ok(TestRecording { rows: placeholder.labels().len(), recording: placeholder.into_recording() })
    }

    /// The same recordings, with the one called `name` for validation and all others for training.
    pub fn leave_out(self, name: &str) -> Result<Self> {
        let (val, train): (Vec<_>, Vec<_>) =
            self.train.into_iter().chain(self.val).partition(|labelled| labelled.recording().name() == name);
        if val.is_empty() {
            let names: Vec<&str> = train.iter().map(|labelled| labelled.recording().name()).collect();
            return Err(Error::invalid("leave out", format!("`{name}` is not one of {}", names.join(", "))));
        }
        Ok(Self { train, val, split: Split::OneLeftOut })
    }

    /// Writes the layout that [`Self::open`] reads, lists included. Events and labels are scaled to
    /// [`Sensor::THREE_ET`].
    pub fn write(&self, root: impl AsRef<Path>) -> Result<()> {
        let root = root.as_ref();
        for (recordings, list_path) in [&self.train, &self.val].into_iter().zip(split::list_paths(root)) {
            let mut list = String::new();
            for labelled in recordings {
                let name = labelled.recording().name();
                let folder = root.join(EVENT_DATA).join(TRAIN).join(name);
                let scaled = labelled.scaled_to(Sensor::THREE_ET)?;
                scaled.recording().write_hdf5(folder.join(format!("{name}.h5")))?;
                label_file::write(&folder.join(LABELS), &scaled)?;
                list += &format!("{name}\n");
            }
            files::write(&list_path, list)?;
        }
        Ok(())
    }
}

fn recordings_folder(root: &Path, part: &str, labels: &str) -> Result<PathBuf> {
    root.metadata().in_file(root)?;
    let outer = root.join(EVENT_DATA);
    // The 2024 archive of 3ET+ unpacks one level deeper.
    let candidates = [outer.join(part), outer.join(EVENT_DATA).join(part)];
    candidates.into_iter().find(|path| path.is_dir()).ok_or_else(|| {
        let layout = format!("{EVENT_DATA}/{part}/<name>/<name>.h5");
        Error::file(root, format!("expected recordings in it as {layout}, each with a {labels}"))
    })
}

fn read_recording(
    parent: &Path,
    name: &str,
    labels: &str,
    options: &ReadOptions,
) -> Result<LabelledRecording> {
    let folder = parent.join(name);
    LabelledRecording::read(event_file(&folder, name, options.format)?, folder.join(labels), options)
}

/// The one file in `folder` that is called `name` and has the extension of `format`, or of any if there is none.
fn event_file(folder: &Path, name: &str, format: Option<EventFormat>) -> Result<PathBuf> {
    let formats = format.as_ref().map_or(&EventFormat::ALL[..], std::slice::from_ref);
    let mut extensions: Vec<&str> = formats.iter().flat_map(|format| format.extensions()).copied().collect();
    extensions.dedup();
    let mut found = files::entries(folder)?;
    found.retain(|path| files::stem(path) == name && extensions.contains(&files::extension(path).as_str()));
    match &found[..] {
        [path] => Ok(path.clone()),
        [] => Err(format!("it has no event file {name}.{}", extensions.join(", ."))),
        [first, second, ..] => Err(format!(
            "it has both {} and {}; keep one, or choose with --format",
            files::name(first),
            files::name(second)
        )),
    }
    .in_file(folder)
}
