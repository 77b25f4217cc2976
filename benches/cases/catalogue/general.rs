//! Models and ops that have nothing to do with eyes.

#[path = "../../../examples/resnet18/model.rs"]
mod resnet18;

use oculograd::nn::{
    AttentionMasks, Embedding, Layer, LayerNorm, Linear, Lstm, Mode, Module, MultiheadAttention, Sequential,
};
use oculograd::optim::{Adam, AdamConfig};
use oculograd::{AttentionOptions, DType, Result, Rng, Tensor, module, no_grad};

use super::setup::{Case, Setup, Work, case};

const WIDTH: usize = 256;
const TOKENS: usize = 1024;

pub fn cases() -> Vec<Case> {
    vec![
        case("resnet18_infer", |setup| resnet18_infer(setup, 1)),
        case("resnet18_infer_b16", |setup| resnet18_infer(setup, 16)),
        case("transformer_step", transformer_step),
        case("attention", attention),
        case("lstm", lstm),
        case("layer_norm", |setup| {
            let x = setup.variable(&[4096 * setup.scale, 768])?;
            let norm = setup.layer(|_| LayerNorm::new(768))?;
            setup.forward_backward(move || norm.forward(&x))
        }),
        case("softmax", |setup| {
            let x = setup.variable(&[4096 * setup.scale, 1024])?;
            setup.forward_backward(move || x.softmax(-1))
        }),
    ]
}

fn resnet18_infer(setup: &mut Setup, batch: usize) -> Result<Work> {
    let model = setup.layer(|rng| resnet18::ResNet18::new(1000, rng))?;
    let images = setup.variable(&[batch, 3, 224, 224])?;
    setup.step(vec![images], move |images, _| no_grad(|| model.forward(&images[0], &mut Mode::Eval)))
}

module! {
    struct Block {
        norm: LayerNorm,
        attention: MultiheadAttention,
        feed_forward: Sequential,
    }
}

impl Layer for Block {
    fn forward(&self, x: &Tensor, mode: &mut Mode) -> Result<Tensor> {
        let x = self.attention.forward(&self.norm.forward(x)?, AttentionMasks::CAUSAL, mode)?.add(x)?;
        self.feed_forward.forward(&x, mode)?.add(x)
    }
}

fn transformer(rng: &mut Rng) -> Result<Sequential> {
    let mut model = Sequential::new().then(Embedding::new(TOKENS, WIDTH, rng)?);
    for _ in 0..4 {
        let widened =
            Sequential::new().then(LayerNorm::new(WIDTH)?).then(Linear::new(WIDTH, 4 * WIDTH, rng)?);
        let feed_forward = widened.then_fn(Tensor::gelu).then(Linear::new(4 * WIDTH, WIDTH, rng)?);
        let norm = LayerNorm::new(WIDTH)?;
        let attention = MultiheadAttention::new(WIDTH, 4, rng)?;
        model = model.then(Block { norm, attention, feed_forward });
    }
    Ok(model.then(Linear::new(WIDTH, TOKENS, rng)?))
}

fn transformer_step(setup: &mut Setup) -> Result<Work> {
    let model = setup.layer(transformer)?;
    let mut adamw = Adam::new(model.parameters(), AdamConfig::adamw())?;
    let tokens = setup.uniform(&[2, 8 * setup.scale, 128])?.mul(TOKENS as f64)?.to_dtype(DType::I64)?;
    setup.step(tokens.unbind(0)?, move |batch, rng| {
        let logits = model.forward(&batch[0], &mut Mode::Train(rng))?;
        let loss = logits.flatten(0, 1)?.cross_entropy(&batch[1].flatten(0, 1)?)?;
        adamw.step(&loss.backward()?).map(|()| loss)
    })
}

fn attention(setup: &mut Setup) -> Result<Work> {
    let shape = [8 * setup.scale, 1024, 64];
    let queries = setup.variable(&shape)?;
    let keys = setup.variable(&shape)?;
    let values = setup.variable(&shape)?;
    setup.forward_backward(move || {
        queries.attention(&keys, &values, AttentionOptions { causal: true, ..Default::default() })
    })
}

fn lstm(setup: &mut Setup) -> Result<Work> {
    let lstm = setup.layer(|rng| Lstm::new(WIDTH, WIDTH, Default::default(), rng))?;
    let x = setup.variable(&[32 * setup.scale, 64, WIDTH])?;
    setup.forward_backward(move || Ok(lstm.forward(&x, None)?.0))
}
