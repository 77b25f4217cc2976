//! The synthetic eye: that its labels fit what it shows, and that it can be written to disk.

use oculograd::Rng;
use oculograd::data::events::{EventDataset, FrameSettings, LabelledRecording, Sequence};
use oculograd::data::eyes::{Class, EyeDataset};
use oculograd::data::synthetic;

use crate::support::{assert_refused, density};

fn sequence(recording: &LabelledRecording) -> Sequence {
    Sequence::labelled(recording, &FrameSettings::default(), None).unwrap()
}

fn mean(values: impl IntoIterator<Item = f32>) -> f32 {
    let values: Vec<f32> = values.into_iter().collect();
    values.iter().sum::<f32>() / values.len() as f32
}

#[test]
fn the_generator_alone_decides_the_result() {
    let generate = |threads: usize, rng: &mut Rng| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| {
            (synthetic::eye_dataset(4, 1, rng), synthetic::event_dataset(2, 1, 200, rng).unwrap())
        })
    };
    let mut rng = Rng::new(1);
    let first = generate(1, &mut rng);
    assert!(first == generate(3, &mut Rng::new(1)));
    let second = generate(1, &mut rng);
    assert!(first.0 != second.0 && first.1 != second.1);
}

#[test]
fn each_class_has_its_own_brightness() {
    let set = synthetic::eye_dataset(40, 0, &mut Rng::new(0));
    let open_eyes: Vec<_> = set.train.iter().filter(|sample| sample.masks().pupil.area() > 100).collect();
    assert!(open_eyes.len() >= 30);
    for sample in open_eyes {
        let [pupil, iris, sclera] = [Class::Pupil, Class::Iris, Class::Sclera].map(|wanted| {
            let pixels = sample.image().pixels().iter().zip(sample.classes().pixels());
            mean(pixels.filter(|&(_, &class)| class == wanted).map(|(&grey, _)| f32::from(grey)))
        });
        assert!(pupil < iris && iris + 30.0 < sclera, "{}: {pupil} {iris} {sclera}", sample.name());
    }
}

#[test]
fn events_gather_around_the_label_of_their_own_instant() {
    let set = synthetic::event_dataset(8, 0, 3000, &mut Rng::new(0)).unwrap();
    let share_on_iris = |lag: usize| {
        mean(set.train.iter().flat_map(|labelled| {
            let events = labelled.recording().events();
            let labels = labelled.labels();
            assert_eq!((labelled.recording().start_us(), labels.len()), (0, 300));
            events.iter().map(move |event| {
                let label = labels[(event.t as usize / 10_000 + lag) % labels.len()];
                f32::from((f32::from(event.x) - label.x).hypot(f32::from(event.y) - label.y) < 20.0)
            })
        }))
    };
    let [in_step, late, early] = [0, 10, 290].map(share_on_iris);
    assert!(in_step > 0.4 && in_step > late.max(early), "{in_step} {late} {early}");
}

#[test]
fn recordings_roam_and_blink_and_are_as_sparse_as_real_ones() {
    let set = synthetic::event_dataset(6, 0, 3000, &mut Rng::new(0)).unwrap();
    let spread = mean(set.train.iter().map(LabelledRecording::labels).map(|labels| {
        let x = mean(labels.iter().map(|label| label.x));
        let y = mean(labels.iter().map(|label| label.y));
        mean(labels.iter().map(|label| (label.x - x).hypot(label.y - y)))
    }));
    assert!(spread > 8.0, "{spread}");

    let lit = mean(set.train.iter().map(|labelled| density(&sequence(labelled)) as f32));
    assert!((0.02..0.08).contains(&lit), "{lit}");
    let closed =
        mean(set.train.iter().flat_map(LabelledRecording::labels).map(|label| f32::from(label.closed)));
    assert!((0.01..0.12).contains(&closed), "{closed}");
}

#[test]
fn written_sets_give_the_same_samples() {
    let folder = tempfile::tempdir().unwrap();
    let mut rng = Rng::new(0);
    let images = synthetic::eye_dataset(11, 2, &mut rng);
    images.write(&folder).unwrap();
    assert!(EyeDataset::open(&folder).unwrap() == images);

    let recordings = synthetic::event_dataset(1, 1, 500, &mut rng).unwrap();
    recordings.write(&folder).unwrap();
    let window = |set: &EventDataset| sequence(&set.val[0]).window(0..10).unwrap();
    assert!(window(&EventDataset::open(&folder, &Default::default()).unwrap()) == window(&recordings));
}

#[test]
fn the_duration_has_limits() {
    assert_eq!(synthetic::recording("eye", 10, &mut Rng::new(0)).unwrap().labels().len(), 1);
    assert_refused(synthetic::recording("eye", 0, &mut Rng::new(0)), &["10 to 600000 ms"]);
}
