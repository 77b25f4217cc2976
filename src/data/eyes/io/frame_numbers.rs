//! The numbers of frames in the names of their files.

use std::collections::HashSet;

fn numbers_in(name: &str) -> impl DoubleEndedIterator<Item = u64> {
    name.split(|letter: char| !letter.is_ascii_digit()).filter_map(|digits| digits.parse().ok())
}

pub(super) fn first_number(name: &str) -> Option<u64> {
    numbers_in(name).next()
}

/// The first number in each stem, or the last if the first does not tell them apart, as in `eye0_000012`.
pub(super) fn numbers_of_files(stems: &[String]) -> Vec<Option<u64>> {
    let firsts = Vec::from_iter(stems.iter().map(|stem| first_number(stem)));
    let mut seen = HashSet::new();
    if firsts.iter().flatten().all(|number| seen.insert(number)) {
        return firsts;
    }
    stems.iter().map(|stem| numbers_in(stem).next_back()).collect()
}
