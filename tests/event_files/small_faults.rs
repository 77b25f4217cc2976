//! Files that are read in spite of a few faults, which are counted.

use crate::support::{assert_refused, read_bytes, read_file, scene};
use crate::writers::{Sample, evt, samples};

#[test]
fn a_few_late_events_are_put_in_order_and_counted() {
    // Enough to be handed over in several packets.
    let mut expected = scene(5000, 20_000);
    expected.dedup_by_key(|event| event.t / 1200);
    expected.iter_mut().for_each(|event| event.t -= event.t % 1200);
    let mut stored = expected.clone();
    (0..stored.len() - 3).step_by(20).for_each(|first| stored[first..first + 3].rotate_left(1));
    for Sample { name, bytes, flags } in samples(&stored) {
        let recording = read_file(name, bytes, flags).expect(name);
        assert!(recording.events() == expected, "{name}");
        assert_eq!(recording.faults().reordered, (stored.len() as u64 - 3).div_ceil(20), "{name}");
    }
    stored.chunks_exact_mut(2).for_each(|pair| pair.swap(0, 1));
    for Sample { name, bytes, flags } in samples(&stored) {
        assert_refused(read_file(name, bytes, flags), &[name, "time runs backward", "out of order", "10%"]);
    }
}

#[test]
fn a_stream_waits_for_no_late_event() {
    let events = read_bytes("t_us,x,y,p\n10,1,1,1\n9,2,1,1\n11,3,1,1\n", "--sensor 9x9").unwrap();
    assert_eq!(Vec::from_iter(events.iter().map(|event| (event.t, event.x))), [(10, 1), (10, 2), (11, 3)]);
}

#[test]
fn a_few_impossible_events_are_left_out_and_counted() {
    let good = scene(1_000_000, 600);
    let mut stored = good.clone();
    stored[100].x = 400;
    stored[200].t -= 900_000;
    stored[300].t += 900_000;
    let mut expected = good;
    [300, 200, 100].into_iter().for_each(|number| _ = expected.remove(number));
    for Sample { name, bytes, flags } in samples(&stored) {
        let recording = read_file(name, bytes, flags).expect(name);
        assert!(recording.events() == expected, "{name}");
        let note = recording.faults().to_string();
        assert!(note.starts_with("3 damaged events were left out (event 101 is at ("), "{name}: {note}");
    }
}

#[test]
fn words_that_are_no_events_are_skipped() {
    let expected = scene(9000, 3);
    let words = evt::evt3_words(&expected);
    // A time that steps back, an exposure measurement, and a type that EVT 3.0 does not have.
    let others = [0x8002, 0x8001, 0x1005, 0x2007, 0x9123];
    let mut bytes = evt::evt3(evt::EVT3_HEADER, &[&others[..], &words].concat());
    bytes.push(0x55);
    let recording = read_file("eye.raw", bytes, "").unwrap();
    assert_eq!(recording.events(), expected);
    assert_eq!(recording.faults().to_string(), "1 unknown word was skipped; the last word is cut short");
}
