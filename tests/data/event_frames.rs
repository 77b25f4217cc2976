//! Bina-rep, windows and their augmentation.

use oculograd::Rng;
use oculograd::data::events::{Augmentation, FrameSettings, Representation, Sequence, Target, Window};

use crate::support::{assert_refused, moving_dot, recording};

fn with_bits(bits: u32) -> FrameSettings {
    FrameSettings { representation: Representation::BinaRep { bits }, ..FrameSettings::default() }
}

/// `([step, channel, row, column], value)` of each cell that is not zero.
fn lit_cells(window: &Window) -> Vec<([usize; 4], f32)> {
    let lit = window.frames.iter().enumerate().filter(|&(_, &value)| value != 0.0);
    lit.map(|(index, &value)| ([index / 9600, index / 4800 % 2, index / 80 % 60, index % 80], value))
        .collect()
}

fn encode(events: &[(i64, u16, u16, bool)], bits: u32) -> Vec<([usize; 4], f32)> {
    let sequence = Sequence::new(&recording("eye", events), &with_bits(bits)).unwrap();
    lit_cells(&sequence.window(0..sequence.steps()).unwrap())
}

fn dot_sequence(labels: u16) -> Sequence {
    Sequence::labelled(&moving_dot("dot", labels), &FrameSettings::default()).unwrap()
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
        (FrameSettings { step_ms: 25, ..plain }, "do not start at labels"),
        (FrameSettings { width: usize::MAX, ..plain }, "frames are"),
    ] {
        assert_refused(Sequence::labelled(&moving_dot("dot", 5), &settings), &[cause]);
    }
}

#[test]
fn settings_keep_the_form_that_weight_files_hold() {
    let stored = r#"{"representation":{"bina_rep":{"bits":4}},"step_ms":50,"width":80,"height":60}"#;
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
fn targets_move_with_the_frames() {
    // With a step for each label, a frame is one lit cell and its target is that cell's centre.
    let settings = FrameSettings { step_ms: 10, ..FrameSettings::default() };
    let original = Sequence::labelled(&moving_dot("dot", 90), &settings).unwrap().window(72..84).unwrap();
    let none = Augmentation::NONE;
    for (augmentation, expected_changes) in [
        (none, 0..=0),
        (Augmentation { shift: true, ..none }, 60..=90),
        (Augmentation { flip: true, ..none }, 60..=90),
        (Augmentation { time_shift: true, ..none }, 35..=65),
        (Augmentation { cutout: false, ..Augmentation::PAPER }, 90..=100),
    ] {
        let mut changes = 0;
        for seed in 0..100 {
            let mut window = original.clone();
            augmentation.apply(&mut window, &mut Rng::new(seed));
            let lit: Vec<_> =
                lit_cells(&window).into_iter().map(|([.., row, column], _)| [column, row]).collect();
            let cell_of = |target: &Target| [(target.x * 80.0) as usize, (target.y * 60.0) as usize];
            assert_eq!(
                lit,
                window.targets.iter().map(cell_of).collect::<Vec<_>>(),
                "{augmentation:?} {seed}"
            );
            changes += usize::from(window != original);
        }
        assert!(expected_changes.contains(&changes), "{augmentation:?} changed {changes} of 100");
    }
}

#[test]
fn cutout_clears_the_same_box_in_every_plane() {
    let mut boxes = 0;
    for seed in 0..60 {
        let mut window = dot_sequence(15).window(0..3).unwrap();
        window.frames.fill(1.0);
        Augmentation { cutout: true, ..Augmentation::NONE }.apply(&mut window, &mut Rng::new(seed));
        let plane = &window.frames[..4800];
        assert!(window.frames.chunks(4800).all(|other| other == plane));

        let cleared: Vec<usize> = (0..4800).filter(|&index| plane[index] == 0.0).collect();
        if let [first, .., last] = cleared[..] {
            let (rows, columns) = (last / 80 - first / 80 + 1, last % 80 - first % 80 + 1);
            assert!(
                (6..=11).contains(&rows) && (8..=15).contains(&columns) && first / 80 >= 4 && first % 80 >= 5
            );
            assert_eq!(cleared.len(), rows * columns);
            boxes += 1;
        }
    }
    assert!((20..=40).contains(&boxes), "{boxes}");
}
