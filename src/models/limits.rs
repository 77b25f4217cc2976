//! Bounds on the sizes that a model file or a user may ask for, checked before anything is allocated.

/// Each entry is a name, a size and the most that it may be. Says which is the first out of range.
pub(super) fn check_sizes(sizes: &[(&str, usize, usize)]) -> Result<(), String> {
    match sizes.iter().find(|&&(_, size, most)| size == 0 || size > most) {
        Some((name, size, most)) => Err(format!("{name} must be 1 to {most}, not {size}")),
        None => Ok(()),
    }
}
