use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use oculograd::data::synthetic;
use oculograd::models::cyclegan::{CycleGanRecipe, Preset, SegmentationTask};
use oculograd::models::mambapupil::{TrackingRecipe, TrackingTask};
use oculograd::train::{Dataset, Loader, Task};
use oculograd::{DType, Device, Result, Rng, Tensor};

use crate::toy::Numbers;

fn batches(steps: Range<u64>, seed: u64) -> Vec<Vec<f32>> {
    let loader = Loader::new(Arc::new(Numbers(10)), 4, steps, Rng::new(seed)).unwrap();
    loader.map(|batch| batch.unwrap()[0].to_vec().unwrap()).collect()
}

#[test]
fn each_epoch_has_every_sample_once_in_a_new_order() {
    let batches = batches(0..6, 0);
    assert_eq!(batches.iter().map(|batch| batch.len() / 2).collect::<Vec<_>>(), [4, 4, 2, 4, 4, 2]);
    let order =
        |epoch: &[Vec<f32>]| epoch.concat().into_iter().step_by(2).map(|i| i as u8).collect::<Vec<_>>();
    let orders = [order(&batches[..3]), order(&batches[3..])];
    assert_ne!(orders[0], orders[1]);
    assert_ne!(batches[0][1], batches[1][1], "each step draws its own augmentation");
    for mut order in orders {
        order.sort();
        assert_eq!(order, (0..10).collect::<Vec<_>>());
    }
}

#[test]
fn a_batch_depends_on_the_seed_and_the_step_alone() {
    assert_eq!(batches(4..9, 0), batches(0..9, 0)[4..]);
    assert_ne!(batches(4..9, 0), batches(4..9, 1));
}

#[test]
#[should_panic = "a bug in a data set"]
fn a_panic_in_the_data_set_reaches_the_caller() {
    struct Broken;
    impl Dataset for Broken {
        fn samples(&self) -> usize {
            1
        }
        fn batch(&self, _: &[usize], _: &mut Rng) -> Result<Vec<Tensor>> {
            panic!("a bug in a data set")
        }
    }
    Loader::new(Arc::new(Broken), 1, 0..1, Rng::new(0)).unwrap().next();
}

fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

#[test]
fn each_thread_makes_a_batch() {
    /// After the first two batches, each waits until four are under way.
    #[derive(Default)]
    struct Meeting(Mutex<usize>, Condvar);
    impl Dataset for Meeting {
        fn samples(&self) -> usize {
            1
        }
        fn batch(&self, _: &[usize], _: &mut Rng) -> Result<Vec<Tensor>> {
            let mut started = self.0.lock().unwrap();
            *started += 1;
            self.1.notify_all();
            let is_waiting = |started: &mut usize| (3..6).contains(started);
            let (_started, wait) =
                self.1.wait_timeout_while(started, Duration::from_secs(60), is_waiting).unwrap();
            assert!(!wait.timed_out(), "batches are made one after the other");
            Ok(Vec::new())
        }
    }
    let loader = on_threads(4, || Loader::new(Arc::new(Meeting::default()), 1, 0..9, Rng::new(0)));
    assert_eq!(loader.unwrap().count(), 9);
}

#[test]
fn the_models_batches_are_bytes_and_the_same_on_any_threads() {
    let rng = &mut Rng::new(0);
    let events = synthetic::event_dataset(2, 1, 1500, rng).unwrap();
    let small = TrackingRecipe::small();
    let papers = TrackingRecipe { augment: TrackingRecipe::paper().augment, ..small.clone() };
    let eyes = synthetic::eye_dataset(5, 1, rng);
    let datasets = [
        TrackingTask::new(&events, &small, Device::Cpu).unwrap().dataset(),
        TrackingTask::new(&events, &papers, Device::Cpu).unwrap().dataset(),
        SegmentationTask::new(eyes, &CycleGanRecipe::segmentation(Preset::Small), Device::Cpu)
            .unwrap()
            .dataset(),
    ];
    for dataset in datasets {
        let values = |tensor: &Tensor| tensor.to_dtype(DType::F32).unwrap().to_vec::<f32>().unwrap();
        let [alone, together] = [1, 5].map(|threads| {
            let loader = on_threads(threads, || Loader::new(dataset.clone(), 4, 0..4, Rng::new(0))).unwrap();
            Vec::from_iter(loader.flat_map(Result::unwrap).map(|tensor| values(&tensor)))
        });
        assert!(alone == together);

        let same_sample = dataset.batch(&[0; 4], rng).unwrap().remove(0);
        let copies = Vec::from_iter(same_sample.unbind(0).unwrap().iter().map(values));
        assert_eq!(same_sample.dtype(), DType::U8);
        assert!(copies[1..].iter().any(|copy| *copy != copies[0]), "each sample draws its own augmentation");
    }
}
