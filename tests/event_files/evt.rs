//! What is particular to Prophesee's RAW files: the header, and the state that words leave for later ones.

use crate::support::{assert_refused, events, read_bytes, read_file, scene};
use crate::writers::evt::{EVT3_HEADER, evt2, evt2_words, evt3};

#[test]
fn the_34_bit_clock_of_evt2_wraps() {
    let events = scene((1 << 34) - 5000, 40);
    assert_eq!(read_bytes(evt2("% evt 2.0\n", &evt2_words(&events)), "--sensor 346x260").unwrap(), events);
}

#[test]
fn evt2_passes_over_triggers_and_events_without_a_time() {
    let words = [0x1000_0801, 0x8000_0002, 0xa000_0001, 0xe000_0014, 0xf000_0000, 0x10c0_2805];
    assert_eq!(
        read_bytes(evt2("", &words), "--format evt2 --sensor 9x9").unwrap(),
        events(&[[131, 5, 5, 1]])
    );
}

#[test]
fn evt3_words_act_on_the_state_that_earlier_ones_left() {
    let before_any_time = [0x0003, 0x2001, 0x4fff];
    let triggers_and_monitoring = [0xa101, 0xe014, 0xf123, 0x7001];
    let words = [
        &before_any_time[..],
        &[0x8001, 0x6005, 0x2802],
        &triggers_and_monitoring,
        // A repeated high word keeps the low bits, and a new one clears them.
        &[0x8001, 0x300a, 0x5081, 0x4800],
        &[0x8002, 0x0004, 0x2000],
    ];
    let expected = [[4101, 2, 3, 1], [4101, 10, 3, 0], [4101, 17, 3, 0], [4101, 29, 3, 0], [8192, 0, 4, 0]];
    assert_eq!(read_bytes(evt3(EVT3_HEADER, &words.concat()), "").unwrap(), events(&expected));
}

#[test]
fn evt3_time_may_step_back_by_a_millisecond_without_a_fault() {
    let back_to =
        |low: u16| evt3(EVT3_HEADER, &[0x8000, 0x0001, 0x6000 + 2000, 0x2001, 0x6000 + low, 0x2002]);
    assert_eq!(read_bytes(back_to(1000), "").unwrap(), events(&[[2000, 1, 1, 0], [2000, 2, 1, 0]]));
    let reordered = |low| read_file("eye.raw", back_to(low), "").unwrap().faults().reordered;
    assert_eq!([reordered(1000), reordered(999)], [0, 1]);
}

#[test]
fn the_sensor_comes_from_the_header_or_the_camera_model() {
    // The first word begins with the bytes of `% `, as a header line does.
    let read = |header: &str, flags| read_file("eye.raw", evt2(header, &[0x8000_2025, 0x0000_000a]), flags);
    for (header, flags, sensor) in [
        ("% format EVT2;width=320;height=240\r\n% end\r\n", "", "320x240"),
        ("% evt 2.0\n% geometry 304x240\n% system_ID 21\n", "", "304x240"),
        ("% evt 2.0\n% system_ID 21\n", "", "640x480"),
        ("% evt 2.0\n% system_ID 39\n", "", "1280x720"),
        ("% evt 2.0\n% system_ID 39\n", "--sensor 20x20", "20x20"),
    ] {
        let recording = read(header, flags).expect(header);
        assert_eq!(recording.sensor().to_string(), sensor);
        assert_eq!(recording.events(), events(&[[0x2025 * 64, 0, 10, 0]]));
    }
    let by_model = read_file("eye.raw", evt3("% system_ID 40\n", &[0x8000, 0x0001, 0x2002]), "").unwrap();
    assert_eq!(by_model.events(), events(&[[0, 2, 1, 0]]));
    assert_refused(read("% evt 2.0\n% integrator_name Other\n% system_ID 21\n", ""), &["--sensor"]);
}

#[test]
fn a_bad_file_is_named() {
    for (bytes, flags, cause) in [
        (evt3("", &[0x8000]), "", "--format"),
        (evt3("% format HISTO3D\n", &[]), "", "encoded as HISTO3D"),
        (evt3(EVT3_HEADER, &[]), "--format evt2", "the file states evt3"),
        (evt3(EVT3_HEADER, &[0x8000]), "", "there are no events"),
    ] {
        assert_refused(read_file("eye.raw", bytes, flags), &["eye.raw", cause]);
    }
}
