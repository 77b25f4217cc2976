//! The CycleGAN's pool of fakes, in a step that a GPU replays.

use oculograd::models::cyclegan::ImagePool;
use oculograd::nn::CapturedStep;
use oculograd::{Device, Result, Rng, Tensor};

pub fn a_full_pool_swaps_half_of_the_images_and_loses_none(device: Device) -> Result<()> {
    let (pool, mut captured) = (ImagePool::new(4, [1, 1, 2], device)?, CapturedStep::new());
    let (mut stored, mut swaps) = (Vec::new(), 0);
    for step in 0..40 {
        let fakes = [1.0, 2.0].map(|offset| 2.0 * step as f32 + offset);
        let batch = Tensor::from_slice(&fakes, &[2, 1, 1, 1])?
            .expand(&[2, 1, 1, 2])?
            .contiguous()?
            .to_device(device)?;
        let shown = captured
            .run(&[batch], Rng::new(step), |batch, mut rng| Ok(vec![pool.exchange(&batch[0], &mut rng)?]))?;
        for (fake, shown) in fakes.into_iter().zip(shown[0].to_vec::<f32>()?.chunks(2)) {
            assert_eq!(shown[0], shown[1]);
            if stored.len() < 4 {
                assert_eq!(shown[0], fake);
                stored.push(fake);
            } else if shown[0] != fake {
                *stored.iter_mut().find(|old| **old == shown[0]).expect("it was in the pool") = fake;
                swaps += 1;
            }
        }
    }
    assert!((25..=51).contains(&swaps) && stored.iter().all(|&image| image > 4.0), "{swaps} {stored:?}");
    Ok(())
}
