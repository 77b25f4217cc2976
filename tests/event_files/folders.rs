//! Folders in the layout of 3ET+, and how they are split.

use std::fs;
use std::path::Path;

use oculograd::Result;
use oculograd::data::events::{
    EventDataset, Label, LabelledRecording, ReadOptions, Recording, Sensor, Split,
};
use tempfile::TempDir;

use crate::support::{assert_refused, events, options};

/// A recording with 20 labels.
fn labelled(name: &str) -> LabelledRecording {
    let recording = Recording::new(name, Sensor::THREE_ET, events(&[[0, 4, 8, 1], [190_000, 639, 479, 0]]));
    let label = |index: u8| Label { x: f32::from(index) + 0.5, y: 218.0, closed: index == 10 };
    LabelledRecording::new(recording.unwrap(), (0..20).map(label).collect()).unwrap()
}

fn open(root: impl AsRef<Path>) -> Result<EventDataset> {
    EventDataset::open(root, &ReadOptions::default())
}

fn folder_of(train: &[&str], val: &[&str]) -> TempDir {
    let side = |names: &[&str]| names.iter().map(|name| labelled(name)).collect();
    let root = tempfile::tempdir().unwrap();
    EventDataset { train: side(train), val: side(val), split: Split::Lists }.write(&root).unwrap();
    root
}

fn without_lists(names: &[&str]) -> TempDir {
    let root = folder_of(names, &[]);
    fs::remove_dir_all(root.path().join("dataset")).unwrap();
    root
}

#[track_caller]
fn assert_split(root: &TempDir, train: &str, val: &str, split: Split) {
    let names = |side: &[LabelledRecording]| {
        side.iter().map(|labelled| labelled.recording().name()).collect::<Vec<_>>().join(" ")
    };
    let set = open(root).unwrap();
    assert_eq!((names(&set.train), names(&set.val), set.split), (train.into(), val.into(), split));
}

#[test]
fn lists_overrule_the_published_split() {
    let root = folder_of(&["7_4", "b"], &["5_1"]);
    assert_split(&root, "7_4 b", "5_1", Split::Lists);
    assert_eq!(open(&root).unwrap().val, [labelled("5_1")]);
}

#[test]
fn lists_may_be_untidy() {
    let root = folder_of(&["a", "left eye"], &["c"]);
    fs::write(root.path().join("dataset/train_files.txt"), "\u{feff}# mine\r\n\"a\",\r\n\r\n left eye ")
        .unwrap();
    assert_split(&root, "a left eye", "c", Split::Lists);
}

#[test]
fn the_nested_layout_opens() {
    let root = folder_of(&["a"], &["b"]);
    let outer = root.path().join("event_data");
    fs::create_dir(outer.join("event_data")).unwrap();
    fs::rename(outer.join("train"), outer.join("event_data/train")).unwrap();
    assert_split(&root, "a", "b", Split::Lists);
}

#[test]
fn without_lists_the_names_decide() {
    assert_split(&without_lists(&["12_2", "1_6", "5_1"]), "5_1 12_2", "1_6", Split::Published);
    assert_split(&without_lists(&["12_2", "1_6", "mine"]), "1_6 12_2", "mine", Split::ByRecording);
    assert_split(&without_lists(&["12_2", "5_1"]), "5_1", "12_2", Split::ByRecording);
    assert_refused(open(without_lists(&["a"])), &["need 2 recording folders"]);
}

#[test]
fn a_bad_list_is_named() {
    let root = folder_of(&["a"], &["b"]);
    let list = root.path().join("dataset/val_files.txt");
    for (text, cause) in [
        ("b\na\n", "line 2: `a` is in train_files.txt too"),
        ("b\n\nb\n", "line 3: `b` is listed twice"),
        ("z\n", "line 1: `z` is not a recording"),
        ("\n", "names no recording"),
    ] {
        fs::write(&list, text).unwrap();
        assert_refused(open(&root), &["val_files.txt", cause]);
    }
    fs::remove_file(list).unwrap();
    assert_refused(open(&root), &["val_files.txt"]);
}

#[test]
fn labels_must_fit_their_recording() {
    let root = folder_of(&["a"], &["b"]);
    let open_with = |rows: usize| {
        fs::write(root.path().join("event_data/train/b/label.txt"), "(1, 2, 0)\n".repeat(rows)).unwrap();
        open(&root)
    };
    assert_eq!(open_with(17).unwrap().val[0].labels().len(), 17);
    assert_refused(open_with(16), &["label.txt", "16 labels", "b.h5", "needs 20"]);
    assert_refused(open_with(24), &["label.txt", "24 labels", "b.h5"]);
}

#[test]
fn another_folder_is_told_the_layout() {
    assert_refused(open(tempfile::tempdir().unwrap()), &["event_data/train/<name>/<name>.h5"]);
}

#[test]
fn a_recording_may_be_in_any_one_format() {
    let root = folder_of(&["a"], &["b"]);
    let folder = root.path().join("event_data/train/b");
    fs::write(folder.join("b.CSV"), "t_ms,x,y,p\n0,4,8,1\n190,639,479,0\n").unwrap();
    assert_refused(open(&root), &["b.CSV and b.h5", "--format"]);
    assert_eq!(EventDataset::open(&root, &options("--format hdf5")).unwrap().val, [labelled("b")]);
    fs::remove_file(folder.join("b.h5")).unwrap();
    assert_eq!(EventDataset::open(&root, &options("--sensor 640x480")).unwrap().val, [labelled("b")]);
    fs::remove_file(folder.join("b.CSV")).unwrap();
    assert_refused(open(&root), &["no event file b.h5"]);
}

#[test]
fn a_test_recording_has_as_many_rows_as_its_blank_labels() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("event_data/test/1_1");
    let recording = labelled("1_1").recording().clone();
    recording.write_hdf5(folder.join("1_1.h5")).unwrap();
    fs::write(folder.join("label_zeros.txt"), "(0, 0, 0)\n".repeat(19)).unwrap();
    let test = EventDataset::read_test(&root, "1_1").unwrap();
    assert_eq!((test.recording, test.rows), (recording, 19));
}
