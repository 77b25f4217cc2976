//! The metrics, on cases small enough to check by eye.

use approx::abs_diff_eq;
use oculograd::data::events::{Event, FrameSettings, Label, LabelledRecording, Recording, Sensor, Sequence};
use oculograd::data::eyes::{EyeMasks, Mask, Size};
use oculograd::data::synthetic;
use oculograd::models::cyclegan::{ImageScore, MaskScores};
use oculograd::models::mambapupil::{
    Architecture, MambaPupil, MambaPupilConfig, Position, Status, TrackScores, Tracker, TrackerConfig,
};
use oculograd::nn::{Mode, Module};
use oculograd::{Device, Rng, Tensor};

/// One step for each x, with y at 240.
fn sequence(steps: &[(f32, bool)]) -> Sequence {
    let labels: Vec<_> = steps.iter().flat_map(|&(x, closed)| [Label { x, y: 240.0, closed }; 5]).collect();
    let events = [0, labels.len() as i64 * 10_000].map(|t| Event { t, x: 0, y: 0, polarity: true });
    let recording = Recording::new("", Sensor::THREE_ET, events.into()).unwrap();
    Sequence::labelled(&LabelledRecording::new(recording, labels).unwrap(), &FrameSettings::default(), None)
        .unwrap()
}

#[test]
fn track_scores_pool_steps_in_80x60_pixels() {
    let sequences = [sequence(&[(160.0, false), (320.0, false), (240.0, true)]), sequence(&[(480.0, false)])];
    let at = |step: i64, x, y, status| Position { t_us: 50_000 * step, x, y, status };
    // The errors are 0, exactly 5, 15 with the eye closed, and 7.5.
    let tracks = [
        vec![
            at(0, 160.0, 240.0, Status::Ok),
            at(1, 360.0, 240.0, Status::Closed),
            at(2, 240.0, 360.0, Status::Closed),
        ],
        vec![at(0, 480.0, 180.0, Status::Ok)],
    ];
    let scores = TrackScores::of(&sequences, &tracks, Some([0.5, 0.5])).unwrap();
    assert_eq!([scores.p5, scores.p10, scores.p15, scores.p_error], [0.25, 0.75, 0.75, 6.875].map(Some));
    assert_eq!([scores.open_p10, scores.open_p_error], [1.0, 12.5 / 3.0].map(Some));
    assert_eq!([scores.constant_error, scores.still_error], [12.5, 5.0].map(Some));
    assert_eq!([scores.ok_share, scores.ok_p_error], [0.5, 3.75].map(Some));
    assert_eq!([scores.closed_recall, scores.closed_precision], [1.0, 0.5].map(Some));
    assert!(TrackScores::of(&sequences, &tracks[..1], None).is_err());
}

#[test]
fn a_position_is_the_mean_over_the_windows_that_cover_it() {
    let network = Architecture::MambaPupil(MambaPupilConfig::small());
    let config = TrackerConfig { network, window: 4, tracking_stride: 2, ..TrackerConfig::default() };
    let tracker = Tracker::new(config, Device::Cpu, &mut Rng::new(0)).unwrap();
    let network = MambaPupil::new(MambaPupilConfig::small(), &mut Rng::new(1)).unwrap();
    network.load(&tracker.model_file().unwrap()).unwrap();
    let recording = synthetic::recording("", 750, &mut Rng::new(0)).unwrap();
    let sequence = Sequence::labelled(&recording, &config.frames, None).unwrap();
    let x_from = |start: usize, step: usize| {
        let frames =
            Tensor::from_slice(&sequence.window(start..start + 4).unwrap().frames, &[1, 4, 2, 60, 80]);
        let answers = network.forward(&frames.unwrap(), &mut Mode::Eval).unwrap();
        160.0 * answers.to_vec::<f32>().unwrap()[2 * (step - start)]
    };
    let track = tracker.track_sequence(&sequence, 1, &mut |_| {}).unwrap();
    for (step, starts) in [(0, &[0][..]), (8, &[6, 8]), (11, &[8, 10, 11]), (14, &[11])] {
        let expected = starts.iter().map(|&start| x_from(start, step)).sum::<f32>() / starts.len() as f32;
        assert!(
            abs_diff_eq!(track[step].x, expected, epsilon = 1e-3),
            "step {step}: {} is not {expected}",
            track[step].x
        );
    }
}

#[test]
fn a_missed_pupil_fails_detection_and_has_no_centre_error() {
    let pupil = |columns: std::ops::Range<usize>| EyeMasks {
        pupil: Mask::from_fn(Size { width: 30, height: 1 }, |x, _| columns.contains(&x)),
        eye: None,
    };
    // Predicted and labelled: 5 pixels off, 11 off, missed, and rightly absent.
    let images = [(5..15, 0..10), (11..21, 0..10), (0..0, 0..10), (0..0, 0..0)];
    let scores =
        MaskScores::of(&images.map(|(ours, label)| ImageScore::of(&pupil(ours), &pupil(label)).unwrap()));
    assert_eq!((scores.pupil_jaccard, scores.eyelid_jaccard), (Some((1.0 / 3.0 + 1.0) / 4.0), None));
    assert_eq!((scores.centre_error, scores.detection_5px), (Some(8.0), Some(1.0 / 3.0)));
}
