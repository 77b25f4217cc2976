//! The metadata that says what a weight file is.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Result;
use crate::nn::Weights;

const KIND: &str = "oculograd.kind";
const VERSION: &str = "oculograd.version";
const CONTENT: &str = "oculograd.content";

/// A kind of safetensors file, whose metadata holds its kind, its version and a JSON description.
///
/// ```
/// # use oculograd::{nn::Weights, train::FileFormat};
/// const FORMAT: FileFormat = FileFormat { kind: "my model", version: 1 };
/// let file = FORMAT.stamp(Weights::default(), &[64, 4])?;
/// assert_eq!(FORMAT.content::<[usize; 2]>(&file)?, [64, 4]);
/// assert!(FileFormat { kind: "another model", version: 1 }.content::<[usize; 2]>(&file).is_err());
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileFormat {
    /// What the file is, as a phrase for messages: `training checkpoint`.
    pub kind: &'static str,
    /// The version that is written, and the newest that is read.
    pub version: u32,
}

impl FileFormat {
    /// Writes this format's kind and version, and `content` as JSON, into the metadata of `weights`.
    pub fn stamp(&self, mut weights: Weights, content: &impl Serialize) -> Result<Weights> {
        let content = serde_json::to_string(content).map_err(|error| weights.refuse(error))?;
        let entries = [(KIND, self.kind.into()), (VERSION, self.version.to_string()), (CONTENT, content)];
        weights.metadata.extend(entries.map(|(key, value)| (key.into(), value)));
        Ok(weights)
    }

    /// Whether the metadata of `weights` names any format.
    pub fn is_stamped(weights: &Weights) -> bool {
        [KIND, VERSION, CONTENT].iter().any(|&key| weights.metadata.contains_key(key))
    }

    pub(super) fn is_kind_of(&self, weights: &Weights) -> bool {
        weights.metadata.get(KIND).is_some_and(|kind| kind == self.kind)
    }

    /// The description in `weights`. Fails if they are of another kind, or of a newer version.
    pub fn content<T: DeserializeOwned>(&self, weights: &Weights) -> Result<T> {
        let Self { kind, version } = *self;
        let entry = |key| {
            let missing = || weights.refuse(format!("not a {kind}: its metadata has no {key}"));
            weights.metadata.get(key).ok_or_else(missing)
        };
        if entry(KIND)? != kind {
            return Err(weights.refuse(format!("this is a {}, not a {kind}", entry(KIND)?)));
        }
        let damaged = |error: &dyn std::error::Error| weights.refuse(format!("damaged metadata: {error}"));
        let found: u32 = entry(VERSION)?.parse().map_err(|error| damaged(&error))?;
        if found > version {
            let problem =
                format!("its format is version {found}, and this oculograd reads up to {version}; update it");
            return Err(weights.refuse(problem));
        }
        serde_json::from_str(entry(CONTENT)?).map_err(|error| damaged(&error))
    }
}
