//! Events in binary rows of a fixed size, as NPY and HDF5 hold them.

use super::conversion::{Conversion, Number};
use super::{Decoder, OpenedInput, Packet, Source};
use crate::data::events::{ColumnOrder, ReadOptions, Sensor, TimeUnit};
use crate::data::files::Problem;

const MAX_ROW_BYTES: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Signed,
    Unsigned,
    Float,
}

/// How a number is stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct NumberType {
    kind: Kind,
    bytes: usize,
    big_endian: bool,
}

impl NumberType {
    /// `None` for a size that cannot be read.
    pub(super) fn new(kind: Kind, bytes: usize, big_endian: bool) -> Option<Self> {
        let readable = if kind == Kind::Float { matches!(bytes, 4 | 8) } else { matches!(bytes, 1..=8) };
        readable.then_some(Self { kind, bytes, big_endian })
    }

    /// The number at the start of `bytes`.
    fn read(self, bytes: &[u8]) -> Number {
        let bytes = bytes[..self.bytes].iter();
        let append = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
        let bits = if self.big_endian { bytes.fold(0, append) } else { bytes.rfold(0, append) };
        // Shifting up and back by this much extends the sign.
        let unused = 64 - 8 * self.bytes;
        match self.kind {
            Kind::Signed => Number::Integer(((bits << unused) as i64 >> unused).into()),
            Kind::Unsigned => Number::Integer(bits.into()),
            Kind::Float if self.bytes == 4 => Number::Float(f32::from_bits(bits as u32).into()),
            Kind::Float => Number::Float(f64::from_bits(bits)),
        }
    }
}

/// One value of each row.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Column {
    pub(super) name: String,
    /// Which of the table's arrays it is in.
    pub(super) array_index: usize,
    /// Where it starts in a row of that array.
    pub(super) offset: usize,
    /// `None` if it is not a readable number. That is an error only for t, x, y and p.
    pub(super) number_type: Option<NumberType>,
}

impl Column {
    /// The nameless columns of a matrix whose rows have `count` numbers.
    pub(super) fn of_matrix(
        count: u64,
        bytes: usize,
        number_type: Option<NumberType>,
    ) -> Result<Vec<Self>, String> {
        if count.saturating_mul(bytes.max(1) as u64) > MAX_ROW_BYTES as u64 {
            return Err(format!("its rows have {count} values; expected one event a row"));
        }
        let column = |index| Self { name: String::new(), array_index: 0, offset: index * bytes, number_type };
        Ok((0..count as usize).map(column).collect())
    }
}

/// A stream of rows of a fixed size.
pub(super) struct Array {
    pub(super) source: Source,
    pub(super) row_bytes: usize,
}

/// The columns of t, x, y and p, and the unit that the name of t states.
pub(super) fn choose_columns(
    columns: &[Column],
    options: &ReadOptions,
) -> Result<([Column; 4], Option<TimeUnit>), String> {
    let names: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();
    let order = options.resolve_columns(ColumnOrder::named(&names)).map_err(|problem| {
        if names.concat().is_empty() { problem } else { format!("it has the fields {names:?}: {problem}") }
    })?;
    if order.count != columns.len() {
        return Err(format!("it has {} columns, but the option --columns is {order}", columns.len()));
    }
    Ok((order.indices.map(|index| columns[index].clone()), order.time_unit_in(&names)))
}

/// One array of whole events, or one for each column.
pub(super) struct Table {
    pub(super) arrays: Vec<Array>,
    pub(super) columns: [Column; 4],
    pub(super) rows: u64,
}

impl Table {
    pub(super) fn open(
        self,
        sensor: Sensor,
        unit: TimeUnit,
        options: &ReadOptions,
    ) -> Result<OpenedInput, Problem> {
        let number_type = |index: usize| {
            let column = &self.columns[index];
            let name = ["t", "x", "y", "p"][index];
            let row_bytes = self.arrays[column.array_index].row_bytes;
            let number_type = column
                .number_type
                .ok_or(format!("`{name}` is not an integer or a float of 32 or 64 bits"))?;
            if row_bytes > MAX_ROW_BYTES {
                return Err(format!("a row has {row_bytes} bytes, and the limit is {MAX_ROW_BYTES}"));
            }
            if column.offset.saturating_add(number_type.bytes) > row_bytes {
                return Err(format!("`{name}` lies outside its row of {row_bytes} bytes"));
            }
            Ok(number_type)
        };
        let types = [number_type(0)?, number_type(1)?, number_type(2)?, number_type(3)?];
        // A timestamp in an integer of under 64 bits is taken for a counter of that width.
        let type_bits =
            (types[0].kind != Kind::Float && types[0].bytes < 8).then_some(8 * types[0].bytes as u32);
        let conversion = Conversion::new(unit, options.time_bits.or(type_bits))?;
        let count = Some(self.rows);
        let rows_left = self.rows;
        Ok(OpenedInput {
            decoder: Box::new(TableDecoder { table: self, types, conversion, rows_left }),
            sensor,
            count,
        })
    }
}

struct TableDecoder {
    table: Table,
    types: [NumberType; 4],
    conversion: Conversion,
    rows_left: u64,
}

impl Decoder for TableDecoder {
    fn decode(&mut self, packet: &mut Packet) -> Result<bool, Problem> {
        let Table { arrays, columns, rows: stated } = &mut self.table;
        if self.rows_left == 0 {
            if arrays[0].source.wait_for(1)? {
                return Err(format!("more data follows the {stated} events that its header states").into());
            }
            return Ok(false);
        }
        let mut rows = self.rows_left;
        for Array { source, row_bytes } in arrays.iter_mut() {
            if !source.wait_for(*row_bytes)? {
                let found = *stated - self.rows_left;
                return Err(format!(
                    "it is cut short: it has {found} of the {stated} events that its header states"
                )
                .into());
            }
            rows = rows.min((source.pending().len() / *row_bytes) as u64);
        }
        self.rows_left -= rows;

        let blocks: Vec<(&[u8], usize)> = arrays
            .iter_mut()
            .map(|array| (array.source.consume(rows as usize * array.row_bytes), array.row_bytes))
            .collect();
        for row in 0..rows as usize {
            let values = std::array::from_fn(|index| {
                let (block, row_bytes) = blocks[columns[index].array_index];
                self.types[index].read(&block[row * row_bytes + columns[index].offset..])
            });
            self.conversion.push(values, packet)?;
        }
        Ok(true)
    }
}
