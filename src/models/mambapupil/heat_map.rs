//! The heat-map head.
//!
//! Each frame gives a map of features, with a cell for every 3x3 of its own. An eye at rest fires few events, so
//! the maps are summed over time with a decay that the GRU sets at each step: it forgets when the eye moves.
//! Two convolutions turn the sums into the probability that the pupil is in each cell.

use super::MambaPupilConfig;
use super::config::POOL_SIZE;
use super::output::{HeatMaps, Output};
use crate::nn::{BatchNorm, BatchNormConfig, Conv2d, ConvConfig, ConvTranspose2d, Mode, Param};
use crate::{Activation, Result, Rng, ScanParameters, Tensor, module};

/// The channels of a map.
const FEATURES: usize = 16;
/// The channels that the last convolution's output is projected to before it is upsampled to the map's size.
const CONTEXT: usize = 64;
/// Added before the softplus, so that the initial decays have a time constant of about five steps.
const DECAY_OFFSET: f64 = -1.5;
/// Lets small weights give a sharp peak, so that training reaches one sooner.
const LOGIT_SCALE: f64 = 2.0;

module! {
    #[derive(Debug)]
    pub(super) struct HeatMapHead {
        fine: Conv2d,
        context: Conv2d,
        spread: ConvTranspose2d,
        norm: BatchNorm,
        mix: Conv2d,
        out: Conv2d,
        /// A buffer, `[columns, rows, 2]`: the centre of each cell, as fractions of the frame.
        centres: Param,
        two_way: bool,
    }
}

impl HeatMapHead {
    /// How many values the head takes from the recurrent layers at each step: the logit of a closed eye, and a decay
    /// for each feature and direction.
    pub fn control_count(two_way: bool) -> usize {
        1 + FEATURES * (1 + usize::from(two_way))
    }

    pub fn new(config: &MambaPupilConfig, [_, height, width]: [usize; 3], rng: &mut Rng) -> Result<Self> {
        let MambaPupilConfig { channels: [_, fine, coarse], two_way, .. } = *config;
        let columns = width / POOL_SIZE;
        let rows = height / POOL_SIZE;
        let centre = |cell: usize, length: usize| (cell as f32 + 0.5) * POOL_SIZE as f32 / length as f32;
        let centres: Vec<f32> = (0..columns * rows)
            .flat_map(|cell| [centre(cell / rows, width), centre(cell % rows, height)])
            .collect();
        // The kernel is wider than the stride, to cover the border cells that the pool rounded away.
        let upsampling = ConvConfig::kernel(2 * POOL_SIZE - 1).stride(POOL_SIZE).without_bias();
        let relu = BatchNormConfig { activation: Activation::Relu, ..Default::default() };
        let maps = 2 + usize::from(two_way);
        Ok(Self {
            fine: Conv2d::new(fine, FEATURES, ConvConfig::kernel(1).without_bias(), rng)?,
            context: Conv2d::new(coarse, CONTEXT, ConvConfig::kernel(1), rng)?,
            spread: ConvTranspose2d::new(CONTEXT, FEATURES, upsampling, rng)?,
            norm: BatchNorm::new(FEATURES, relu)?,
            mix: Conv2d::new(maps * FEATURES, FEATURES, ConvConfig::kernel(5).padding(2), rng)?,
            out: Conv2d::new(FEATURES, 1, ConvConfig::kernel(3).padding(1).without_bias(), rng)?,
            centres: Param::buffer(Tensor::from_slice(&centres, &[columns, rows, 2])?),
            two_way,
        })
    }

    /// Each frame's map, `[frames, columns, rows, features]`, from the second convolution and the third.
    pub fn encode(&self, fine: &Tensor, coarse: &Tensor, mode: &Mode) -> Result<Tensor> {
        let [_, _, columns, rows] = fine.dims()?;
        let context = self.spread.forward(&self.context.forward(coarse)?.relu()?)?;
        let x = self.fine.forward(fine)?.add(context.narrow(2, 0, columns)?.narrow(3, 0, rows)?)?;
        self.norm.forward(&x, mode)?.permute(&[0, 2, 3, 1])
    }

    /// The output for windows of maps. `state` is the decaying sum over the steps before them, and is updated.
    pub fn decode(&self, maps: &Tensor, controls: &Tensor, state: &mut Option<Tensor>) -> Result<Output> {
        let [batch, time, columns, rows, _] = maps.dims()?;
        let decays = |direction: usize| {
            controls.narrow(-1, 1 + direction * FEATURES, FEATURES)?.add(DECAY_OFFSET)?.softplus()
        };
        let (past, last_sum) = decaying_sum(maps, &decays(0)?, state.as_ref())?;
        *state = Some(last_sum);
        let mut parts = vec![maps.clone(), past];
        if self.two_way {
            let (reversed_future, _) = decaying_sum(&maps.flip(&[1])?, &decays(1)?.flip(&[1])?, None)?;
            parts.push(reversed_future.flip(&[1])?);
        }
        let x = Tensor::cat(&parts, -1)?.flatten(0, 1)?.permute(&[0, 3, 1, 2])?;
        let logits = self.out.forward(&self.mix.forward(&x)?.relu()?)?.mul(LOGIT_SCALE)?;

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
        Ok(Output { positions, heat_maps: Some(heat_maps) })
    }
}

/// `sum ← exp(-decay) sum + decay map` through time: a selective scan with one state for each feature of a cell.
fn decaying_sum(maps: &Tensor, decays: &Tensor, state: Option<&Tensor>) -> Result<(Tensor, Tensor)> {
    let flat = maps.flatten(2, -1)?;
    let options = maps.options();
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
