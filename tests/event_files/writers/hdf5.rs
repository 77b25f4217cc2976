//! The layouts of events in HDF5.

use hdf5_pure::{AttrValue, CompoundTypeBuilder, Datatype, DeflateLevel, FileBuilder};

pub fn records(record: Datatype, bytes: Vec<u8>) -> Vec<u8> {
    let count = bytes.len() as u64 / u64::from(record.type_size());
    let mut file = FileBuilder::new();
    file.create_dataset("events").with_compound_data(record, bytes, count);
    file.finish().unwrap()
}

pub fn three_et_record() -> Datatype {
    CompoundTypeBuilder::new().u64_field("t").u64_field("x").u64_field("y").u64_field("p").build().unwrap()
}

pub fn three_et(rows: &[[i64; 4]]) -> Vec<u8> {
    records(three_et_record(), rows.as_flattened().iter().flat_map(|value| value.to_le_bytes()).collect())
}

/// A group of four arrays that states its sensor and its unit, nanoseconds.
pub fn arrays(group_name: &str, rows: &[[i64; 4]]) -> Vec<u8> {
    let mut file = FileBuilder::new();
    let mut group = file.create_group(group_name);
    group.set_attr("width", AttrValue::I64(346));
    // MATLAB makes every number a float.
    group.set_attr("height", AttrValue::F64(260.0));
    group.set_attr("time_unit", AttrValue::String("ns".into()));
    let times = Vec::from_iter(rows.iter().map(|row| row[0] * 1000));
    group.create_dataset("ts").with_i64_data(&times).with_chunks(&[7]).with_deflate(DeflateLevel::One);
    group.create_dataset("xs").with_u16_data(&Vec::from_iter(rows.iter().map(|row| row[1] as u16)));
    group.create_dataset("ys").with_f32_data(&Vec::from_iter(rows.iter().map(|row| row[2] as f32)));
    group.create_dataset("ps").with_i8_data(&Vec::from_iter(rows.iter().map(|row| 2 * row[3] as i8 - 1)));
    file.add_group(group.finish());
    file.finish().unwrap()
}

pub fn matrix(rows: &[[i64; 4]]) -> Vec<u8> {
    let mut file = FileBuilder::new();
    file.create_dataset("events").with_i64_data(rows.as_flattened()).with_shape(&[rows.len() as u64, 4]);
    file.finish().unwrap()
}
