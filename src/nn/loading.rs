//! Fitting stored tensors to a module's parameters.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::path::Path;

use super::weight_file::WeightFile;
use super::{Param, Weights};
use crate::device::DType;
use crate::error::{Error, Result};

const MOST_KEYS_SHOWN: usize = 5;

/// The keys that only one side has, from [`Module::load_partial`](super::Module::load_partial).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeyReport {
    /// Those of the module that got no value. A shared parameter needs one under only one of its keys.
    pub missing: Vec<String>,
    /// Those that the module has no use for.
    pub unexpected: Vec<String>,
}

/// The first few keys of each kind.
impl fmt::Display for KeyReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |(kind, keys): (&str, &Vec<String>)| {
            let (shown, rest) = keys.split_at(keys.len().min(MOST_KEYS_SHOWN));
            let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
            (!keys.is_empty()).then(|| format!("{kind} keys: {}{more}", shown.join(", ")))
        };
        let lists = Vec::from_iter(
            [("missing", &self.missing), ("unexpected", &self.unexpected)].into_iter().filter_map(list),
        );
        f.write_str(&if lists.is_empty() { "all keys match".into() } else { lists.join("; ") })
    }
}

type State = [(String, Param)];

fn compare(
    state: &State,
    stored: &BTreeMap<&String, (DType, &[usize])>,
    strict: bool,
) -> Result<KeyReport, String> {
    let found = || state.iter().filter_map(|(key, param)| Some((key, param, stored.get(key)?)));
    let served: HashSet<_> = found().map(|(_, param, _)| param.identity()).collect();
    let used: HashSet<_> = found().map(|(key, ..)| key).collect();
    let report = KeyReport {
        missing: state
            .iter()
            .filter(|(_, param)| !served.contains(&param.identity()))
            .map(|(key, _)| key.clone())
            .collect(),
        unexpected: stored.keys().filter(|key| !used.contains(*key)).map(|&key| key.clone()).collect(),
    };
    if strict && report != KeyReport::default() {
        return Err(report.to_string());
    }
    for (key, param, &(dtype, shape)) in found() {
        let own = param.tensor();
        if shape != own.shape() || dtype.is_float() != own.dtype().is_float() {
            return Err(format!(
                "{key} is {dtype} {shape:?}, but the model has {} {:?}",
                own.dtype(),
                own.shape()
            ));
        }
    }
    Ok(report)
}

pub(super) fn load(state: &State, weights: &Weights, strict: bool) -> Result<KeyReport> {
    let stored = weights.tensors.iter().map(|(key, x)| (key, (x.dtype(), x.shape())));
    let report = compare(state, &stored.collect(), strict).map_err(|problem| weights.refuse(problem))?;
    let found = state.iter().filter_map(|(key, param)| Some((param, weights.tensors.get(key)?)));
    let values =
        found.map(|(param, stored)| Ok((param, param.conform(stored)?))).collect::<Result<Vec<_>>>()?;
    values.into_iter().for_each(|(param, value)| param.replace(value));
    Ok(report)
}

pub(super) fn load_file(state: &State, path: &Path) -> Result<()> {
    let file = WeightFile::open(path).map_err(|problem| Error::file(path, problem))?;
    let stored = file.entries.iter().map(|(key, entry)| (key, (entry.dtype, &entry.shape[..])));
    compare(state, &stored.collect(), true).map_err(|problem| Error::file(path, problem))?;
    let mut found = state.iter().filter(|(key, _)| file.entries.contains_key(key));
    found.try_for_each(|(key, param)| {
        param.set(&file.read(key).map_err(|problem| Error::file(path, problem))?)
    })
}
