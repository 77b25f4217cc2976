//! NumPy's files: records with named fields, or a matrix.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use super::table::{Array, Column, Kind, NumberType, Table, choose_columns};
use super::{OpenedInput, Origin, Source};
use crate::data::events::ReadOptions;
use crate::data::files::Problem;
use crate::npy_header::{self, ElementType, Field, Scalar, ScalarKind};

pub(super) use crate::npy_header::SIGNATURE;

pub(super) fn open(
    mut source: Source,
    origin: Origin,
    options: &ReadOptions,
) -> Result<OpenedInput, Problem> {
    let header = npy_header::read(&mut source)?;
    let (table, stated_unit) = match (&header.element, &header.shape[..]) {
        (ElementType::Record { fields, bytes }, &[rows]) => {
            let columns: Vec<Column> = fields.iter().map(field_column).collect();
            let (columns, unit) = choose_columns(&columns, options)?;
            (Table { arrays: vec![Array { source, row_bytes: *bytes }], columns, rows }, unit)
        }
        (ElementType::Scalar(scalar), &[height, width]) => {
            let expected_columns = options.resolve_columns(None)?.count as u64;
            let transposed = width != expected_columns && height == expected_columns;
            let (rows, count) = if transposed { (width, height) } else { (height, width) };
            let columns = Column::of_matrix(count, scalar.bytes, number_type(scalar))?;
            let (columns, _) = choose_columns(&columns, options)?;
            let stored_by_event = transposed == header.fortran_order;
            let table = if stored_by_event {
                let row_bytes = count as usize * scalar.bytes;
                Table { arrays: vec![Array { source, row_bytes }], columns, rows }
            } else {
                open_column_major(origin, source.position(), [rows, count, scalar.bytes as u64], columns)?
            };
            (table, None)
        }
        (_, shape) => {
            return Err(format!(
                "the array has shape {shape:?}; expected records, or a matrix with t, x, y and p"
            )
            .into());
        }
    };
    table.open(options.resolve_sensor(None, None)?, options.resolve_time_unit(stated_unit, None)?, options)
}

fn field_column(field: &Field) -> Column {
    let number_type = field.scalar.as_ref().and_then(number_type);
    Column { name: field.name.clone(), array_index: 0, offset: field.offset, number_type }
}

fn number_type(scalar: &Scalar) -> Option<NumberType> {
    let kind = match scalar.kind {
        ScalarKind::Signed => Kind::Signed,
        ScalarKind::Unsigned | ScalarKind::Bool => Kind::Unsigned,
        ScalarKind::Float => Kind::Float,
        ScalarKind::Other => return None,
    };
    NumberType::new(kind, scalar.bytes, scalar.big_endian)
}

/// A matrix that is stored column by column from byte `start`, read through one file handle for each of t, x,
/// y and p.
fn open_column_major(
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
        column.array_index = arrays.len();
        column.offset = 0;
        arrays.push(Array { source: Source::new(file.take(rows * bytes)), row_bytes: bytes as usize });
    }
    Ok(Table { arrays, columns, rows })
}
