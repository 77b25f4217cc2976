//! Telling from its name whose eye an image shows.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use oculograd::data::eyes::LabelledImage;
use regex::Regex;

/// What the pattern's first group matches in a file's stem, or without a group the whole pattern.
pub fn subject_of<'a>(sample: &'a LabelledImage, pattern: &Regex) -> Option<&'a str> {
    let found = pattern.captures(sample.name())?;
    found.get(usize::from(found.len() > 1)).map(|subject| subject.as_str())
}

/// The subjects of `samples`, at least two, in the order in which they first come.
pub fn subjects<'a>(
    samples: impl IntoIterator<Item = &'a LabelledImage>,
    pattern: &Regex,
) -> Result<Vec<&'a str>> {
    let (mut all, mut seen) = (Vec::new(), HashSet::new());
    for sample in samples {
        let subject = subject_of(sample, pattern)
            .with_context(|| format!("--subjects {pattern} does not match the image {}", sample.name()))?;
        all.extend(seen.insert(subject).then_some(subject));
    }
    ensure!(all.len() >= 2, "--subjects {pattern} finds only {all:?}, and two subjects or more are needed");
    Ok(all)
}

/// A test that holds for every other subject's images, or without a pattern for the first half of `samples`.
pub fn first_half(
    samples: &[LabelledImage],
    pattern: Option<&Regex>,
) -> Result<impl Fn(&LabelledImage) -> bool + use<>> {
    let half: Vec<&LabelledImage> = match pattern {
        Some(pattern) => {
            let chosen: HashSet<&str> = subjects(samples, pattern)?.into_iter().step_by(2).collect();
            samples
                .iter()
                .filter(|sample| subject_of(sample, pattern).is_some_and(|own| chosen.contains(own)))
                .collect()
        }
        None => samples[..samples.len().div_ceil(2)].iter().collect(),
    };
    let names: HashSet<String> = half.into_iter().map(|sample| sample.name().into()).collect();
    Ok(move |sample: &LabelledImage| names.contains(sample.name()))
}
