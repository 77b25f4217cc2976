//! Replaying a call that PyTorch recorded. `tools/fixtures/recording.py` describes the keys.

use std::collections::BTreeMap;

use oculograd::nn::{Module, Weights};
use oculograd::{Result, Tensor, TensorOptions};

use super::harness::{difference, largest};

/// One recorded call.
pub struct Recorded<'a> {
    pub file: &'a Weights,
    pub name: &'a str,
    /// What to replay it in.
    pub options: TensorOptions,
}

/// How far one of our tensors is from PyTorch's.
#[derive(Debug)]
pub struct Gap {
    pub key: String,
    pub size: f64,
    /// The largest magnitude in PyTorch's tensor.
    pub scale: f64,
}

impl Recorded<'_> {
    /// The tensors of one section, by the rest of their keys.
    pub fn section(&self, section: &str) -> Weights {
        let prefix = format!("{}/{section}/", self.name);
        self.file
            .tensors
            .iter()
            .filter_map(|(key, x)| Some((key.strip_prefix(&prefix)?.into(), x.clone())))
            .collect()
    }

    /// The tensors of a numbered section, in the dtype and on the device of the replay.
    pub fn operands(&self, section: &str) -> Result<Vec<Tensor>> {
        let convert = |x: &Tensor| x.to_dtype(self.options.dtype)?.to_device(self.options.device);
        self.section(section).tensors.values().map(convert).collect()
    }

    /// Gives `module` the weights that PyTorch started from. That fails unless both have the same keys.
    pub fn load(&self, module: &dyn Module) -> Result<()> {
        module.to_dtype(self.options.dtype)?;
        module.to_device(self.options.device)?;
        module.load(&self.section("before"))
    }

    /// Compares `ours` with all that a section holds.
    pub fn gaps(&self, section: &str, ours: &BTreeMap<String, Tensor>) -> Vec<Gap> {
        let gap = |(key, theirs): (String, Tensor)| Gap {
            size: ours.get(&key).map_or(f64::INFINITY, |ours| difference(ours, &theirs)),
            scale: largest(&theirs),
            key: format!("{}/{section}/{key}", self.name),
        };
        self.section(section).tensors.into_iter().map(gap).collect()
    }

    /// Runs forward and backward, and compares the output, the gradients and the buffers.
    pub fn replay(
        &self,
        module: &dyn Module,
        forward: &dyn Fn(&[Tensor]) -> Result<Tensor>,
    ) -> Result<Vec<Gap>> {
        self.load(module)?;
        let inputs = self.operands("input")?.iter().map(Tensor::with_grad).collect::<Result<Vec<_>>>()?;
        assert!(!inputs.is_empty(), "{} was not recorded", self.name);
        let output = forward(&inputs)?;
        let gradients = output.backward_with(&self.operands("upstream")?[0])?;

        let numbered = inputs.into_iter().enumerate().map(|(number, x)| (number.to_string(), x));
        let variables = numbered.chain(module.state().into_iter().map(|(key, param)| (key, param.tensor())));
        let gradients = variables.filter_map(|(key, x)| Some((key, gradients.get(&x)?.clone()))).collect();
        assert!(self.section("gradient").tensors.keys().eq(BTreeMap::keys(&gradients)), "{}", self.name);
        let sections = [
            ("output", [("0".into(), output)].into()),
            ("gradient", gradients),
            ("after", module.weights().tensors),
        ];
        Ok(sections.iter().flat_map(|(section, ours)| self.gaps(section, ours)).collect())
    }
}
