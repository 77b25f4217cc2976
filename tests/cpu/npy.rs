//! Tensors in NumPy's files.

use std::fs;

use oculograd::{DType, Device, Result, Rng, Tensor};
use tempfile::NamedTempFile;

use crate::npy_writer::file;
use crate::suite::harness::{assert_refused, bits, dtypes, values};

fn read(bytes: &[u8]) -> Result<Tensor> {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    Tensor::read_npy(&file)
}

#[test]
fn every_dtype_and_shape_comes_back() -> Result<()> {
    let (folder, x) =
        (tempfile::tempdir().unwrap(), Tensor::rand(&[2, 3, 4], DType::F64, &mut Rng::new(0))?.mul(3.0)?);
    let path = folder.path().join("x.npy");
    for dtype in dtypes(Device::Cpu).filter(|&dtype| dtype != DType::BF16) {
        for x in [x.permute(&[2, 0, 1])?, x.max()?, x.narrow(1, 0, 0)?] {
            let x = x.to_dtype(dtype)?;
            x.write_npy(&path)?;
            let back = Tensor::read_npy(&path)?;
            assert_eq!((back.dtype(), back.shape(), bits(&back)), (dtype, x.shape(), bits(&x)));
        }
    }
    assert_refused(x.to_dtype(DType::BF16)?.write_npy(&path), &["bf16", "to_dtype"]);
    Ok(())
}

#[test]
fn orders_byte_orders_and_narrow_integers_give_the_same_values() -> Result<()> {
    let (by_rows, by_columns) = ([1i8, 2, 3, -4, 5, 6], [1i8, -4, 2, 5, 3, 6]);
    let files = [
        file("'>f4'", "False", "(2, 3)", by_rows.into_iter().flat_map(|x| f32::from(x).to_be_bytes())),
        file("'<f8'", "True", "(2, 3)", by_columns.into_iter().flat_map(|x| f64::from(x).to_le_bytes())),
        file("'>i8'", "False", "(2, 3)", by_rows.into_iter().flat_map(|x| i64::from(x).to_be_bytes())),
        file("'>i2'", "True", "(2, 3)", by_columns.into_iter().flat_map(|x| i16::from(x).to_be_bytes())),
        file("'<i4'", "False", "(2, 3)", by_rows.into_iter().flat_map(|x| i32::from(x).to_le_bytes())),
        file("'|i1'", "False", "(2, 3)", by_rows.map(|x| x as u8)),
    ];
    for bytes in files {
        let x = read(&bytes)?;
        assert_eq!((x.dims()?, values(&x)), ([2, 3], by_rows.map(f64::from).into()));
    }
    Ok(())
}

#[test]
fn what_cannot_be_read_is_named() {
    let whole = file("'<f4'", "False", "(2,)", [0; 8]);
    (6..whole.len()).for_each(|len| assert_refused(read(&whole[..len]), &["cut short"]));
    assert_refused(read(b"PK\x03\x04 an archive"), &["NPY"]);
    assert_refused(read(&file("'<c8'", "False", "(1,)", [0; 8])), &["<c8"]);
    assert_refused(read(&file("[('x', '<f4')]", "False", "(1,)", [0; 4])), &["records"]);
    assert_refused(read(&file("'<u8'", "False", "(1,)", [255; 8])), &["beyond i64"]);
    assert_refused(read(&file("'<f4'", "False", "(1000000, 1000000)", [])), &["cut short"]);
    assert_refused(read(&file("'<f4'", "False", "(99999999999, 99999999999)", [])), &["impossibly large"]);
    assert_refused(read(&file("'<f4'", "False", "(0xffffffffff, 0xffffffffff)", [])), &["decimal"]);
    let hidden = format!("\"'\", 'x': {}{}", "[".repeat(40), "]".repeat(40));
    assert_refused(read(&file(&hidden, "False", "(1,)", [])), &["nested too deeply"]);
}
