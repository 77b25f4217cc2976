//! NumPy's files: records with named fields, or a matrix.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use npyz::{DType, Endianness, Field, NpyHeader, Order, TypeChar};

use super::table::{Array, Column, Kind, NumberType, Table, choose_columns};
use super::{Opened, Origin, Source};
use crate::data::events::ReadOptions;
use crate::data::files::Problem;

pub(super) const SIGNATURE: &[u8] = b"\x93NUMPY";
/// NumPy's own limit.
const MAX_HEADER_BYTES: usize = 10_000;
/// A field with a shape is four brackets deep.
const MAX_NESTING: usize = 4;

pub(super) fn open(mut source: Source, origin: Origin, options: &ReadOptions) -> Result<Opened, Problem> {
    let header = read_header(&mut source)?;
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

fn read_header(source: &mut Source) -> Result<NpyHeader, Problem> {
    if !source.starts_with(SIGNATURE)? {
        return Err("it does not start as an NPY file does".into());
    }
    let (start, length) = match *source.peek(12, "the header")? {
        [.., 1, _, low, high, _, _] => (10, usize::from(u16::from_le_bytes([low, high]))),
        [.., a, b, c, d] => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        _ => unreachable!("12 bytes were asked for"),
    };
    // npyz allocates whatever length is claimed.
    if length > MAX_HEADER_BYTES {
        return Err(format!("its header claims {length} bytes, and the limit is {MAX_HEADER_BYTES}").into());
    }
    let mut header = source.read(start + length, "the header")?.to_vec();
    blank_titles(&mut header[start..]);
    check_dictionary(&String::from_utf8_lossy(&header[start..]))?;
    // A syntax error goes on to draw the whole header.
    let unreadable = |cause: std::io::Error| {
        format!("its NPY header cannot be read: {}", cause.to_string().lines().next().unwrap_or_default())
    };
    Ok(NpyHeader::from_reader(&header[..]).map_err(unreadable)?)
}

/// Leaves the name alone of each `('title', 'name')`, which npyz refuses. The Python packages aedat and faery
/// give their polarity a title.
fn blank_titles(mut dictionary: &mut [u8]) {
    let end_of =
        |text: &[u8], mark: &[u8]| Some(text.windows(mark.len()).position(|part| part == mark)? + mark.len());
    while let Some(title) = end_of(dictionary, b"(('") {
        dictionary = &mut dictionary[title - 2..];
        let Some((name, end)) = end_of(dictionary, b"',").zip(end_of(dictionary, b"')")) else { return };
        dictionary[..name].fill(b' ');
        dictionary[end - 1] = b' ';
    }
}

/// npyz takes time exponential in the nesting, and multiplies the shape without a check.
fn check_dictionary(text: &str) -> Result<(), &'static str> {
    let mut depth = 0usize;
    for character in text.split('\'').step_by(2).flat_map(str::chars) {
        match character {
            '(' | '[' | '{' if depth == MAX_NESTING => {
                return Err("its header is nested too deeply for events");
            }
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    let shape = text.rsplit("shape").next().and_then(|rest| rest.split(')').next()).unwrap_or_default();
    let mut sides = shape.split(|character: char| !character.is_ascii_digit()).flat_map(str::parse::<u64>);
    sides
        .try_fold(1u64, |product, side| product.checked_mul(side.max(1)))
        .map(drop)
        .ok_or("its shape is impossibly large")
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
