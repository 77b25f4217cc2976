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

/// A file with exactly this header text, and two bytes of data.
fn with_header(major_version: u8, dictionary: &[u8]) -> Vec<u8> {
    let length = (dictionary.len() as u32).to_le_bytes();
    let length = if major_version == 1 { &length[..2] } else { &length[..] };
    [b"\x93NUMPY", &[major_version, 0][..], length, dictionary, &[7, 9]].concat()
}

#[test]
fn every_dtype_and_shape_comes_back() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let x = Tensor::rand(&[2, 3, 4], DType::F64, &mut Rng::new(0))?.mul(3.0)?;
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
    let by_rows = [1i8, 2, 3, -4, 5, 6];
    let by_columns = [1i8, -4, 2, 5, 3, 6];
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

#[test]
fn the_written_header_is_padded_to_64_bytes() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x.npy");
    Tensor::from_slice(&[7u8, 9], &[1, 2])?.write_npy(&path)?;
    let dictionary = format!("{:<117}\n", "{'descr': '|u1', 'fortran_order': False, 'shape': (1, 2, ), }");
    assert_eq!(fs::read(&path).unwrap(), with_header(1, dictionary.as_bytes()));
    Ok(())
}

#[test]
fn long_arrays_of_narrow_integers_are_read_whole() -> Result<()> {
    let x = read(&file("'>u2'", "False", "(20000,)", (0..20_000u16).flat_map(u16::to_be_bytes)))?;
    assert_eq!(x.to_vec::<i64>()?, Vec::from_iter(0..20_000));
    Ok(())
}

#[test]
fn a_header_may_be_spelled_in_any_way_that_python_reads() -> Result<()> {
    for dictionary in [
        "{'descr': '|u1', 'fortran_order': False, 'shape': (2,), }   \n",
        r#"{"shape":[2],"fortran_order":True,"descr":"<u1"}"#,
        "{ 'descr' : '|u1' ,\t'fortran_order' : False , 'shape' : ( 2L , ) , 'note': {'é': -1.5} }",
    ] {
        for version in 1..=3 {
            assert_eq!(read(&with_header(version, dictionary.as_bytes()))?.to_vec::<u8>()?, [7, 9]);
        }
    }
    Ok(())
}

#[test]
fn a_malformed_header_is_named() {
    for (descr, fortran_order, shape, cause) in [
        ("'|f4'", "False", "(1,)", "not a type string"),
        ("'<i3'", "False", "(1,)", "not a type string"),
        ("'<M8[x]'", "False", "(1,)", "not a type string"),
        ("'é'", "False", "(1,)", "not a type string"),
        ("4", "False", "(1,)", "neither a type string nor a list"),
        ("[('x',)]", "False", "(1,)", "a field is neither"),
        ("[('x', '<f8', (4611686018427387904,))]", "False", "(1,)", "impossibly large"),
        ("[('x', '|O')]", "False", "(1,)", "pickled"),
        (r"'\x3cf4'", "False", "(1,)", "escaped"),
        ("'<f4'", "0", "(1,)", "neither True nor False"),
        ("'<f4'", "False", "1", "not a tuple"),
        ("'<f4'", "False", "(1)", "expected `,`"),
        ("'<f4'", "False", "(1,,)", "expected a value"),
        ("'<f4'", "False", "(-1,)", "decimal"),
        ("'<f4'", "False", "(99999999999999999999,)", "impossibly large"),
    ] {
        assert_refused(read(&file(descr, fortran_order, shape, [0; 8])), &[cause]);
    }
    let whole = b"{'descr': '|u1', 'fortran_order': False, 'shape': (2,)}";
    for len in 0..whole.len() {
        assert_refused(read(&with_header(1, &whole[..len])), &["header cannot be read"]);
    }
    assert_refused(read(&with_header(4, whole)), &["version 4.0"]);
    assert_refused(read(&with_header(3, b"{'\xb5': 1}")), &["UTF-8"]);
    assert_refused(read(&with_header(1, b"{} {}")), &["expected the end"]);
    assert_refused(read(&with_header(1, b"{'fortran_order': False}")), &["no 'shape'"]);
}
