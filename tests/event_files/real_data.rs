//! Files from real cameras, which are not in the repository. `docs/event-files.md` says how to run these.

use std::path::Path;

use oculograd::data::events::{Event, Recording};

use crate::support::options;

/// Checks the first time, and the sums of the time since then, x, y and p. Other readers gave these figures.
#[track_caller]
fn assert_reads(file: &str, flags: &str, sensor: &str, count: usize, start_us: i64, sums: [i64; 4]) {
    let folder = std::env::var("OCULOGRAD_DATA").expect("set OCULOGRAD_DATA to the data folder");
    let recording = Recording::read(Path::new(&folder).join(file), &options(flags)).unwrap();
    assert_eq!(recording.sensor().to_string(), sensor);
    assert_eq!((recording.events().len(), recording.start_us()), (count, start_us));
    let row = |event: &Event| [event.t - start_us, event.x.into(), event.y.into(), event.polarity.into()];
    let sum = |column: usize| recording.events().iter().map(|event| row(event)[column]).sum::<i64>();
    assert_eq!([0, 1, 2, 3].map(sum), sums);
}

#[test]
#[ignore = "needs real data in OCULOGRAD_DATA"]
fn files_of_real_cameras_read_exactly() {
    let sums = [13_364_739_784, 171_811_022, 110_162_026, 367_855];
    assert_reads("event_formats/evt2_sample.raw", "", "640x480", 539_481, 1_317_888, sums);
    let sums = [7_327_758_848, 17_676_033, 10_498_046, 72_363];
    assert_reads("event_formats/davis.aedat4", "", "346x260", 117_667, 1_633_953_690_975_950, sums);
    let sums = [954_917_491, 159_113_225, 85_638_051, 115_532];
    assert_reads("event_formats/evt3_sample.raw", "", "1280x720", 219_596, 11_718_656, sums);

    // The same events, from a decoder that adds 4,096 us whenever the low bits of the time step back.
    let flags = "--sensor 1280x720 --time-unit us";
    let sums = [5_114_413_683, sums[1], sums[2], sums[3]];
    assert_reads("event_formats/evt3_sample.npy", flags, "1280x720", 219_596, 11_718_656, sums);
}

#[test]
#[ignore = "needs real data in OCULOGRAD_DATA"]
fn a_recording_of_3et_plus_needs_no_option() {
    let sums = [1_614_852_565_801, 115_189_327, 47_843_670, 202_518];
    assert_reads("3etplus/event_data/train/7_4/7_4.h5", "", "640x480", 377_288, 0, sums);
}
