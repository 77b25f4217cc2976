//! Which recordings of a folder are for training, and which for validation.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::data::{files, text};
use crate::{Error, Result};

const PUBLISHED_TRAIN: [&str; 31] = [
    "1_2", "1_3", "1_4", "1_5", "2_1", "2_3", "2_5", "3_2", "4_1", "4_3", "4_5", "5_1", "6_3", "6_5", "7_1",
    "7_2", "7_3", "8_1", "8_4", "8_5", "9_2", "9_3", "9_4", "9_5", "10_1", "11_1", "11_4", "12_1", "12_2",
    "12_5", "13_1",
];
const PUBLISHED_VAL: [&str; 9] = ["1_6", "2_4", "4_4", "6_2", "7_4", "9_1", "10_3", "11_2", "12_3"];

/// How a data set came to be divided. It prints as a phrase for the user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    /// By `dataset/train_files.txt` and `dataset/val_files.txt`.
    Lists,
    /// As the makers of 3ET+ divided it: there were no lists, and all names were theirs.
    Published,
    /// The last fifth of the recordings, rounded up, is for validation.
    ByRecording,
    /// One recording, chosen by name, is for validation.
    OneLeftOut,
    /// Each recording is of another synthetic subject.
    Synthetic,
}

impl fmt::Display for Split {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Lists => "split by dataset/train_files.txt and dataset/val_files.txt",
            Self::Published => "no lists in dataset/, so split as 3ET+ was published",
            Self::ByRecording => {
                "no lists in dataset/, so split by recording: the last fifth is for validation"
            }
            Self::OneLeftOut => "one is left out of training",
            Self::Synthetic => "split by synthetic subject",
        })
    }
}

/// The names of the training and of the validation recordings.
pub(super) struct SplitNames {
    pub(super) train: Vec<String>,
    pub(super) val: Vec<String>,
    pub(super) split: Split,
}

impl SplitNames {
    /// Divides the recordings in `folder`, of the data set at `root`.
    pub(super) fn choose(root: &Path, folder: &Path) -> Result<Self> {
        let entries = files::entries(folder)?;
        let names: Vec<String> =
            entries.iter().filter(|path| path.is_dir()).map(|path| files::name(path)).collect();
        let [train_list, val_list] = list_paths(root);
        if train_list.exists() || val_list.exists() {
            let train = read_list(&train_list, folder, &names, &[])?;
            let val = read_list(&val_list, folder, &names, &train)?;
            return Ok(Self { train, val, split: Split::Lists });
        }
        if names.len() < 2 {
            let problem =
                format!("training and validation need 2 recording folders, and there are {}", names.len());
            return Err(Error::file(folder, problem));
        }
        Ok(Self::published(&names).unwrap_or_else(|| Self::by_recording(names)))
    }

    fn published(names: &[String]) -> Option<Self> {
        let present_among = |published: &[&str]| -> Vec<String> {
            names.iter().filter(|name| published.contains(&name.as_str())).cloned().collect()
        };
        let train = present_among(&PUBLISHED_TRAIN);
        let val = present_among(&PUBLISHED_VAL);
        let fits = train.len() + val.len() == names.len() && !train.is_empty() && !val.is_empty();
        fits.then_some(Self { train, val, split: Split::Published })
    }

    fn by_recording(mut names: Vec<String>) -> Self {
        let val = names.split_off(names.len() - names.len().div_ceil(5));
        Self { train: names, val, split: Split::ByRecording }
    }
}

/// Where the training list and the validation list are.
pub(super) fn list_paths(root: &Path) -> [PathBuf; 2] {
    ["train_files.txt", "val_files.txt"].map(|name| root.join("dataset").join(name))
}

/// The names in a list. Each must be `present` in `folder`, and not `in_training`.
fn read_list(path: &Path, folder: &Path, present: &[String], in_training: &[String]) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for (line, cells) in text::rows(&text::read(path)?) {
        let name = cells.join(" ");
        let refuse = |problem: &str| Err(Error::line(path, line, format!("`{name}` {problem}")));
        if !present.contains(&name) {
            return refuse(&format!("is not a recording in {}; expected one name a line", folder.display()));
        }
        if in_training.contains(&name) {
            return refuse("is in train_files.txt too; a recording cannot be on both sides");
        }
        if names.contains(&name) {
            return refuse("is listed twice");
        }
        names.push(name);
    }
    if names.is_empty() {
        return Err(Error::file(path, "the list names no recording"));
    }
    Ok(names)
}
