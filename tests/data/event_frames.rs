//! From events to frames, targets and windows.

use approx::abs_diff_eq;
use oculograd::data::events::{FrameSettings, Representation, Sensor, Sequence, Target, View};

use crate::support::{assert_refused, lit_cells, moving_dot, recording};

fn with_bits(bits: u32) -> FrameSettings {
    FrameSettings { representation: Representation::BinaRep { bits }, ..FrameSettings::default() }
}

fn encode(events: &[(i64, u16, u16, bool)], bits: u32) -> Vec<([usize; 4], f32)> {
    encode_as(events, Representation::BinaRep { bits })
}

fn encode_as(events: &[(i64, u16, u16, bool)], representation: Representation) -> Vec<([usize; 4], f32)> {
    let settings = FrameSettings { representation, ..FrameSettings::default() };
    let sequence = Sequence::new(&recording("eye", events), &settings, None).unwrap();
    lit_cells(&sequence.window(0..sequence.steps()).unwrap())
}

fn dot_sequence(labels: u16) -> Sequence {
    Sequence::labelled(&moving_dot("dot", labels), &FrameSettings::default(), None).unwrap()
}

#[test]
fn bins_follow_the_clock_from_the_first_event() {
    let events = [
        (1_000, 0, 0, false),
        (13_499, 7, 7, false),
        (13_500, 8, 7, false),
        (50_999, 0, 0, false),
        (51_000, 639, 479, true),
        (176_000, 0, 0, false),
    ];
    let expected = [([0, 0, 0, 0], 9.0), ([0, 0, 0, 1], 4.0), ([1, 1, 59, 79], 8.0), ([3, 0, 0, 0], 2.0)];
    assert_eq!(encode(&events, 4), expected.map(|(cell, pattern)| (cell, pattern / 15.0)));
}

#[test]
fn one_event_or_one_timestamp_gives_a_frame() {
    assert_eq!(encode(&[(i64::MAX, 16, 8, true)], 1), [([0, 1, 1, 2], 1.0)]);
    let both = [([0, 0, 0, 0], 8.0 / 15.0), ([0, 1, 0, 0], 8.0 / 15.0)];
    assert_eq!(encode(&[(-9, 0, 0, true), (-9, 0, 0, false)], 4), both);
}

#[test]
fn every_bit_count_spans_zero_to_one() {
    let mut events: Vec<_> = (0..50).map(|ms| (ms * 1000, 0, 0, false)).collect();
    events.push((49_999, 8, 0, false));
    for bits in 1..=16 {
        let smallest = 1.0 / ((1 << bits) - 1) as f32;
        assert_eq!(encode(&events, bits), [([0, 0, 0, 0], 1.0), ([0, 0, 0, 1], smallest)]);
    }
}

#[test]
fn impossible_settings_are_refused() {
    let plain = FrameSettings::default();
    for (settings, cause) in [
        (with_bits(0), "not 0"),
        (with_bits(17), "not 17"),
        (FrameSettings { step_ms: 0, ..plain }, "not 0"),
        (FrameSettings { width: usize::MAX, ..plain }, "frames are"),
    ] {
        assert_refused(Sequence::labelled(&moving_dot("dot", 5), &settings, None), &[cause]);
    }
}

#[test]
fn settings_keep_the_form_that_weight_files_hold() {
    let stored =
        r#"{"representation":{"bina_rep":{"bits":4}},"step_ms":50,"width":80,"height":60,"causal":false}"#;
    assert_eq!(serde_json::from_str::<FrameSettings>(stored).unwrap(), FrameSettings::default());
}

#[test]
fn a_step_takes_the_label_at_its_start() {
    let sequence = dot_sequence(11);
    assert_eq!((sequence.steps(), sequence.time_us(2)), (3, 100_000));
    let window = sequence.window(1..3).unwrap();
    let target = |x: f32, y: f32, closed| Target { x: x / 640.0, y: y / 480.0, closed };
    assert_eq!(window.targets, [target(44.0, 284.0, false), target(84.0, 84.0, true)]);
    assert_eq!(window.shape, [2, 2, 60, 80]);
    assert_refused(sequence.window(2..4), &["2..4", "3 steps"]);
}

#[test]
fn windows_end_on_the_last_step() {
    let sequence = dot_sequence(50);
    assert_eq!(sequence.window_ranges(4, 4).unwrap(), [0..4, 4..8, 6..10]);
    assert_eq!(sequence.window_ranges(4, 3).unwrap(), [0..4, 3..7, 6..10]);
    assert_eq!(sequence.window_ranges(45, 5).unwrap(), vec![0..10; 1]);
    assert_refused(sequence.window_ranges(4, 0), &["stride"]);
}

#[test]
fn a_voxel_grid_shares_events_between_bins_and_a_frame_counts_them() {
    let events = [(0, 0, 0, true), (5_000, 0, 0, true), (30_000, 0, 0, false), (45_000, 8, 0, true)];
    let voxels = [([0, 0, 0, 0], 1.8), ([0, 1, 0, 0], 0.2 - 0.8), ([0, 1, 0, 1], 0.2)];
    assert_eq!(encode_as(&events, Representation::Voxel { bins: 2 }).len(), voxels.len());
    for ((cell, value), expected) in
        encode_as(&events, Representation::Voxel { bins: 2 }).into_iter().zip(voxels)
    {
        assert!(cell == expected.0 && abs_diff_eq!(value, expected.1, epsilon = 1e-6), "{cell:?} {value}");
    }
    let counts = [([0, 0, 0, 0], 1.0), ([0, 1, 0, 0], 2.0), ([0, 1, 0, 1], 1.0)];
    assert_eq!(encode_as(&events, Representation::Frame), counts);
}

#[test]
fn a_causal_step_takes_the_label_at_its_end() {
    let causal = FrameSettings { causal: true, ..FrameSettings::default() };
    let sequence = Sequence::labelled(&moving_dot("dot", 11), &causal, None).unwrap();
    let plain = dot_sequence(11);
    assert_eq!((sequence.steps(), sequence.time_us(0)), (2, 50_000));
    assert_eq!(sequence.targets(), plain.targets()[1..]);
    assert_eq!(sequence.window(0..2).unwrap().frames, plain.window(0..2).unwrap().frames);
}

#[test]
fn any_sensor_or_region_keeps_a_square_square() {
    let sensor = Sensor { width: 1280, height: 720 };
    let settings = FrameSettings::default();
    for (region, cells) in [(None, 10.0), (Some("400,100,200,600"), 16.0), (Some("500,200,160,160"), 60.0)] {
        let view = View::new(sensor, region.map(|text| text.parse().unwrap()), &settings).unwrap();
        let [[left, top], [right, bottom]] =
            [[500.0, 200.0], [660.0, 360.0]].map(|corner| view.to_shares(corner));
        for side in [80.0 * (right - left), 60.0 * (bottom - top)] {
            assert!(abs_diff_eq!(side, cells, epsilon = 1e-3), "{region:?}: {side}");
        }
        assert_eq!(view.to_pixels([left, top]).map(f32::round), [500.0, 200.0]);
    }
    assert_refused(
        View::new(sensor, "1200,0,81,10".parse().ok(), &settings),
        &["not a box on the 1280x720 sensor"],
    );
}

#[test]
fn a_region_hides_the_events_outside_it() {
    let eye = recording("eye", &[(0, 99, 50, true), (1, 100, 50, true)]);
    let settings = FrameSettings::default();
    let sequence = Sequence::new(&eye, &settings, "100,50,40,60".parse().ok()).unwrap();
    assert_eq!(lit_cells(&sequence.window(0..1).unwrap()), [([0, 1, 0, 20], 8.0 / 15.0)]);
    assert_refused(
        Sequence::new(&eye, &settings, "0,0,40,60".parse().ok()),
        &["eye has no event in 0,0,40,60"],
    );
}
