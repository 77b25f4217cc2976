//! NumPy's archives.

use std::io::Write;

use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};

use super::npy_file;

/// A ZIP archive of `name.npy` files.
pub fn archive(arrays: &[(&str, Vec<u8>)], is_deflated: bool) -> Vec<u8> {
    let halves = |values: &[u16]| Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()));
    let words =
        |values: &[usize]| Vec::from_iter(values.iter().flat_map(|&value| (value as u32).to_le_bytes()));
    let mut files = Vec::new();
    let mut directory = Vec::new();
    for (name, bytes) in arrays {
        let name = format!("{name}.npy").into_bytes();
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(bytes).unwrap();
        let stored = if is_deflated { encoder.finish().unwrap() } else { bytes.clone() };
        let mut checksum = Crc::new();
        checksum.update(bytes);
        // What the local header and the directory's entry have in common.
        let common = [
            halves(&[20, 0, 8 * u16::from(is_deflated), 0, 0]),
            words(&[checksum.sum() as usize, stored.len(), bytes.len()]),
            halves(&[name.len() as u16, 0]),
        ]
        .concat();
        directory
            .extend([&b"PK\x01\x02\x14\0"[..], &common, &[0; 10], &words(&[files.len()]), &name].concat());
        files.extend([&b"PK\x03\x04"[..], &common, &name, &stored].concat());
    }
    let count = arrays.len() as u16;
    let end = [
        &b"PK\x05\x06"[..],
        &halves(&[0, 0, count, count]),
        &words(&[directory.len(), files.len()]),
        &[0; 2],
    ];
    [files, directory, end.concat()].concat()
}

pub fn integers(shape: &str, values: impl IntoIterator<Item = i64>) -> Vec<u8> {
    npy_file::file("'<i8'", "False", shape, values.into_iter().flat_map(i64::to_le_bytes))
}

/// One array each for t, x, y and p, in another order.
pub fn columns(rows: &[[i64; 4]]) -> Vec<(&'static str, Vec<u8>)> {
    let column = |index: usize| integers(&format!("({},)", rows.len()), rows.iter().map(|row| row[index]));
    vec![("x", column(1)), ("y", column(2)), ("t", column(0)), ("p", column(3))]
}
