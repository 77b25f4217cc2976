//! NumPy's files: records with named fields, or a matrix.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use super::table::{Array, Column, Kind, NumberType, Table};
use super::{OpenedInput, Origin, Source};
use crate::data::events::ReadOptions;
use crate::data::events::io::read_options::Stated;
use crate::data::files::Problem;
use crate::npy_header::{self, ElementType, Field, Scalar, ScalarKind};

pub(super) use crate::npy_header::SIGNATURE;

/// The length of an NPY file, and a way to read it again from any byte.
pub(super) type Reopen<'a> = (u64, &'a dyn Fn(u64) -> io::Result<Box<dyn Read>>);

pub(super) fn open(source: Source, origin: Origin, options: &ReadOptions) -> Result<OpenedInput, Problem> {
    let reopen = |start| {
        let mut file = File::open(origin.path)?;
        file.seek(SeekFrom::Start(start))?;
        Ok(Box::new(file) as Box<dyn Read>)
    };
    let len = origin.seekable.then(|| origin.path.metadata()).transpose()?.map(|metadata| metadata.len());
    open_array(source, len.map(|len| (len, &reopen as _)), Stated::default(), options)
}

pub(super) fn open_array(
    mut source: Source,
    reopen: Option<Reopen>,
    stated: Stated,
    options: &ReadOptions,
) -> Result<OpenedInput, Problem> {
    let header = npy_header::read(&mut source)?;
    let table = match (&header.element, &header.shape[..]) {
        (ElementType::Record { fields, bytes }, &[rows]) => {
            let columns = fields.iter().map(field_column).collect();
            Table { arrays: vec![Array { source, row_bytes: *bytes }], columns, rows }
        }
        (ElementType::Scalar(scalar), &[height, width]) => {
            let order = options.resolve_table(&[""; 0], stated)?.columns;
            let transposed = width != order.count as u64 && height == order.count as u64;
            let (rows, count) = if transposed { (width, height) } else { (height, width) };
            let columns = Column::of_matrix(count, scalar.bytes, number_type(scalar))?;
            let mut table = Table { arrays: Vec::new(), columns, rows };
            // A wrong number of columns is refused when the table is opened.
            if transposed == header.fortran_order || count != order.count as u64 {
                table.arrays.push(Array { source, row_bytes: count as usize * scalar.bytes });
            } else {
                open_column_major(&mut table, reopen, source.position(), scalar.bytes, order.indices)?;
            }
            table
        }
        (_, shape) => {
            return Err(format!(
                "the array has shape {shape:?}; expected records, or a matrix with t, x, y and p"
            )
            .into());
        }
    };
    table.open(stated, options)
}

fn field_column(field: &Field) -> Column {
    let number_type = field.scalar.as_ref().and_then(number_type);
    Column { name: field.name.clone(), array_index: 0, offset: field.offset, number_type }
}

pub(super) fn number_type(scalar: &Scalar) -> Option<NumberType> {
    let kind = match scalar.kind {
        ScalarKind::Signed => Kind::Signed,
        ScalarKind::Unsigned | ScalarKind::Bool => Kind::Unsigned,
        ScalarKind::Float => Kind::Float,
        ScalarKind::Other => return None,
    };
    NumberType::new(kind, scalar.bytes, scalar.big_endian)
}

/// Gives each of the `used` columns a reader of its own, in a matrix that is stored column by column from byte
/// `start`.
fn open_column_major(
    table: &mut Table,
    reopen: Option<Reopen>,
    start: u64,
    bytes: usize,
    used: [usize; 4],
) -> Result<(), Problem> {
    let (len, reopen) = reopen.ok_or(
        "it is stored column by column, which needs a file; save numpy.ascontiguousarray of shape (N, 4)",
    )?;
    let rows = table.rows;
    let found = len.saturating_sub(start);
    if rows.checked_mul((table.columns.len() * bytes) as u64) != Some(found) {
        let problem = format!("{found} bytes are not the {rows} events that its header states");
        return Err(format!("it is cut short or damaged: {problem}").into());
    }
    let last = table.columns.len() - 1;
    for index in used {
        let column = &mut table.columns[index];
        let reader = reopen(start + column.offset as u64 * rows)?;
        // The last column is read to the very end, where an archive checks its sum.
        let source = Source::new(reader.take(rows * bytes as u64 + u64::from(index == last)));
        column.array_index = table.arrays.len();
        column.offset = 0;
        table.arrays.push(Array { source, row_bytes: bytes });
    }
    Ok(())
}
