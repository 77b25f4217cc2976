//! HDF5 recordings, whole and damaged.

use std::fs;

use hdf5_pure::{CompoundTypeBuilder, Datatype, FileBuilder};
use oculograd::data::events::{Event, Recording, Sensor};
use oculograd::{Result, Rng};

use crate::support::{assert_refused, moving_dot, recording};

fn read(bytes: &[u8]) -> Result<Recording> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("eye.h5");
    fs::write(&path, bytes).unwrap();
    Recording::read_hdf5(path, Sensor::THREE_ET)
}

fn file_of(record: Datatype, bytes: Vec<u8>) -> Vec<u8> {
    let count = bytes.len() as u64 / u64::from(record.type_size());
    let mut file = FileBuilder::new();
    file.create_dataset("events").with_compound_data(record, bytes, count);
    file.finish().unwrap()
}

/// A file of `[t, x, y, p]` records, with each field a `u64` as in 3ET+.
fn three_et_file(events: &[[u64; 4]]) -> Vec<u8> {
    let record =
        ["t", "x", "y", "p"].into_iter().fold(CompoundTypeBuilder::new(), CompoundTypeBuilder::u64_field);
    file_of(
        record.build().unwrap(),
        events.as_flattened().iter().flat_map(|value| value.to_le_bytes()).collect(),
    )
}

fn written(recording: &Recording) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    recording.write_hdf5(file.path()).unwrap();
    fs::read(file.path()).unwrap()
}

#[test]
fn a_recording_of_several_blocks_reads_back_as_written() {
    let events: Vec<_> =
        (0..600_000).map(|t| (t - 5, (t % 640) as u16, (t % 479) as u16, t % 3 == 0)).collect();
    let original = recording("eye", &events);
    assert!(read(&written(&original)).unwrap() == original);
}

#[test]
fn fields_are_found_by_name_whatever_their_order_and_width() {
    let record = CompoundTypeBuilder::new().i8_field("p").u16_field("y").f32_field("other").i16_field("x");
    let bytes = |p: i8, y: u16, x: i16, t: u32| {
        [&p.to_le_bytes()[..], &y.to_le_bytes(), &[0xff; 4], &x.to_le_bytes(), &t.to_le_bytes()].concat()
    };
    let records = [bytes(-1, 479, 639, 7), bytes(1, 0, 300, 3_000_000_000)].concat();
    assert_eq!(
        read(&file_of(record.u32_field("t").build().unwrap(), records)).unwrap(),
        recording("eye", &[(7, 639, 479, false), (3_000_000_000, 300, 0, true)])
    );
}

#[test]
fn impossible_events_are_named() {
    for (second, cause) in [
        ([9, 640, 0, 0], "event 2 is at (640, 0), outside the 640x480 sensor"),
        ([9, 0, 480, 0], "outside"),
        ([9, 65_537, 0, 0], "outside"),
        ([4, 0, 0, 0], "time runs backward at event 2, from 5 to 4"),
        ([9, 0, 0, 2], "polarity 2"),
        ([1 << 60, 0, 0, 0], "the limit is 7200 s"),
        ([u64::MAX, 0, 0, 0], "too large"),
    ] {
        assert_refused(read(&three_et_file(&[[5, 1, 1, 1], second])), &["eye.h5", cause]);
    }
}

#[test]
fn events_from_memory_are_checked_too() {
    let at = |t| Event { t, x: 0, y: 0, polarity: true };
    assert_refused(Recording::new("eye", Sensor::THREE_ET, vec![]), &["no events"]);
    assert_refused(Recording::new("eye", Sensor::THREE_ET, vec![at(i64::MIN), at(i64::MAX)]), &["limit"]);
}

#[test]
fn other_contents_are_named() {
    assert_refused(read(b"t,x,y,p\n"), &["eye.h5", "HDF5"]);
    assert_refused(read(&FileBuilder::new().finish().unwrap()), &["eye.h5", "`events`"]);
    let no_y = CompoundTypeBuilder::new().u8_field("t").u8_field("x").u8_field("p").build().unwrap();
    assert_refused(read(&file_of(no_y, vec![0; 3])), &["eye.h5", "no field `y`"]);
    let seconds = CompoundTypeBuilder::new().f64_field("t").build().unwrap();
    assert_refused(read(&file_of(seconds, vec![0; 8])), &["eye.h5", "`t` is not an integer"]);
}

#[test]
fn a_size_that_the_file_cannot_hold_is_refused() {
    for (count, cause) in [(1 << 40, "the limit is 100000000"), (50_000_000, "bytes can hold")] {
        let record = CompoundTypeBuilder::new().u64_field("t").u64_field("x").u64_field("y").u64_field("p");
        let mut file = FileBuilder::new();
        file.create_dataset("events").with_unallocated_storage(record.build().unwrap(), &[count]);
        assert_refused(read(&file.finish().unwrap()), &["eye.h5", cause]);
    }
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    let bytes = written(moving_dot("eye", 300).recording());
    for length in (0..bytes.len()).step_by(37) {
        assert_refused(read(&bytes[..length]), &["eye.h5"]);
    }
}

#[test]
fn a_changed_byte_never_gives_other_events() {
    let original = moving_dot("eye", 300).recording().clone();
    let (bytes, mut rng) = (written(&original), Rng::new(0));
    for _ in 0..300 {
        let mut damaged = bytes.clone();
        damaged[rng.integer(0..=bytes.len() - 1)] ^= rng.integer(1..=255) as u8;
        match read(&damaged) {
            Ok(recording) => assert!(recording == original),
            refusal => assert_refused(refusal, &["eye.h5"]),
        }
    }
}
