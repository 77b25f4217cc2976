//! Loading stored tensors into a module's parameters, like PyTorch's `load_state_dict`.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::path::Path;

use super::file::WeightFile;
use super::state_dict::Weights;
use crate::device::DType;
use crate::error::{Error, Result};
use crate::nn::Param;
use crate::tensor::Tensor;

const MAX_KEYS_SHOWN: usize = 5;

/// The keys that only one side has, from [`Module::load_partial`](crate::nn::Module::load_partial).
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
            let (shown, rest) = keys.split_at(keys.len().min(MAX_KEYS_SHOWN));
            let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
            (!keys.is_empty()).then(|| format!("{kind} keys: {}{more}", shown.join(", ")))
        };
        let lists = Vec::from_iter(
            [("missing", &self.missing), ("unexpected", &self.unexpected)].into_iter().filter_map(list),
        );
        f.write_str(&if lists.is_empty() { "all keys match".into() } else { lists.join("; ") })
    }
}

type NamedParams = [(String, Param)];

/// Compares keys, shapes and kinds of dtype before anything is loaded. If `strict`, the keys must all match.
fn check_compatible(
    state: &NamedParams,
    stored: &BTreeMap<&String, (DType, &[usize])>,
    strict: bool,
) -> Result<KeyReport, String> {
    let mut owners = HashMap::new();
    for (key, param) in state {
        if owners.insert(key, param.identity()).is_some_and(|owner| owner != param.identity()) {
            return Err(format!("two parameters of the model have the key {key}"));
        }
    }
    let matched = || state.iter().filter_map(|(key, param)| Some((key, param, stored.get(key)?)));
    let loaded_params: HashSet<_> = matched().map(|(_, param, _)| param.identity()).collect();
    let used_keys: HashSet<_> = matched().map(|(key, ..)| key).collect();
    let report = KeyReport {
        missing: state
            .iter()
            .filter(|(_, param)| !loaded_params.contains(&param.identity()) && !param.is_optional())
            .map(|(key, _)| key.clone())
            .collect(),
        unexpected: stored.keys().filter(|key| !used_keys.contains(*key)).map(|&key| key.clone()).collect(),
    };
    if strict && report != KeyReport::default() {
        return Err(report.to_string());
    }
    for (key, param, &(dtype, shape)) in matched() {
        let current = param.tensor();
        if shape != current.shape() || dtype.is_float() != current.dtype().is_float() {
            return Err(format!(
                "{key} is {dtype} {shape:?}, but the model has {} {:?}",
                current.dtype(),
                current.shape()
            ));
        }
    }
    Ok(report)
}

/// Refuses different values under the keys of one shared parameter. `read` is called for such keys only.
fn check_tied<'a>(
    matched: impl Iterator<Item = &'a (String, Param)>,
    read: &dyn Fn(&str) -> Result<Tensor>,
    refuse: &dyn Fn(String) -> Error,
) -> Result<()> {
    let mut first_keys = HashMap::new();
    for (key, param) in matched {
        let first = *first_keys.entry(param.identity()).or_insert(key);
        if first != key {
            let on_host = |key| read(key)?.converted(param.tensor().dtype())?.to_host();
            if on_host(first)?.host::<u8>() != on_host(key)?.host::<u8>() {
                return Err(refuse(format!("{first} and {key} differ, but are one parameter in the model")));
            }
        }
    }
    Ok(())
}

pub(in crate::nn) fn load(state: &NamedParams, weights: &Weights, strict: bool) -> Result<KeyReport> {
    let stored = weights.tensors.iter().map(|(key, x)| (key, (x.dtype(), x.shape())));
    let report =
        check_compatible(state, &stored.collect(), strict).map_err(|problem| weights.refuse(problem))?;
    let matched = || state.iter().filter(|(key, _)| weights.tensors.contains_key(key));
    check_tied(matched(), &|key| Ok(weights.tensors[key].detach()), &|problem| weights.refuse(problem))?;
    // All values are converted before any is replaced, so that an error leaves the module unchanged.
    let values = matched()
        .map(|(key, param)| Ok((param, param.convert_to_match(&weights.tensors[key])?)))
        .collect::<Result<Vec<_>>>()?;
    values.into_iter().for_each(|(param, value)| param.replace(value));
    Ok(report)
}

pub(in crate::nn) fn load_file(state: &NamedParams, path: &Path) -> Result<()> {
    let file = WeightFile::open(path).map_err(|problem| Error::file(path, problem))?;
    let stored = file.entries.iter().map(|(key, entry)| (key, (entry.dtype, &entry.shape[..])));
    check_compatible(state, &stored.collect(), true).map_err(|problem| Error::file(path, problem))?;
    let matched = || state.iter().filter(|(key, _)| file.entries.contains_key(key));
    let read = |key: &str| file.read(key).map_err(|problem| Error::file(path, problem));
    check_tied(matched(), &read, &|problem| Error::file(path, problem))?;
    for (key, _) in matched().filter(|(key, _)| file.entries[key].can_be_refused()) {
        read(key)?;
    }
    matched().try_for_each(|(key, param)| param.set(&read(key)?))
}
