//! Files of every format that are cut short, changed at random, or hold impossible events.

use oculograd::Rng;
use oculograd::data::events::{Event, EventReader, Recording, Sensor};

use crate::mutation::mutated;
use crate::support::{SENSOR, assert_refused, options, read_bytes, read_file, scene};
use crate::writers::{Sample, samples};

#[test]
fn an_event_off_the_sensor_is_named() {
    for (x, y) in [(346, 0), (0, 260)] {
        let mut events = scene(0, 30);
        events.push(Event { t: 100_000, x, y, polarity: true });
        let cause = format!("event 31 is at ({x}, {y}), outside the 346x260 sensor");
        for Sample { name, bytes, flags } in samples(&events) {
            // AEDAT 2.0 counts from the other corner, so no address is beyond this one.
            let cause = if name.ends_with(".aedat") { "outside the 346x260 sensor" } else { &cause };
            let flags = &format!("{flags} --sensor 346x260");
            assert_refused(read_file(name, bytes, flags), &[name, cause, "1 of 31 events are damaged"]);
        }
    }
}

#[test]
fn time_that_runs_backward_is_named() {
    let events = [scene(500_000, 30), scene(100_000, 30)].concat();
    for Sample { name, bytes, flags } in samples(&events) {
        assert_refused(read_file(name, bytes, flags), &[name, "time runs backward"]);
    }
}

#[test]
fn a_cut_file_is_refused_unless_its_format_has_no_length() {
    let events = scene(0, 30);
    for Sample { name, bytes, flags } in samples(&events) {
        let has_no_length = [".raw", "dat", ".csv", ".txt"].iter().any(|extension| name.ends_with(extension));
        // The last four bytes of AEDAT4 are its index, which is not read.
        for length in (0..bytes.len() - 4).step_by(11) {
            match read_file(name, &bytes[..length], flags) {
                // A line may have lost the last digits of its time.
                Ok(cut) if has_no_length => {
                    let whole = &events[..cut.events().len() - 1];
                    assert!(whole.iter().all(|event| cut.events().contains(event)), "{name} cut at {length}");
                }
                result => assert_refused(result, &[name]),
            }
        }
    }
}

#[test]
fn a_mutated_file_gives_valid_events_or_an_error_with_its_name() {
    let mut rng = Rng::new(0);
    for sample in samples(&scene(5000, 12)) {
        let Sample { name, flags, .. } = sample;
        for _ in 0..300 {
            match read_file(name, mutated(&sample.bytes, &mut rng), flags) {
                Ok(read) => assert_eq!(
                    Recording::new(read.name(), read.sensor(), read.events().into()).unwrap(),
                    read
                ),
                refusal => assert_refused(refusal, &[name]),
            }
        }
    }
}

#[test]
fn the_events_before_a_fault_come_out_and_then_every_call_fails() {
    let text = "t_us,x,y,p\n1,2,3,1\n2,2,3,1\n3,2,3,7\n4,2,3,1\n".as_bytes();
    let mut reader = EventReader::from_stream("input", text, &options("--sensor 346x260")).unwrap();
    assert_eq!((reader.sensor(), reader.next_packet().unwrap().unwrap().len()), (SENSOR, 2));
    assert_refused(reader.next_packet(), &["input, line 4", "polarity 7"]);
    assert_refused(reader.next_packet(), &["input", "earlier error"]);
}

#[test]
fn what_is_no_event_file_is_named() {
    for (bytes, cause) in [
        (&b""[..], "it is empty"),
        (b"PK\x03\x04", "ZIP archive"),
        (b"\x1f\x8b\x08", "gzipped"),
        (b"#!AER-DAT3.1\r\n", "AEDAT 3"),
        (b"#ROSBAG V2.0\n", "ROS bag"),
        (b"MATLAB 7.3 MAT-file", "MATLAB"),
        (b"% format EVT4;height=9;width=9\n", "EVT4"),
        (b"\xff\xfet\0,\0", "not UTF-8"),
    ] {
        assert_refused(read_bytes(bytes, ""), &["input", cause]);
    }
}

#[test]
fn events_from_memory_are_checked_too() {
    let at = |t| Event { t, x: 0, y: 0, polarity: true };
    assert_refused(Recording::new("eye", Sensor::THREE_ET, vec![]), &["no events"]);
    assert_refused(Recording::new("eye", Sensor::THREE_ET, vec![at(i64::MIN), at(i64::MAX)]), &["limit"]);
}
