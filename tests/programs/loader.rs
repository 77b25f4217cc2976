use std::ops::Range;
use std::sync::Arc;

use oculograd::train::{Dataset, Loader};
use oculograd::{Result, Rng, Tensor};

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
