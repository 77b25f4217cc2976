//! Events in binary rows of a fixed size, as NPY and HDF5 hold them.

use std::slice::Chunks;

use super::conversion::{Conversion, Number};
use super::{Decoder, OpenedInput, Packet, Source};
use crate::data::events::ReadOptions;
use crate::data::events::io::read_options::{Stated, TableSettings};
use crate::data::files::Problem;

const MAX_ROW_BYTES: usize = 1 << 16;
/// Few enough that their values stay in the cache.
const BATCH_ROWS: u64 = 2048;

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

    /// Replaces `out` with the number at the start of each row.
    fn read_all(self, rows: Chunks<u8>, out: &mut Vec<Number>) {
        out.clear();
        match self.bytes {
            // With a constant size, reading a number is one load.
            1 => out.extend(rows.map(|row| self.read(&row[..1]))),
            2 => out.extend(rows.map(|row| self.read(&row[..2]))),
            4 => out.extend(rows.map(|row| self.read(&row[..4]))),
            8 => out.extend(rows.map(|row| self.read(&row[..8]))),
            bytes => out.extend(rows.map(|row| self.read(&row[..bytes]))),
        }
    }

    #[inline(always)]
    fn read(self, bytes: &[u8]) -> Number {
        let mut word = [0; 8];
        word[..bytes.len()].copy_from_slice(bytes);
        let unused = 64 - 8 * bytes.len();
        let bits =
            if self.big_endian { u64::from_be_bytes(word) >> unused } else { u64::from_le_bytes(word) };
        match self.kind {
            // Shifting up and back extends the sign.
            Kind::Signed => Number::Integer((bits << unused) as i64 >> unused),
            Kind::Unsigned => bits.try_into().map_or(Number::Float(bits as f64), Number::Integer),
            Kind::Float if bytes.len() == 4 => Number::Float(f32::from_bits(bits as u32).into()),
            Kind::Float => Number::Float(f64::from_bits(bits)),
        }
    }
}

/// The number that `bytes` are, if they are just one.
pub(super) fn read_scalar(number_type: Option<NumberType>, bytes: &[u8]) -> Option<Number> {
    Some(number_type.filter(|number_type| number_type.bytes == bytes.len())?.read(bytes))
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

/// One array of whole events, or one for each column.
pub(super) struct Table {
    pub(super) arrays: Vec<Array>,
    pub(super) columns: Vec<Column>,
    pub(super) rows: u64,
}

impl Table {
    pub(super) fn open(mut self, stated: Stated, options: &ReadOptions) -> Result<OpenedInput, Problem> {
        let names = Vec::from_iter(self.columns.iter().map(|column| &column.name));
        let TableSettings { columns: order, sensor, unit } = options.resolve_table(&names, stated)?;
        if order.count != names.len() {
            return Err(format!("it has {} columns, but the option --columns is {order}", names.len()).into());
        }
        self.columns = order.indices.map(|index| self.columns[index].clone()).into();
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
        let mut types = [number_type(0)?, number_type(1)?, number_type(2)?, number_type(3)?];
        // Some programs put a polarity of -1 into an unsigned type.
        if types[3].kind == Kind::Unsigned {
            types[3].kind = Kind::Signed;
        }
        // A timestamp in an integer of under 64 bits is taken for a counter of that width.
        let type_bits =
            (types[0].kind != Kind::Float && types[0].bytes < 8).then_some(8 * types[0].bytes as u32);
        let conversion = Conversion::new(unit, options.time_bits.or(type_bits), stated.offset)?;
        let rows = self.rows;
        let decoder =
            TableDecoder { table: self, types, conversion, rows_left: rows, values: Default::default() };
        Ok(OpenedInput { count: Some(rows), ..OpenedInput::new(Box::new(decoder), sensor) })
    }
}

struct TableDecoder {
    /// Its columns are t, x, y and p.
    table: Table,
    types: [NumberType; 4],
    conversion: Conversion,
    rows_left: u64,
    /// Those of the current rows, column by column.
    values: [Vec<Number>; 4],
}

impl Decoder for TableDecoder {
    fn decode(&mut self, packet: &mut Packet) -> Result<bool, Problem> {
        let Table { arrays, columns, rows: stated } = &mut self.table;
        if self.rows_left == 0 {
            for array in arrays {
                if array.source.wait_for(1)? {
                    return Err(
                        format!("more data follows the {stated} events that its header states").into()
                    );
                }
            }
            return Ok(false);
        }
        let mut rows = self.rows_left.min(BATCH_ROWS);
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
        for ((column, number_type), values) in columns.iter().zip(self.types).zip(&mut self.values) {
            let (block, row_bytes) = blocks[column.array_index];
            number_type.read_all(block[column.offset..].chunks(row_bytes), values);
        }
        let [t, x, y, p] = &self.values;
        for (((&t, &x), &y), &p) in t.iter().zip(x).zip(y).zip(p) {
            self.conversion.push([t, x, y, p], packet)?;
        }
        Ok(true)
    }
}
