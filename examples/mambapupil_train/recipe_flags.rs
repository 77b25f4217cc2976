//! The flags that change a tracker's recipe.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use clap::{ArgAction, Args, ValueEnum};
use oculograd::data::events::{Augment, Region, Representation};
use oculograd::models::mambapupil::{Architecture, Head, Ssm, TrackerConfig, TrackingLoss, TrackingRecipe};
use oculograd_cli::value_parsers::{named, named_set};

#[derive(Args)]
#[command(next_help_heading = "Network")]
pub struct RecipeFlags {
    /// The paper's network or one of its baselines
    #[arg(long, value_enum)]
    model: Option<Model>,
    /// Use past events only, so that the model can track live; implies --one-way, and narrows the standard network
    #[arg(long)]
    pub causal: bool,
    #[command(flatten)]
    layers: LayerFlags,
    /// What a frame's cells hold [default: bina-rep; voxel for cnn-gru]
    #[arg(long, value_enum, help_heading = "Frames")]
    representation: Option<RepresentationKind>,
    /// The bits of Bina-rep [default: 4], or the bins of a voxel grid [default: 3]
    #[arg(long, visible_alias = "bins", value_name = "N", help_heading = "Frames")]
    bits: Option<u32>,
    /// The 50 ms steps that the network sees at once
    #[arg(long, value_name = "STEPS", help_heading = "Frames")]
    window: Option<usize>,
    /// Where the eye is, in sensor pixels [default: the whole sensor]
    #[arg(long, value_name = "X,Y,WIDTH,HEIGHT", help_heading = "Frames")]
    roi: Option<Region>,
    /// The steps from one training window to the next
    #[arg(long, value_name = "STEPS", help_heading = "Training")]
    stride: Option<usize>,
    /// The paper's shift, flip, time-shift and cutout; phase, speed, reverse, affine, noise and decoy; or none
    #[arg(long, value_name = "LIST", value_parser = named_set::<Augment>, help_heading = "Training")]
    augment: Option<BTreeSet<Augment>>,
    /// The share of training windows that show the synthetic eye in place of the data
    #[arg(long, value_name = "0..1", help_heading = "Training")]
    synthetic_share: Option<f64>,
    /// The mean distance of the authors' code, or the root mean square of their paper
    #[arg(long, value_name = "mean-distance|root-mean-square", value_parser = named::<TrackingLoss>)]
    #[arg(help_heading = "Training")]
    loss: Option<TrackingLoss>,
}

/// The flags for the layers of MambaPupil, which the baselines do not take.
#[derive(Args, Default, PartialEq)]
struct LayerFlags {
    /// The channels of the three convolutions
    #[arg(long, num_args = 3, action = ArgAction::Set, value_names = ["A", "B", "C"])]
    channels: Option<Vec<usize>>,
    /// The size of the GRU's state
    #[arg(long, value_name = "N")]
    hidden: Option<usize>,
    /// Run the GRU forward in time only
    #[arg(long)]
    one_way: bool,
    /// What follows the GRU: a Mamba block, the bare state-space model, or nothing
    #[arg(long, value_name = "on|bare|off", value_parser = named::<Ssm>)]
    ssm: Option<Ssm>,
    /// The paper's two numbers, or a map of where the pupil may be
    #[arg(long, value_name = "point|heat-map", value_parser = named::<Head>)]
    head: Option<Head>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Model {
    Mambapupil,
    CnnGru,
    ConvLstm,
}

#[derive(Clone, Copy, ValueEnum)]
enum RepresentationKind {
    BinaRep,
    Voxel,
    Frame,
}

impl RecipeFlags {
    /// `recipe` with the changes that were asked for.
    pub fn adjust(&self, recipe: TrackingRecipe) -> Result<TrackingRecipe> {
        Ok(TrackingRecipe {
            tracker: self.tracker(recipe.tracker)?,
            region: self.roi.or(recipe.region),
            stride: self.stride.unwrap_or(recipe.stride),
            augment: self.augment.clone().unwrap_or(recipe.augment),
            synthetic_share: self.synthetic_share.unwrap_or(recipe.synthetic_share),
            loss: self.loss.unwrap_or(recipe.loss),
            ..recipe
        })
    }

    fn tracker(&self, mut tracker: TrackerConfig) -> Result<TrackerConfig> {
        match (self.model, tracker.network) {
            (None, _)
            | (Some(Model::Mambapupil), Architecture::MambaPupil(_))
            | (Some(Model::CnnGru), Architecture::CnnGru) => {}
            (Some(Model::Mambapupil), _) => {
                bail!("--model is mambapupil, but --init or the checkpoint holds a baseline")
            }
            (Some(Model::CnnGru), _) => tracker = tracker.cnn_gru(),
            (Some(Model::ConvLstm), _) => tracker.network = Architecture::ConvLstm,
        }
        tracker.network = self.layers.adjust(tracker.network)?;
        tracker.frames.representation = self.representation(tracker.frames.representation)?;
        tracker.window = self.window.unwrap_or(tracker.window);
        ensure!(
            !self.causal || tracker.causal().is_live(),
            "--causal is for MambaPupil; the baselines cannot track live"
        );
        Ok(if self.causal { tracker.causal() } else { tracker })
    }

    fn representation(&self, current: Representation) -> Result<Representation> {
        let kind = match (self.representation, current) {
            // Naming the kind that a fine-tuned model has already keeps its bits.
            (None, _)
            | (Some(RepresentationKind::BinaRep), Representation::BinaRep { .. })
            | (Some(RepresentationKind::Voxel), Representation::Voxel { .. }) => current,
            (Some(RepresentationKind::BinaRep), _) => Representation::PAPER,
            (Some(RepresentationKind::Voxel), _) => Representation::CHALLENGE,
            (Some(RepresentationKind::Frame), _) => Representation::Frame,
        };
        Ok(match (kind, self.bits) {
            (_, None) => kind,
            (Representation::BinaRep { .. }, Some(bits)) => Representation::BinaRep { bits },
            (Representation::Voxel { .. }, Some(bins)) => Representation::Voxel { bins },
            _ => bail!(
                "--bits is for --representation bina-rep or voxel; a frame counts a whole step's events"
            ),
        })
    }
}

impl LayerFlags {
    fn adjust(&self, architecture: Architecture) -> Result<Architecture> {
        let Architecture::MambaPupil(mut network) = architecture else {
            ensure!(
                *self == Self::default(),
                "the baselines take no --channels, --hidden, --one-way, --ssm or --head"
            );
            return Ok(architecture);
        };
        network.channels = self.channels.as_deref().map_or(Ok(network.channels), TryInto::try_into)?;
        network.hidden = self.hidden.unwrap_or(network.hidden);
        network.two_way &= !self.one_way;
        network.ssm = self.ssm.unwrap_or(network.ssm);
        network.head = self.head.unwrap_or(network.head);
        Ok(Architecture::MambaPupil(network))
    }
}
