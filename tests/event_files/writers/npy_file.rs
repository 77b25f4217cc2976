//! NumPy's NPY, version 1.0.

/// `descr`, `fortran_order` and `shape` are Python literals.
pub fn file(descr: &str, fortran_order: &str, shape: &str, data: impl IntoIterator<Item = u8>) -> Vec<u8> {
    let dictionary = format!("{{'descr': {descr}, 'fortran_order': {fortran_order}, 'shape': {shape}, }}");
    let width = (dictionary.len() + 11).next_multiple_of(64) - 11;
    let header = format!("{dictionary:width$}\n");
    let mut bytes =
        [&b"\x93NUMPY\x01\x00"[..], &(header.len() as u16).to_le_bytes(), header.as_bytes()].concat();
    bytes.extend(data);
    bytes
}
