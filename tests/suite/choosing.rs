//! The edge cases of the ops that compare, index and normalise.

use oculograd::nn::{AttentionMasks, Embedding, Mode, Module, MultiheadAttention};
use oculograd::{AttentionOptions, DType, Device, Interpolation, Result, Rng, Tensor};

use super::harness::{assert_close, assert_refused, bits, dtypes, gradient, tensor, values};

fn integers(device: Device, values: &[i64]) -> Result<Tensor> {
    Tensor::from_slice(values, &[values.len()])?.to_device(device)
}

pub fn integers_compare_and_sum_exactly(device: Device) -> Result<()> {
    const BIG: i64 = 1 << 60;
    let x = integers(device, &[BIG, BIG + 1, -BIG])?;
    assert_eq!(
        x.lt(x.index_select(0, &integers(device, &[1, 2, 0])?)?)?.to_vec::<bool>()?,
        [true, false, true]
    );
    assert_eq!((x.argmax(0, false)?.item()?, x.max()?.to_vec::<i64>()?), (1.0, vec![BIG + 1]));
    assert_eq!(x.cumsum(0)?.to_vec::<i64>()?, [BIG, 2 * BIG + 1, BIG + 1]);
    assert_eq!(x.gt(0.0)?.where_cond(&x, &x.neg()?)?.to_vec::<i64>()?, [BIG, BIG + 1, BIG]);
    assert_eq!(x.scatter_add(0, &integers(device, &[2, 2, 0])?, &x)?.to_vec::<i64>()?, [0, BIG + 1, BIG + 1]);
    let bytes = integers(device, &[0, 44, 255])?.to_dtype(DType::U8)?;
    assert_eq!((bytes.eq(300.0)?.sum()?.item()?, bytes.gt(-1.0)?.sum()?.item()?), (0.0, 3.0));
    assert_eq!(bytes.clamp(10.0, f64::INFINITY)?.to_vec::<u8>()?, [10, 44, 255]);
    assert_refused(x.lt(2.5), &["lt", "2.5", "i64"]);
    Ok(())
}

pub fn every_dtype_can_be_indexed_and_chosen_from(device: Device) -> Result<()> {
    for dtype in dtypes(device) {
        let (x, index) = (integers(device, &[0, 1, 0])?.to_dtype(dtype)?, integers(device, &[1, 1, 2, 0])?);
        let results = [x.index_select(0, &index)?, x.masked_fill(&x.logical_not()?, 1.0)?, x.max()?];
        assert_eq!(
            results.each_ref().map(values),
            [vec![1.0, 1.0, 0.0, 0.0], vec![1.0; 3], vec![1.0]],
            "{dtype}"
        );
        assert!(results.iter().all(|result| result.dtype() == dtype));
    }
    Ok(())
}

pub fn the_first_extremum_wins_and_nan_beats_all(device: Device) -> Result<()> {
    let mut line = vec![f32::NEG_INFINITY; 2500];
    let place = |line: &[f32]| tensor(device, line, &[line.len()])?.argmax(0, false)?.item();
    assert_eq!(place(&line)?, 0.0);
    for (at, value) in [(2400, 3.0), (1300, 3.0), (1299, 3.0), (2499, f32::NAN), (1500, f32::NAN)] {
        line[at] = value;
        assert_eq!(place(&line)?, at as f64);
    }
    let (x, zeros) = (tensor(device, &[f32::NAN], &[1])?, Tensor::zeros(&[1], device)?);
    for result in [
        x.min()?,
        x.maximum(&zeros)?,
        zeros.maximum(&x)?,
        x.minimum(&zeros)?,
        zeros.minimum(&x)?,
        x.clamp(0.0, 1.0)?,
        x.softmax(0)?,
        x.gelu()?,
    ] {
        assert!(result.item()?.is_nan());
    }
    assert_eq!([x.eq(&x)?, x.ne(&x)?, x.le(0.0)?, x.ge(0.0)?].map(|x| values(&x)[0]), [0.0, 1.0, 0.0, 0.0]);
    assert_eq!(values(&x.masked_fill(&x.ne(&x)?, 0.0)?), [0.0]);
    Ok(())
}

pub fn extreme_logits_and_large_means_give_finite_results(device: Device) -> Result<()> {
    let x = tensor(device, &[1e4, -1e4, f32::NEG_INFINITY, 1e4], &[1, 4])?.with_grad()?;
    assert_eq!(values(&x.softmax(1)?), [0.5, 0.0, 0.0, 0.5]);
    let loss = x.cross_entropy(&integers(device, &[1])?)?;
    assert_close("the loss", &loss, &tensor(device, &[20_000.693], &[])?, 1e-6);
    assert_close(
        "its gradient",
        &gradient(&loss, &x)?,
        &tensor(device, &[0.5, -1.0, 0.0, 0.5], &[1, 4])?,
        1e-6,
    );
    let sure = tensor(device, &[200.0, -200.0], &[2])?;
    assert_eq!(sure.bce_with_logits(&tensor(device, &[1.0, 1.0], &[2])?)?.item()?, 100.0);
    assert_eq!(values(&sure.gelu()?), [200.0, 0.0]);

    let (level, ones) = (Tensor::full(&[2, 37], 1.234_567e10, device)?, Tensor::ones(&[37], device)?);
    assert_eq!(values(&level.layer_norm(&ones, &ones, 1e-5)?), [1.0; 74]);
    assert_eq!(tensor(device, &[1e6 + 1.0, 1e6 + 2.0, 1e6 + 3.0], &[3])?.var()?.item()?, 1.0);
    Ok(())
}

pub fn masked_keys_have_no_effect_and_a_query_without_keys_gives_zeros(device: Device) -> Result<()> {
    let rng = &mut Rng::new(0);
    let x = Tensor::randn(&[2, 140, 4], device, rng)?.with_grad()?;
    let none = Tensor::zeros(&[140], (DType::Bool, device))?;
    let blind = x.attention(&x, &x, AttentionOptions { mask: Some(&none), ..Default::default() })?;
    assert!([values(&blind), values(&gradient(&blind, &x)?)].concat().iter().all(|&value| value == 0.0));

    let layer = MultiheadAttention::new(4, 2, rng)?;
    layer.to_device(device)?;
    let is_late = Tensor::arange(140, device)?.ge(131.0)?;
    let (changed, padding) = (x.masked_fill(&is_late.unsqueeze(1)?, 9.0)?, is_late.expand(&[2, 140])?);
    for masks in [AttentionMasks::CAUSAL, AttentionMasks { padding: Some(&padding), ..Default::default() }] {
        let early = |x: &Tensor| layer.forward(x, masks, &mut Mode::Eval)?.narrow(1, 0, 131);
        assert_eq!(bits(&early(&x)?), bits(&early(&changed)?));
    }
    Ok(())
}

pub fn bad_indices_masks_and_shapes_are_explained(device: Device) -> Result<()> {
    let (x, index) = (Tensor::ones(&[2, 3], device)?, |values| integers(device, values));
    assert_refused(x.index_select(1, &index(&[0, 3])?), &["index_select", "index 3", "[2, 3]"]);
    assert_refused(x.gather(1, &index(&[0, -1])?.unsqueeze(1)?), &["gather", "index -1"]);
    assert_refused(x.gather(1, &index(&[0, 0, 0])?.unsqueeze(1)?), &["gather", "[3, 1]", "[2, 3]"]);
    assert_refused(x.gather(1, &x), &["gather", "must be i64"]);
    assert_refused(
        x.scatter_add(0, &index(&[0, 1, 2])?.unsqueeze(0)?, &x.narrow(0, 0, 1)?),
        &["scatter_add", "index 2"],
    );
    assert_refused(x.cross_entropy(&index(&[0, 3])?), &["cross_entropy", "index 3"]);
    assert_refused(x.cross_entropy(&index(&[0, 1, 2])?), &["cross_entropy", "[2, 3]", "[3]"]);
    assert_refused(
        Embedding::new(4, 2, &mut Rng::new(0))?.forward(&integers(Device::Cpu, &[4])?),
        &["embedding", "index 4"],
    );
    assert_refused(x.where_cond(&x, &x), &["where_cond", "must be bool"]);
    assert_refused(x.select(0, 0)?.masked_fill(&x.gt(0.0)?, 0.0), &["masked_fill", "[2, 3]", "[3]"]);
    assert_refused(x.clamp(1.0, 0.0), &["clamp", "empty"]);
    assert_refused(x.narrow(1, 0, 0)?.max(), &["max", "[2, 0]"]);
    assert_refused(x.chunk(2, 1), &["chunk", "2 parts", "[2, 3]"]);
    assert_refused(x.attention(&x.t()?, &x, Default::default()), &["attention", "[2, 3]", "[3, 2]"]);
    assert_refused(
        x.attention(&x, &x, AttentionOptions { mask: Some(&x), ..Default::default() }),
        &["mask", "[2, 2]"],
    );
    assert_refused(x.layer_norm(&x.t()?, &x.t()?, 0.0), &["layer_norm", "[3, 2]"]);
    assert_refused(x.group_norm(2, &x, &x, 0.0), &["group_norm", "2 groups"]);
    assert_refused(
        x.reshape(&[1, 1, 2, 3])?.interpolate([1 << 62, 2], Interpolation::Bilinear),
        &["interpolate", "too large"],
    );
    assert_refused(MultiheadAttention::new(6, 4, &mut Rng::new(0)), &["4 heads", "6"]);
    Ok(())
}
