//! NumPy's files: records with named fields, or a matrix.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use npyz::{DType, Endianness, Field, Order, TypeChar};

use super::table::{Array, Column, Kind, NumberType, Table, choose_columns};
use super::{Opened, Origin, Source};
use crate::data::events::ReadOptions;
use crate::data::files::Problem;
use crate::npy_header;

pub(super) use crate::npy_header::SIGNATURE;

pub(super) fn open(mut source: Source, origin: Origin, options: &ReadOptions) -> Result<Opened, Problem> {
    let header = npy_header::read(&mut source)?;
    let dtype = header.dtype();
    let bytes = dtype.num_bytes().filter(|_| !header.uses_pickled_array());
    let bytes = bytes.ok_or("it holds pickled objects; expected an array of numbers")?;
    let (table, stated_unit) = match (&dtype, header.shape()) {
        (DType::Record(fields), &[rows]) => {
            let (columns, unit) = choose_columns(&record_columns(fields), options)?;
            (Table { arrays: vec![Array { source, row_bytes: bytes }], columns, rows }, unit)
        }
        (DType::Plain(_), &[height, width]) => {
            let count = options.settle_columns(None)?.count as u64;
            let transposed = width != count && height == count;
            let (rows, count) = if transposed { (width, height) } else { (height, width) };
            let (columns, _) =
                choose_columns(&Column::of_matrix(count, bytes, number_type(&dtype))?, options)?;
            if transposed == (header.order() == Order::Fortran) {
                (
                    Table {
                        arrays: vec![Array { source, row_bytes: count as usize * bytes }],
                        columns,
                        rows,
                    },
                    None,
                )
            } else {
                (by_column(origin, source.position(), [rows, count, bytes as u64], columns)?, None)
            }
        }
        (_, shape) => {
            return Err(format!(
                "the array has shape {shape:?}; expected records, or a matrix with t, x, y and p"
            )
            .into());
        }
    };
    table.open(options.settle_sensor(None, None)?, options.settle_time_unit(stated_unit, None)?, options)
}

fn record_columns(fields: &[Field]) -> Vec<Column> {
    let mut offset = 0;
    let column = |field: &Field| {
        let column =
            Column { name: field.name.clone(), in_array: 0, offset, number_type: number_type(&field.dtype) };
        offset += field.dtype.num_bytes().unwrap_or(0);
        column
    };
    // Padding is a field without a name.
    fields.iter().map(column).filter(|column| !column.name.is_empty()).collect()
}

fn number_type(dtype: &DType) -> Option<NumberType> {
    let DType::Plain(plain) = dtype else { return None };
    let kind = match plain.type_char() {
        TypeChar::Int => Kind::Signed,
        TypeChar::Uint | TypeChar::Bool => Kind::Unsigned,
        TypeChar::Float => Kind::Float,
        _ => return None,
    };
    NumberType::new(kind, plain.num_bytes()?, plain.endianness() == Endianness::Big)
}

/// A matrix that is stored column by column from byte `start`, read in four places at once.
fn by_column(
    origin: Origin,
    start: u64,
    [rows, count, bytes]: [u64; 3],
    mut columns: [Column; 4],
) -> Result<Table, Problem> {
    if !origin.seekable {
        return Err(
            "it is stored column by column, which needs a file; save numpy.ascontiguousarray of shape (N, 4)"
                .into(),
        );
    }
    let found = origin.path.metadata()?.len().saturating_sub(start);
    if rows.checked_mul(count * bytes) != Some(found) {
        return Err(format!(
            "it is cut short or damaged: {found} bytes are not the {rows} events that its header states"
        )
        .into());
    }
    let mut arrays = Vec::new();
    for column in &mut columns {
        let mut file = File::open(origin.path)?;
        file.seek(SeekFrom::Start(start + column.offset as u64 * rows))?;
        (column.in_array, column.offset) = (arrays.len(), 0);
        arrays.push(Array { source: Source::new(file.take(rows * bytes)), row_bytes: bytes as usize });
    }
    Ok(Table { arrays, columns, rows })
}
