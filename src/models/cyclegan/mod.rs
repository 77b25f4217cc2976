//! The CycleGAN of Fuhl et al. (2019), which segments an eye by translating its image into its masks.
//!
//! A [`SegmentationTask`] trains the networks by a [`SegmentationRecipe`], and a [`Segmenter`] uses the result.
//!
//! ```no_run
//! use oculograd::Device;
//! use oculograd::data::eyes::GreyImage;
//! use oculograd::models::cyclegan::{EyeMeasurements, Segmenter};
//!
//! let segmenter = Segmenter::load("model.safetensors", Device::Cpu)?;
//! let masks = segmenter.segment(&GreyImage::read("eye.png")?)?;
//! println!("{:?}", EyeMeasurements::of(&masks).pupil);
//! # Ok::<(), oculograd::Error>(())
//! ```

mod measurements;
mod network;
mod pairs;
mod recipe;
mod scores;
mod segmenter;
mod step;
mod task;

pub use measurements::EyeMeasurements;
pub use network::{CycleGanConfig, Discriminator, Generator};
pub use recipe::SegmentationRecipe;
pub use scores::{ImageScore, MaskScores};
pub use segmenter::{Segmenter, SegmenterConfig};
pub use step::{CycleGan, CycleGanLosses, CycleGanTrainer, StepConfig};
pub use task::SegmentationTask;
