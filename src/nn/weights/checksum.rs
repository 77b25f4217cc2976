//! The checksum of a tensor's bytes in a file.
//!
//! It is a field of the tensor's entry in the header. Other readers ignore it there, and unlike metadata it is not
//! carried along by a program that changes the tensor and saves it again.

/// Fletcher's two sums over little-endian 32-bit words, each modulo 2^64, in hexadecimal. The last word is padded
/// with zeros.
pub(super) fn fletcher(bytes: &[u8]) -> String {
    let (words, rest) = bytes.as_chunks::<4>();
    let mut last = [0; 4];
    last[..rest.len()].copy_from_slice(rest);
    let mut sum = 0u64;
    let mut sum_of_sums = 0u64;
    let mut add = |word: [u8; 4]| {
        sum = sum.wrapping_add(u32::from_le_bytes(word).into());
        sum_of_sums = sum_of_sums.wrapping_add(sum);
    };
    words.iter().copied().for_each(&mut add);
    if !rest.is_empty() {
        add(last);
    }
    format!("{sum:016x}{sum_of_sums:016x}")
}
