//! What is particular to HDF5: where the events are, and the files that the library writes.

use std::fs;

use hdf5_pure::{CompoundTypeBuilder, FileBuilder};
use oculograd::Rng;
use oculograd::data::events::{Recording, Sensor};

use crate::support::{SENSOR, assert_refused, events, read_file, scene};
use crate::writers::hdf5::{arrays, records, three_et, three_et_record};

const FLAGS: &str = "--sensor 640x480 --time-unit us";

fn written(recording: &Recording) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    recording.write_hdf5(file.path()).unwrap();
    fs::read(file.path()).unwrap()
}

#[test]
fn a_3et_plus_file_needs_no_option() {
    let rows = [[0, 639, 479, 1], [7, 0, 0, 0]];
    let expected = Recording::new("eye", Sensor::THREE_ET, events(&rows)).unwrap();
    for flags in ["", "--stream /events"] {
        assert_eq!(read_file("eye.h5", three_et(&rows), flags).unwrap(), expected);
    }
}

#[test]
fn a_written_recording_keeps_its_sensor_and_negative_times() {
    let original = Recording::new("eye", SENSOR, scene(-5000, 10_000)).unwrap();
    assert!(read_file("eye.h5", written(&original), "").unwrap() == original);
}

#[test]
fn a_dataset_of_several_blocks_reads_whole() {
    // Rows of 32 KiB fill a block with few events.
    let row = |t| [[t, 1, 2, 1].as_slice(), &[0; 4092]].concat();
    let values: Vec<i64> = (0..600).flat_map(row).collect();
    let mut file = FileBuilder::new();
    file.create_dataset("events").with_i64_data(&values).with_shape(&[600, 4096]).with_chunks(&[7, 4096]);
    let flags = format!("{FLAGS} --columns txyp{}", "_".repeat(4092));
    let recording = read_file("eye.h5", file.finish().unwrap(), &flags).unwrap();
    assert!(recording.events().iter().map(|event| event.t).eq(0..600));
}

#[test]
fn fields_are_found_by_name_whatever_their_order_and_width() {
    let record = CompoundTypeBuilder::new().i8_field("p").u16_field("y").f32_field("other").i16_field("x");
    let bytes = |p: i8, y: u16, x: i16, t: u32| {
        [&p.to_le_bytes()[..], &y.to_le_bytes(), &[0xff; 4], &x.to_le_bytes(), &t.to_le_bytes()].concat()
    };
    let data = [bytes(-1, 479, 639, u32::MAX), bytes(1, 0, 300, 4)].concat();
    let file = records(record.u32_field("t").build().unwrap(), data);
    let expected = events(&[[(1 << 32) - 1, 639, 479, 0], [(1 << 32) + 4, 300, 0, 1]]);
    assert_eq!(read_file("eye.h5", &file, FLAGS).unwrap().events(), expected);
    assert_refused(read_file("eye.h5", &file, ""), &["--sensor"]);
}

#[test]
fn events_in_another_place_need_its_path() {
    let rows = [[5, 1, 2, 1]; 8];
    assert_refused(read_file("eye.h5", arrays("left", &rows), ""), &["[\"left\"]", "--stream"]);
    assert_eq!(read_file("eye.h5", arrays("left", &rows), "--stream left").unwrap().events(), events(&rows));
}

#[test]
fn impossible_values_are_named() {
    for (second, cause) in [
        ([9, 65_537, 0, 0], "outside"),
        ([9, 0, 0, 2], "polarity 2"),
        ([1 << 60, 0, 0, 0], "the limit is 7200 s"),
        ([-1, 0, 0, 0], "too large"),
    ] {
        assert_refused(read_file("eye.h5", three_et(&[[5, 1, 1, 1], second]), ""), &["eye.h5", cause]);
    }
}

#[test]
fn other_contents_are_named() {
    let no_y = CompoundTypeBuilder::new().u8_field("t").u8_field("x").u8_field("p").build().unwrap();
    let mut uneven = FileBuilder::new();
    for (name, length) in [("t", 3), ("x", 3), ("y", 2), ("p", 3)] {
        uneven.create_dataset(name).with_u8_data(&vec![0; length]);
    }
    let mut never_written = FileBuilder::new();
    never_written.create_dataset("events").with_unallocated_storage(three_et_record(), &[1 << 40]);
    for (bytes, cause) in [
        (b"t,x,y,p\n".into(), "not a readable HDF5 file"),
        (FileBuilder::new().finish().unwrap(), "no dataset `events`"),
        (records(no_y, vec![0; 3]), r#"the fields ["t", "x", "p"]"#),
        (uneven.finish().unwrap(), "`y` has shape [2]; expected [3]"),
        (never_written.finish().unwrap(), "claims 1099511627776 events"),
    ] {
        assert_refused(read_file("eye.h5", bytes, FLAGS), &["eye.h5", cause]);
    }
}

#[test]
fn a_changed_byte_of_a_written_file_never_gives_other_events() {
    let original = Recording::new("eye", Sensor::THREE_ET, scene(0, 300)).unwrap();
    let bytes = written(&original);
    let mut rng = Rng::new(0);
    for _ in 0..200 {
        let mut damaged = bytes.clone();
        damaged[rng.integer(0..=bytes.len() - 1)] ^= rng.integer(1..=255) as u8;
        match read_file("eye.h5", damaged, "") {
            Ok(recording) => assert!(recording == original),
            refusal => assert_refused(refusal, &["eye.h5"]),
        }
    }
}
