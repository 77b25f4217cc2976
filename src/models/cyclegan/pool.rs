//! The pool of earlier fakes, a replay buffer that keeps a discriminator from forgetting them.

use crate::error::ensure;
use crate::nn::Param;
use crate::{DType, Device, Result, Rng, Tensor, module};

const MAX_IMAGES: usize = 1000;

module! {
    /// Until it is full, it stores each new image and gives it back. Then, with probability 0.5, it swaps the new image
    /// for a stored one.
    ///
    /// Its choices are arithmetic on the device, so a [captured step](crate::nn::CapturedStep) makes new ones each time.
    #[derive(Debug)]
    pub struct ImagePool {
        /// `[capacity, values of an image]`
        images: Param,
        /// The number of slots that are filled.
        count: Param,
        /// `[capacity, 1]`: 0, 1, 2, ...
        slots as _: Tensor,
    }
}

impl ImagePool {
    /// An empty pool for 1 to 1,000 images of `shape`.
    pub fn new(capacity: usize, shape: [usize; 3], device: Device) -> Result<Self> {
        ensure!(
            (1..=MAX_IMAGES).contains(&capacity),
            "ImagePool",
            "it holds 1 to {MAX_IMAGES} images, not {capacity}"
        );
        Ok(Self {
            images: Param::buffer(
                Tensor::zeros(&[&[capacity], &shape[..]].concat(), device)?.flatten(1, -1)?,
            ),
            count: Param::buffer(Tensor::zeros(&[], device)?),
            slots: Tensor::arange(capacity, (DType::I64, device))?.unsqueeze(1)?,
        })
    }

    /// The images for a critic to see in place of `fakes`, which is `[batch, ..shape]`.
    pub fn exchange(&self, fakes: &Tensor, rng: &mut Rng) -> Result<Tensor> {
        let each = fakes.detach().flatten(1, -1)?.split(&vec![1; fakes.size(0)?], 0)?;
        let shown = each.iter().map(|fake| self.exchange_one(fake, rng)).collect::<Result<Vec<_>>>()?;
        Tensor::cat(&shown, 0)?.reshape(fakes.shape())
    }

    fn exchange_one(&self, fake: &Tensor, rng: &mut Rng) -> Result<Tensor> {
        let capacity = self.slots.size(0)? as f64;
        let count = self.count.tensor();
        let mut draw = || Tensor::rand(&[], count.options(), rng);
        let filling = count.lt(capacity)?;
        let swapping = draw()?.gt(0.5)?.logical_and(&filling.logical_not()?)?;
        let slot = filling.where_cond(&count, &draw()?.mul(capacity)?)?.to_dtype(DType::I64)?;
        let is_written = self.slots.eq(&slot)?.logical_and(&filling.logical_or(&swapping)?)?;

        let stored = self.images.tensor().index_select(0, &slot)?;
        let images = is_written.where_cond(fake, &self.images.tensor())?;
        let next_count = count.add(filling.to_dtype(count.dtype())?)?;
        // With no other handle left, both are updated in place.
        drop(count);
        self.images.set(&images)?;
        self.count.set(&next_count)?;
        swapping.where_cond(&stored, fake)
    }
}
