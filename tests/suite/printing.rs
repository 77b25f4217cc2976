//! How tensors print.

use oculograd::{DType, Device, Result, Tensor};

use super::harness::tensor;

/// The lines above the one that describes the tensor.
fn cells(text: String) -> String {
    text.rsplit_once('\n').unwrap().0.into()
}

pub fn small_tensors_print_in_full_and_aligned(device: Device) -> Result<()> {
    let x = tensor(device, &[1.0, -20.5, f32::NAN, 0.25], &[2, 2])?.with_grad()?;
    let description = format!("Tensor([2, 2], f32, {device}, requires_grad)");
    assert_eq!(format!("{x:.2}"), format!("[[  1.00, -20.50],\n [   NaN,   0.25]]\n{description}"));
    assert_eq!(format!("{x:?}"), description);
    assert_eq!(cells(tensor(device, &[1.5e-7], &[])?.to_string()), "1.5000e-7");
    assert_eq!(cells(Tensor::arange(2, (DType::Bool, device))?.to_string()), "[false,  true]");
    assert_eq!(cells(Tensor::zeros(&[2, 1, 1], (DType::U8, device))?.to_string()), "[[[0]],\n\n [[0]]]");
    assert_eq!(cells(Tensor::zeros(&[2, 0], device)?.to_string()), "[]");
    Ok(())
}

pub fn large_tensors_print_their_edges(device: Device) -> Result<()> {
    let x = Tensor::arange(1200, (DType::I64, device))?.reshape(&[2, 600])?;
    let wide = "[[   0,    1,    2, ...,  597,  598,  599],\n [ 600,  601,  602, ..., 1197, 1198, 1199]]";
    assert_eq!(cells(x.to_string()), wide);
    assert!(cells(x.t()?.to_string()).contains(" [   2,  602],\n ...,\n [ 597, 1197],"));
    Ok(())
}
