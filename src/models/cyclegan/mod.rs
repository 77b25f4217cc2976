//! The three CycleGANs of Fuhl et al. (2019), which segment eye images, generate labelled ones, and clean them.
//!
//! | Trained by | Used through |
//! |---|---|
//! | [`SegmentationTask`] | [`Segmenter`] |
//! | [`GenerationTask`] | [`DataGenerator`] |
//! | [`RefinementTask`] | [`Refiner`] |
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

mod generation;
mod measurements;
mod network;
mod pair_losses;
mod pairs;
mod pool;
mod recipe;
mod refinement;
mod scores;
mod segmentation;
mod step;
mod task;
mod translator;

pub use generation::{DataGenerator, Generation, GenerationTask};
pub use measurements::EyeMeasurements;
pub use network::{CycleGanConfig, Discriminator, Generator};
pub use pool::ImagePool;
pub use recipe::{CycleGanRecipe, Preset};
pub use refinement::{Refinement, RefinementEffect, RefinementTask, Refiner};
pub use scores::{ImageScore, MaskScores};
pub use segmentation::{Segmentation, SegmentationTask, Segmenter};
pub use step::{CycleGan, CycleGanLosses, CycleGanTrainer, StepConfig};
pub use task::CycleGanTask;
pub use translator::TranslatorConfig;
