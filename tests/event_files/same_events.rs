//! One recording reads the same from every format, whole or as it arrives.

use std::io::{self, Cursor, Read};

use oculograd::data::events::EventReader;

use crate::support::{Pieces, SENSOR, assert_refused, options, read_bytes, read_file, read_stream, scene};
use crate::writers::{Sample, samples};

#[test]
fn every_format_gives_the_same_recording() {
    // Enough to outgrow one read, and late enough for the 24-bit clock of EVT 3.0 to wrap.
    let events = scene((1 << 24) - 500_000, 5000);
    for Sample { name, bytes, flags } in samples(&events) {
        // Without an extension, only the contents can tell the format.
        let recording = read_file("eye", bytes, flags).expect(name);
        assert!(recording.events() == events && recording.sensor() == SENSOR, "{name}");
    }
}

#[test]
fn a_stream_may_arrive_in_pieces_of_any_size() {
    let events = scene(1234, 200);
    for Sample { name, bytes, flags } in samples(&events).into_iter().filter(Sample::can_stream) {
        for size in [1, 3, 7, 61, 1021] {
            let pieces = Pieces { bytes: Cursor::new(bytes.clone()), size };
            assert!(read_stream(pieces, flags).expect(name) == events, "{name} in pieces of {size}");
        }
    }
}

#[test]
fn a_layout_that_needs_a_file_says_so() {
    for sample in samples(&scene(0, 10)).into_iter().filter(|sample| !sample.can_stream()) {
        assert_refused(read_bytes(sample.bytes, sample.flags), &["input", "file"]);
    }
}

/// Stands for a camera that has nothing more to send yet.
struct Silence;

impl Read for Silence {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        panic!("the reader waited for input while it had events to give")
    }
}

#[test]
fn events_that_have_arrived_come_out_without_waiting() {
    let events = scene(0, 60);
    for Sample { name, bytes, flags } in samples(&events).into_iter().filter(Sample::can_stream) {
        let mut reader =
            EventReader::from_stream(name, Cursor::new(bytes).chain(Silence), &options(flags)).unwrap();
        let mut given = Vec::new();
        while given.len() < events.len() {
            given.extend_from_slice(reader.next_packet().unwrap().unwrap());
        }
        assert_eq!(given, events, "{name}");
    }
}

#[test]
fn missing_options_are_asked_for_at_once_by_their_flags() {
    // The records of 3ET+ have a usual sensor.
    for Sample { name, bytes, flags } in
        samples(&scene(0, 10)).into_iter().filter(|it| it.name != "records.h5")
    {
        let words: Vec<&str> = flags.split_whitespace().collect();
        let needed = Vec::from_iter(words.chunks(2).filter(|pair| pair[0] != "--format"));
        for pair in &needed {
            assert_refused(read_file(name, &bytes, &flags.replace(&pair.join(" "), "")), &[name, pair[0]]);
        }
        match Vec::from_iter(needed.iter().map(|pair| pair[0])) {
            none if none.is_empty() => drop(read_file(name, &bytes, "").expect(name)),
            all => assert_refused(read_file(name, &bytes, ""), &all),
        }
    }
}

#[test]
fn an_option_that_the_file_contradicts_is_refused() {
    for Sample { name, bytes, .. } in samples(&scene(0, 10)).into_iter().filter(|it| it.flags.is_empty()) {
        assert_refused(
            read_file(name, &bytes, "--sensor 640x480"),
            &["is 640x480, but the file states 346x260"],
        );
        assert_refused(
            read_file(name, &bytes, "--time-unit ms"),
            &["--time-unit is ms, but the file states"],
        );
    }
}
