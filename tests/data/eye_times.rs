//! The times of frames, from a file or a rate.

use std::fs;

use oculograd::data::events::TimeUnit;
use oculograd::data::eyes::{FrameOptions, Frames, GreyImage, Timestamps, Timing};
use oculograd::{Result, Tensor};

use crate::support::{assert_refused, size};

const SECONDS: [f64; 3] = [1700000000.25, 1700000000.375, 1700000000.5];

fn read(text: &str, column: Option<&str>, unit: Option<TimeUnit>) -> Result<Timestamps> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("times.csv"), text).unwrap();
    Timestamps::read(folder.path().join("times.csv"), column, unit)
}

#[test]
fn times_are_read_however_they_are_saved() {
    for (text, column, unit) in [
        ("1700000000.25\n1700000000.375\n1700000000.5", None, None),
        (
            "\u{feff}Camera 2\r\n\r\nZeit\r\n1700000000,25\r\n1700000000,375\r\n\r\n1700000000,5\r\n",
            None,
            None,
        ),
        ("Timestamp [ms];Frame\n1700000000250;0\n1700000000375;1\n1700000000500;2\n", None, None),
        (
            "frame,t\n0,1700000000250000\n1,1700000000375000\n2,1700000000500000\n",
            None,
            Some(TimeUnit::Microseconds),
        ),
        ("time,eye_time\n1,1700000000.25\n2,1700000000.375\n3,1700000000.5\n", Some("Eye_Time"), None),
        ("frame,time\n-,[ms]\n0,1700000000250\n1,1700000000375\n2,1700000000500\n", None, None),
        ("# timestamp format v2\n1700000000250\n1700000000375\n1700000000500\n", None, None),
    ] {
        assert_eq!(read(text, column, unit).unwrap().seconds(), SECONDS, "{text}");
    }
}

#[test]
fn what_is_unclear_is_refused() {
    for (text, unit, cause) in [
        ("0\n33\n66\n", None, "--time-unit"),
        ("time_ms\n0\n33\n", Some(TimeUnit::Seconds), "the file states ms"),
        ("frame\n0\n1\n", None, "--time-column"),
        ("frame,time\n0,\n1,\n", None, "line 2"),
        ("time,eye_time\n1,2\n", None, "--time-column"),
        ("0 0.1\n1 0.2\n", None, "in a header"),
        ("time\n0.1\nx\n0.3\n", None, "line 3"),
    ] {
        assert_refused(read(text, None, unit), &["times.csv", cause]);
    }
}

#[test]
fn images_have_the_times_that_are_given_and_no_others() {
    let folder = tempfile::tempdir().unwrap();
    let image = GreyImage::from_fn(size(2, 2), |_, _| 0);
    (0..3).for_each(|number| image.write_png(folder.path().join(format!("{number}.png"))).unwrap());
    let seconds = |timing| -> Result<Vec<Option<f64>>> {
        let frames = Frames::open(&folder, FrameOptions { timing, ..Default::default() })?;
        frames.map(|frame| Ok(frame?.seconds)).collect()
    };
    let array = folder.path().join("times.npy");
    Tensor::from_slice(&SECONDS, &[3]).unwrap().write_npy(&array).unwrap();

    assert_eq!(seconds(Timing::Container).unwrap(), [None; 3]);
    assert_eq!(seconds(Timing::Rate(8.0)).unwrap(), [0.0, 0.125, 0.25].map(Some));
    assert_eq!(
        seconds(Timing::Given(Timestamps::read(array, None, None).unwrap())).unwrap(),
        SECONDS.map(Some)
    );
    assert_refused(
        seconds(Timing::Given(read("0\n1\n", None, None).unwrap())),
        &["2 timestamps", "3 frames"],
    );
    assert_refused(seconds(Timing::Rate(0.0)), &["not above 0"]);
}
