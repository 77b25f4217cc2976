//! Folders in the layout of 3ET+, and how they are split.

use std::fs;

use oculograd::data::events::{EventDataset, LabelledRecording, Split};
use tempfile::TempDir;

use crate::support::{assert_refused, moving_dot};

fn folder_of(train: &[&str], val: &[&str]) -> TempDir {
    let side = |names: &[&str]| names.iter().map(|name| moving_dot(name, 20)).collect();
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
    let set = EventDataset::open(root).unwrap();
    assert_eq!((names(&set.train), names(&set.val), set.split), (train.into(), val.into(), split));
}

#[test]
fn lists_overrule_the_published_split() {
    let root = folder_of(&["7_4", "b"], &["5_1"]);
    assert_split(&root, "7_4 b", "5_1", Split::Lists);
    assert_eq!(EventDataset::open(&root).unwrap().val, [moving_dot("5_1", 20)]);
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
    assert_refused(EventDataset::open(without_lists(&["a"])), &["need 2 recording folders"]);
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
        assert_refused(EventDataset::open(&root), &["val_files.txt", cause]);
    }
    fs::remove_file(list).unwrap();
    assert_refused(EventDataset::open(&root), &["val_files.txt"]);
}

#[test]
fn labels_must_fit_their_recording() {
    let root = folder_of(&["a"], &["b"]);
    let open_with = |rows: usize| {
        fs::write(root.path().join("event_data/train/b/label.txt"), "(1, 2, 0)\n".repeat(rows)).unwrap();
        EventDataset::open(&root)
    };
    assert_eq!(open_with(17).unwrap().val[0].labels().len(), 17);
    assert_refused(open_with(16), &["label.txt", "16 labels", "b.h5", "needs 20"]);
    assert_refused(open_with(24), &["label.txt", "24 labels", "b.h5"]);
}

#[test]
fn another_folder_is_told_the_layout() {
    assert_refused(EventDataset::open(tempfile::tempdir().unwrap()), &["event_data/train/<name>/<name>.h5"]);
}
