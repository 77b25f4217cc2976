//! Classifies images with a ResNet-18 that was trained in PyTorch.

mod model;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use image::imageops::FilterType;
use model::ResNet18;
use oculograd::nn::{Mode, Module};
use oculograd::{DType, Device, Rng, Tensor, no_grad};

const SIDE: usize = 224;
const EXAMPLES: &str = "Example:
  curl -LO https://huggingface.co/timm/resnet18.a1_in1k/resolve/main/model.safetensors
  resnet18 model.safetensors cat.jpg";

/// Print the likeliest ImageNet class of each image, or without images the network's layers.
#[derive(Parser)]
#[command(name = "resnet18", after_help = EXAMPLES)]
struct Flags {
    /// A safetensors file with the keys of torchvision or timm
    weights: PathBuf,
    images: Vec<PathBuf>,
}

fn main() -> Result<()> {
    let Flags { weights, images } = Flags::parse();
    let device = Device::best();
    let model = ResNet18::new(1000, &mut Rng::new(0))?;
    model.to_device(device)?;
    model.load_file(weights)?;
    if images.is_empty() {
        println!("{}", model.summary());
    }
    for path in images {
        let image = read(&path).with_context(|| path.display().to_string())?.to_device(device)?;
        let probabilities = no_grad(|| model.forward(&image, &mut Mode::Eval))?.softmax(1)?;
        let class = probabilities.argmax(1, false)?.item()?;
        let probability = probabilities.max()?.item()?;
        println!("{}: class {class}, {:.0}%", path.display(), 100.0 * probability);
    }
    Ok(())
}

/// The centre crop, normalised by ImageNet's mean and standard deviation.
fn read(path: &Path) -> Result<Tensor> {
    let square =
        image::open(path)?.resize_to_fill(SIDE as u32, SIDE as u32, FilterType::CatmullRom).into_rgb8();
    let colours =
        Tensor::from_slice(square.as_raw(), &[1, SIDE, SIDE, 3])?.to_dtype(DType::F32)?.div(255.0)?;
    let [mean, deviation] =
        [[0.485f32, 0.456, 0.406], [0.229, 0.224, 0.225]].map(|rgb| Tensor::from_slice(&rgb, &[3]));
    Ok(colours.sub(mean?)?.div(deviation?)?.permute(&[0, 3, 1, 2])?)
}
