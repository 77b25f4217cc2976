//! A refusal names the op and shows what it was given.

use oculograd::nn::{Conv2d, ConvConfig, Gru, Mamba, MambaConfig, RnnConfig};
use oculograd::{ConvOptions, Device, Pad, PaddingMode, PoolOptions, Result, Rng, ScanParameters, Tensor};

use super::harness::assert_refused;

pub fn shapes_that_do_not_fit_are_shown(device: Device) -> Result<()> {
    let (x, y) = (Tensor::ones(&[2, 3], device)?, Tensor::ones(&[4, 5], device)?);
    let both = [
        ("add", x.add(&y)),
        ("matmul", x.matmul(&y)),
        ("linear", x.linear(&y, None)),
        ("cat", Tensor::cat(&[&x, &y], 0)),
        ("mse_loss", x.mse_loss(&y)),
        ("reshape", x.reshape(&[4, 5])),
        ("expand", x.expand(&[4, 5])),
    ];
    for (op, result) in both {
        assert_refused(result, &[op, "[2, 3]", "[4, 5]"]);
    }
    assert_refused(x.rms_norm(&y, 1e-5), &["rms_norm", "[3]", "[4, 5]"]);
    assert_refused(x.batch_norm(&y, &y, Default::default()), &["batch_norm", "[3]", "[4, 5]"]);
    assert_refused(x.with_grad()?.backward(), &["backward", "[2, 3]"]);
    assert_refused(x.with_grad()?.backward_with(&y), &["backward", "[2, 3]", "[4, 5]"]);
    assert_refused(x.item(), &["item", "[2, 3]"]);
    assert_refused(x.dims::<3>(), &["3 axes", "[2, 3]"]);
    assert_refused(Tensor::from_slice(&[1f32; 5], &[2, 3]), &["5 values", "[2, 3]"]);
    Ok(())
}

pub fn axes_and_ranges_outside_the_shape_are_shown(device: Device) -> Result<()> {
    let x = Tensor::ones(&[2, 3], device)?;
    let outside = [
        ("sum", x.sum_over(&[2], false)),
        ("transpose", x.transpose(0, -3)),
        ("flip", x.flip(&[isize::MIN])),
        ("permute", x.permute(&[0])),
        ("unsqueeze", x.unsqueeze(3)),
        ("narrow", x.narrow(1, 2, 2)),
        ("narrow", x.narrow(1, 1, usize::MAX)),
        ("select", x.select(0, -3)),
        ("pad", x.pad(&[3, 0], Pad::Reflect)),
        ("pad", x.pad(&[4, 0], Pad::Circular)),
        ("pad", x.pad(&[1], Pad::Replicate)),
    ];
    for (op, result) in outside {
        assert_refused(result, &[op, "[2, 3]"]);
    }
    assert_refused(x.split(&[usize::MAX, 4], 1), &["split", "[2, 3]"]);
    assert_refused(x.permute(&[1, -1]), &["permute", "twice"]);
    assert_refused(Tensor::ones(&[1; 8], device)?.unsqueeze(0), &["9 axes"]);
    assert_refused(Tensor::cat(&[] as &[Tensor], 0), &["cat", "at least one"]);
    Ok(())
}

pub fn bad_windows_are_explained(device: Device) -> Result<()> {
    let (x, kernel, plain) =
        (Tensor::ones(&[1, 2, 4, 4], device)?, Tensor::ones(&[2, 2, 3, 3], device)?, ConvOptions::default());
    let bad_options = [
        (plain.stride(0), "positive"),
        (plain.groups(2), "channels"),
        (plain.dilation(2), "larger than the padded input"),
        (plain.padding(usize::MAX), "limited"),
        (plain.output_padding(1), "output padding"),
        (plain.padding(4).padding_mode(PaddingMode::Reflect), "narrower"),
    ];
    for (options, cause) in bad_options {
        assert_refused(x.conv2d(&kernel, None, options), &["conv2d", "[1, 2, 4, 4]", "[2, 2, 3, 3]", cause]);
    }
    assert_refused(x.conv2d(&kernel, Some(&x), plain), &["bias", "[2]"]);
    assert_refused(x.conv1d(&kernel, None, ConvOptions::default()), &["conv1d", "[1, 2, 4, 4]"]);
    assert_refused(x.conv_transpose2d(&kernel, None, plain.padding(3)), &["conv_transpose2d", "no output"]);
    assert_refused(x.conv_transpose2d(&kernel, None, plain.output_padding(1)), &["less than the stride"]);
    assert_refused(x.max_pool2d(5), &["max_pool2d", "[1, 2, 4, 4]"]);
    assert_refused(x.avg_pool2d(0), &["avg_pool2d", "positive"]);
    assert_refused(x.avg_pool2d(PoolOptions { padding: [2, 0], ..3.into() }), &["half the kernel"]);
    Ok(())
}

pub fn bad_layers_and_sequences_are_explained(device: Device) -> Result<()> {
    let (x, rng) = (&Tensor::ones(&[1, 3, 1], device)?, &mut Rng::new(0));
    let per_channel = &Tensor::ones(&[3], device)?;
    assert_refused(
        x.batch_norm(per_channel, per_channel, Default::default()),
        &["more than one value", "[1, 3, 1]"],
    );
    assert_refused(x.dropout(f64::NAN, rng), &["dropout", "probability"]);
    assert_refused(x.gru(&[], None), &["gru", "directions"]);
    let parameters = ScanParameters { delta: x, a: &Tensor::ones(&[1, 4], device)?, b: x, c: x, d: x };
    assert_refused(x.selective_scan(parameters, None), &["selective_scan", "b needs shape [1, 3, 4]"]);
    assert_refused(Conv2d::new(3, 4, ConvConfig::kernel(1).groups(2), rng), &["2 groups"]);
    assert_refused(Gru::new(1, 1, RnnConfig { layers: 0, bidirectional: false }, rng), &["one layer"]);
    assert_refused(Mamba::new(4, MambaConfig::default(), rng)?.forward(per_channel), &["mamba", "[3]"]);
    assert_refused(
        Mamba::new(4, MambaConfig { conv_width: 0, ..Default::default() }, rng),
        &["mamba", "positive"],
    );
    Ok(())
}
