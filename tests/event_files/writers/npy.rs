//! Events in NumPy's NPY.

pub use super::npy_file::file;

pub fn padded_records(rows: &[[i64; 4]]) -> Vec<u8> {
    let descr = "[('x', '<u2'), ('y', '>i2'), ('p', '|b1'), ('', '|V3'), ('t', '<i8')]";
    let record = |&[t, x, y, p]: &[i64; 4]| {
        let flag_and_padding = [p as u8, 9, 9, 9];
        [&(x as u16).to_le_bytes()[..], &(y as i16).to_be_bytes(), &flag_and_padding, &t.to_le_bytes()]
            .concat()
    };
    file(descr, "False", &format!("({},)", rows.len()), rows.iter().flat_map(record))
}

/// The columns are x, y, p as -1 or 1, and t.
pub fn big_endian_seconds(rows: &[[i64; 4]]) -> Vec<u8> {
    let values =
        rows.iter().flat_map(|&[t, x, y, p]| [x as f64, y as f64, (2 * p - 1) as f64, t as f64 / 1e6]);
    file("'>f8'", "False", &format!("({}, 4)", rows.len()), values.flat_map(f64::to_be_bytes))
}

pub fn fortran_matrix(rows: &[[i64; 4]]) -> Vec<u8> {
    file("'<i8'", "True", &format!("({}, 4)", rows.len()), column_after_column(rows))
}

pub fn column_after_column(rows: &[[i64; 4]]) -> impl Iterator<Item = u8> {
    (0..4).flat_map(move |column| rows.iter().flat_map(move |row| row[column].to_le_bytes()))
}
