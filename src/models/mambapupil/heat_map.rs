//! The heat-map head.
//!
//! Each frame gives a map of features, with a cell for every 3x3 of its own. An eye at rest fires few events, so
//! the maps are summed over time with a decay that the GRU sets at each step: it forgets when the eye moves.
//! Two convolutions turn the sums into the probability that the pupil is in each cell.

use super::MambaPupilConfig;
use super::answers::{Answers, HeatMaps};
use super::network::POOL;
use crate::nn::{BatchNorm, BatchNormConfig, Conv2d, ConvConfig, ConvTranspose2d, Mode, Param};
use crate::{Activation, Result, Rng, ScanParameters, Tensor, module};

/// The channels of a map.
const FEATURES: usize = 16;
/// What the last convolution's channels are cut down to before they are spread over the map.
const CONTEXT: usize = 64;
/// Makes the first decays slow enough for a step to be felt five steps later.
const DECAY_OFFSET: f64 = -1.5;
/// Lets small weights give a sharp peak, and so sooner.
const SHARPNESS: f64 = 2.0;

module! {
    #[derive(Debug)]
    pub(super) struct HeatMapHead {
        fine: Conv2d,
        context: Conv2d,
        spread: ConvTranspose2d,
        norm: BatchNorm,
        mix: Conv2d,
        out: Conv2d,
        /// A buffer, `[columns, rows, 2]`: the centre of each cell, as shares of the frame.
        centres: Param,
        two_way: bool,
    }
}

impl HeatMapHead {
    /// The numbers that the head needs of each step: whether the eye is closed, and the decays.
    pub fn controls(two_way: bool) -> usize {
        1 + FEATURES * (1 + usize::from(two_way))
    }

    pub fn new(config: &MambaPupilConfig, [_, height, width]: [usize; 3], rng: &mut Rng) -> Result<Self> {
        let MambaPupilConfig { channels: [_, fine, coarse], two_way, .. } = *config;
        let (columns, rows) = (width / POOL, height / POOL);
        let centre = |cell: usize, length: usize| (cell as f32 + 0.5) * POOL as f32 / length as f32;
        let centres: Vec<f32> = (0..columns * rows)
            .flat_map(|cell| [centre(cell / rows, width), centre(cell % rows, height)])
            .collect();
        // The kernel reaches the cells that the pool left over.
        let spreading = ConvConfig::kernel(2 * POOL - 1).stride(POOL).without_bias();
        let relu = BatchNormConfig { activation: Activation::Relu, ..Default::default() };
        let maps = 2 + usize::from(two_way);
        Ok(Self {
            fine: Conv2d::new(fine, FEATURES, ConvConfig::kernel(1).without_bias(), rng)?,
            context: Conv2d::new(coarse, CONTEXT, ConvConfig::kernel(1), rng)?,
            spread: ConvTranspose2d::new(CONTEXT, FEATURES, spreading, rng)?,
            norm: BatchNorm::new(FEATURES, relu)?,
            mix: Conv2d::new(maps * FEATURES, FEATURES, ConvConfig::kernel(5).padding(2), rng)?,
            out: Conv2d::new(FEATURES, 1, ConvConfig::kernel(3).padding(1).without_bias(), rng)?,
            centres: Param::buffer(Tensor::from_slice(&centres, &[columns, rows, 2])?),
            two_way,
        })
    }

    /// Each frame's map, `[frames, columns, rows, features]`, from the second convolution and the third.
    pub fn see(&self, fine: &Tensor, coarse: &Tensor, mode: &Mode) -> Result<Tensor> {
        let [_, _, columns, rows] = fine.dims()?;
        let context = self.spread.forward(&self.context.forward(coarse)?.relu()?)?;
        let x = self.fine.forward(fine)?.add(context.narrow(2, 0, columns)?.narrow(3, 0, rows)?)?;
        self.norm.forward(&x, mode)?.permute(&[0, 2, 3, 1])
    }

    /// The answers for windows of maps. `memory` is the sum over the steps before them.
    pub fn follow(&self, maps: &Tensor, controls: &Tensor, memory: &mut Option<Tensor>) -> Result<Answers> {
        let [batch, time, columns, rows, _] = maps.dims()?;
        let decays =
            |way: usize| controls.narrow(-1, 1 + way * FEATURES, FEATURES)?.add(DECAY_OFFSET)?.softplus();
        let (past, state) = decaying_sum(maps, &decays(0)?, memory.as_ref())?;
        *memory = Some(state);
        let mut parts = vec![maps.clone(), past];
        if self.two_way {
            parts.push(decaying_sum(&maps.flip(&[1])?, &decays(1)?.flip(&[1])?, None)?.0.flip(&[1])?);
        }
        let x = Tensor::cat(&parts, -1)?.flatten(0, 1)?.permute(&[0, 3, 1, 2])?;
        let logits = self.out.forward(&self.mix.forward(&x)?.relu()?)?.mul(SHARPNESS)?;

        let log_probabilities = logits.reshape(&[batch, time, columns * rows])?.log_softmax(-1)?;
        let centres = self.centres.tensor().flatten(0, 1)?;
        let positions = log_probabilities.exp()?.matmul(&centres)?;
        let heat_maps = HeatMaps {
            log_probabilities,
            centres,
            closed_logits: controls.select(-1, 0)?,
            grid: [columns, rows],
            two_way: self.two_way,
        };
        Ok(Answers { positions, heat_maps: Some(heat_maps) })
    }
}

/// `sum ← exp(-decay) sum + decay map` through time: a selective scan with one state for each feature of a cell.
fn decaying_sum(maps: &Tensor, decays: &Tensor, state: Option<&Tensor>) -> Result<(Tensor, Tensor)> {
    let (flat, options) = (maps.flatten(2, -1)?, maps.options());
    let [batch, time, channels] = flat.dims()?;
    let ones = Tensor::ones(&[batch, time, 1], options)?;
    let parameters = ScanParameters {
        delta: &decays.reshape(&[batch, time, 1, 1, FEATURES])?.expand(maps.shape())?.flatten(2, -1)?,
        a: &Tensor::full(&[channels, 1], -1.0, options)?,
        b: &ones,
        c: &ones,
        d: &Tensor::zeros(&[channels], options)?,
    };
    let (sums, state) = flat.selective_scan(parameters, state)?;
    Ok((sums.reshape(maps.shape())?, state))
}
