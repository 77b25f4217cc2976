//! Parsers for flags whose values are the serde names of an enum, as in a run's settings.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::de::DeserializeOwned;

pub fn named<T: DeserializeOwned>(name: &str) -> Result<T> {
    Ok(serde_json::from_value(name.into())?)
}

/// Names with commas between them, or `none`.
pub fn named_set<T: DeserializeOwned + Ord>(names: &str) -> Result<BTreeSet<T>> {
    names.split(',').filter(|&name| name != "none").map(named).collect()
}
