//! The three CycleGANs of Fuhl et al. (2019), which segment eye images, generate labelled ones, and clean them.
//!
//! | Trained by | Used through |
//! |---|---|
//! | [`SegmentationTask`] | [`Segmenter`] |
//! | [`GenerationTask`] | [`DataGenerator`] |
//! | [`RefinementTask`] | [`Refiner`] |
//!
//! [`Subjects`] splits images for cross-validation, [`add_training_images`] and [`add_corrupted_copies`] enlarge a
//! data set, and a [`Variant`] is one run of the paper's comparison.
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

mod dataset;
mod extra_data;
mod generation;
mod measurements;
mod network;
mod paired_losses;
mod pool;
mod recipe;
mod refinement;
mod scores;
mod segmentation;
mod subjects;
mod task;
mod trainer;
mod translator;
mod variant;

pub use extra_data::{add_corrupted_copies, add_training_images, find_leak};
pub use generation::{DataGenerator, Generation, GenerationTask};
pub use measurements::EyeMeasurements;
pub use network::{CycleGanConfig, Discriminator, Generator};
pub use pool::ImagePool;
pub use recipe::{CycleGanRecipe, Preset};
pub use refinement::{Refinement, RefinementEffect, RefinementTask, Refiner};
pub use scores::{CentreScorer, ImageScore, MaskScores};
pub use segmentation::{Segmentation, SegmentationTask, Segmenter};
pub use subjects::{SubjectError, Subjects, first_half, mean_over_folds};
pub use task::CycleGanTask;
pub use trainer::{CycleGan, CycleGanLosses, CycleGanTrainer, StepConfig};
pub use translator::TranslatorConfig;
pub use variant::{TrainingImages, Variant};
