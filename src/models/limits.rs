//! Bounds on the sizes that a model file or a user may ask for, checked before anything is allocated.

/// Each entry is a name, a size and its maximum. The error describes the first that is 0 or too large.
pub(super) fn check_sizes(sizes: &[(&str, usize, usize)]) -> Result<(), String> {
    match sizes.iter().find(|&&(_, size, max)| size == 0 || size > max) {
        Some((name, size, max)) => Err(format!("{name} must be 1 to {max}, not {size}")),
        None => Ok(()),
    }
}
