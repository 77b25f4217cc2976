//! Augmented windows: that their targets still fit their frames.

use oculograd::Rng;
use oculograd::data::events::{Augment, FrameSettings, Label, LabelledRecording, Sequence, Target, Window};

use crate::support::{lit_cells, moving_dot, recording};

/// A dot that crosses the sensor in 3 s, and fires an event that is brighter every millisecond.
fn gliding_dot(causal: bool) -> Sequence {
    let place = |ms: u16| (100 + ms / 8, 300 - ms / 20);
    let events: Vec<_> = (0..3000).map(|ms| (i64::from(ms) * 1000, place(ms).0, place(ms).1, true)).collect();
    let labels =
        (0..3000).step_by(10).map(place).map(|(x, y)| Label { x: x.into(), y: y.into(), closed: false });
    let labelled = LabelledRecording::new(recording("dot", &events), labels.collect()).unwrap();
    Sequence::labelled(&labelled, &FrameSettings { causal, ..FrameSettings::default() }, None).unwrap()
}

#[test]
fn targets_follow_warps_of_space_and_time() {
    use Augment::{Affine, Phase, Reverse, Speed};
    for sequence in [false, true].map(gliding_dot) {
        for augments in [&[Phase][..], &[Speed], &[Reverse], &[Affine], &[Phase, Speed, Reverse, Affine]] {
            let mut changes = 0;
            for (seed, steps) in (0..).zip(sequence.window_ranges(20, 2).unwrap()) {
                let window = sequence.augmented_window(steps.clone(), augments, &mut Rng::new(seed)).unwrap();
                // The target is where the dot is in the step's first bin of time, or if causal in its last.
                let bit = if sequence.settings().causal { 1 } else { 8 };
                let at_its_instant = |&(_, value): &(_, f32)| (value * 15.0).round() as u32 & bit != 0;
                let lit: Vec<_> = lit_cells(&window).into_iter().filter(at_its_instant).collect();
                assert!(lit.len() >= 19, "{augments:?} {seed}");
                for ([step, _, row, column], _) in lit {
                    let Target { x, y, .. } = window.targets[step];
                    let apart =
                        (80.0 * x - column as f32 - 0.5).abs().max((60.0 * y - row as f32 - 0.5).abs());
                    assert!(apart < 1.25, "{augments:?} {seed} {step}: {apart}");
                }
                changes += usize::from(window != sequence.window(steps).unwrap());
            }
            assert!(changes >= 5, "{augments:?} changed {changes}");
        }
    }
}

#[test]
fn reversed_time_swaps_polarities() {
    let windows = (0..10)
        .map(|seed| gliding_dot(false).augmented_window(0..9, &[Augment::Reverse], &mut Rng::new(seed)));
    let reversed = |window: &Window| window.targets[8].x < window.targets[0].x;
    let windows: Vec<Window> = windows.map(Result::unwrap).collect();
    assert!(windows.iter().any(reversed) && !windows.iter().all(reversed));
    for window in windows {
        assert!(lit_cells(&window).iter().all(|([_, channel, ..], _)| (*channel == 0) == reversed(&window)));
    }
}

#[test]
fn noise_adds_events_and_leaves_targets_alone() {
    let sequence = gliding_dot(false);
    let noisy = sequence.augmented_window(0..9, &[Augment::Noise], &mut Rng::new(0)).unwrap();
    let plain = sequence.window(0..9).unwrap();
    assert!(noisy.targets == plain.targets && lit_cells(&noisy).len() > lit_cells(&plain).len() + 20);
}

#[test]
fn targets_move_with_the_frames() {
    // With a step for each label, a frame is one lit cell and its target is that cell's centre.
    let settings = FrameSettings { step_ms: 10, ..FrameSettings::default() };
    let original =
        Sequence::labelled(&moving_dot("dot", 90), &settings, None).unwrap().window(72..84).unwrap();
    for (augmentation, expected_changes) in [
        (&[][..], 0..=0),
        (&[Augment::Shift], 60..=90),
        (&[Augment::Flip], 60..=90),
        (&[Augment::TimeShift], 35..=65),
        (&Augment::PAPER[..3], 90..=100),
    ] {
        let mut changes = 0;
        for seed in 0..100 {
            let mut window = original.clone();
            window.augment(augmentation, &mut Rng::new(seed));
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
        let mut window = gliding_dot(false).window(0..3).unwrap();
        window.frames.fill(1.0);
        window.augment(&[Augment::Cutout], &mut Rng::new(seed));
        let plane = &window.frames[..4800];
        assert!(window.frames.chunks(4800).all(|other| other == plane));

        let cleared: Vec<usize> = (0..4800).filter(|&index| plane[index] == 0.0).collect();
        if let [first, .., last] = cleared[..] {
            let rows = last / 80 - first / 80 + 1;
            let columns = last % 80 - first % 80 + 1;
            assert!(
                (6..=11).contains(&rows) && (8..=15).contains(&columns) && first / 80 >= 4 && first % 80 >= 5
            );
            assert_eq!(cleared.len(), rows * columns);
            boxes += 1;
        }
    }
    assert!((20..=40).contains(&boxes), "{boxes}");
}
