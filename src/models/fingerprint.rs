//! Telling whether a run is resumed on the data that it began with.

use crc32fast::Hasher;

/// The number of `items`, and a checksum of all that `feed` gives of them.
pub(super) fn fingerprint<T>(items: &[T], noun: &str, feed: impl Fn(&T, &mut Hasher)) -> String {
    let mut checksum = Hasher::new();
    items.iter().for_each(|item| feed(item, &mut checksum));
    format!("{} {noun} with checksum {:08x}", items.len(), checksum.finalize())
}
