//! The CB-ConvLSTM baseline, with its keys: four convolutional LSTMs that are fed changes, and a small head.

use crate::nn::{BatchNorm, BatchNormConfig, Conv2d, ConvConfig, Dropout, Linear, Mode, Module, Visitor};
use crate::{Activation, Result, Rng, Tensor};

const WIDTHS: [usize; 4] = [8, 16, 32, 64];
const HEAD: usize = 128;
/// Changes up to this threshold are set to 0. The comparison is signed, as in the authors' code, so every decrease
/// is set to 0 too.
const CHANGE_THRESHOLD: f64 = 0.002;

#[derive(Debug)]
pub(super) struct ConvLstm {
    stages: Vec<Stage>,
    fc1: Linear,
    fc2: Linear,
}

impl Module for ConvLstm {
    fn visit(&self, visitor: &mut Visitor) {
        for (number, stage) in (1..).zip(&self.stages) {
            visitor.part(format_args!("convlstm{number}.cell_list.0.conv"), &stage.gates);
            visitor.part(format_args!("bn{number}"), &stage.norm);
        }
        visitor.part("fc1", &self.fc1);
        visitor.part("fc2", &self.fc2);
    }
}

impl ConvLstm {
    pub fn new([channels, height, width]: [usize; 3], rng: &mut Rng) -> Result<Self> {
        let inputs = [channels].into_iter().chain(WIDTHS);
        let features = WIDTHS[3] * (height >> WIDTHS.len()) * (width >> WIDTHS.len());
        Ok(Self {
            stages: inputs
                .zip(WIDTHS)
                .map(|(inputs, hidden)| Stage::new(inputs, hidden, rng))
                .collect::<Result<_>>()?,
            fc1: Linear::new(features, HEAD, rng)?,
            fc2: Linear::new(HEAD, 2, rng)?,
        })
    }

    /// `[batch, time, channels, height, width]` to `[batch, time, 2]`.
    pub fn decode(&self, frames: &Tensor, mode: &mut Mode) -> Result<Tensor> {
        let x = self.stages.iter().try_fold(frames.transpose(0, 1)?, |x, stage| stage.forward(&x, mode))?;
        let x = self.fc1.forward(&x.flatten(2, -1)?)?.relu()?;
        self.fc2.forward(&Dropout(0.5).forward(&x, mode)?)?.transpose(0, 1)
    }
}

/// An LSTM, batch norm, ReLU and a max pool.
#[derive(Debug)]
struct Stage {
    /// From the changes of the input and of the hidden state to the gates: input, forget, output, candidate.
    gates: Conv2d,
    norm: BatchNorm,
    hidden: usize,
}

impl Stage {
    fn new(inputs: usize, hidden: usize, rng: &mut Rng) -> Result<Self> {
        Ok(Self {
            gates: Conv2d::new(inputs + hidden, 4 * hidden, ConvConfig::kernel(3).padding(1), rng)?,
            norm: BatchNorm::new(
                hidden,
                BatchNormConfig { activation: Activation::Relu, ..Default::default() },
            )?,
            hidden,
        })
    }

    /// Takes and gives `[time, batch, channels, height, width]`.
    fn forward(&self, x: &Tensor, mode: &Mode) -> Result<Tensor> {
        let [time, batch, channels, height, width] = x.dims()?;
        let zeros = |channels| Tensor::zeros(&[batch, channels, height, width], x.options())?.channels_last();
        let mut hidden = zeros(self.hidden)?;
        let mut cell = zeros(self.hidden)?;
        let mut previous = zeros(channels + self.hidden)?;
        let mut outputs = Vec::new();
        for input in x.flatten(0, 1)?.channels_last()?.split(&vec![batch; time], 0)? {
            let current = Tensor::cat(&[input, hidden], 1)?;
            let change = current.sub(&previous)?;
            let thresholded = change.masked_fill(&change.le(CHANGE_THRESHOLD)?, 0.0)?;
            let gates = self.gates.forward(&thresholded)?.split(&[3 * self.hidden, self.hidden], 1)?;
            let sigmoid_gates = gates[0].sigmoid()?.chunk(3, 1)?;
            cell = sigmoid_gates[1].mul(cell)?.add(sigmoid_gates[0].mul(gates[1].tanh()?)?)?;
            hidden = sigmoid_gates[2].mul(cell.tanh()?)?;
            previous = current;
            outputs.push(hidden.clone());
        }
        let pooled = self.norm.forward(&Tensor::cat(&outputs, 0)?, mode)?.max_pool2d(2)?;
        pooled.reshape(&[time, batch, self.hidden, height / 2, width / 2])
    }
}
