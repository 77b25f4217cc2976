//! Reads and writes the header of an NPY file, as `numpy.lib.format` specifies it.
//!
//! A file starts with a signature, a version and the length of the header. The header is the text of a Python
//! dictionary, such as `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`. The elements follow it.

use std::error::Error;
use std::io::{self, ErrorKind, Read, Write};

pub(crate) const SIGNATURE: &[u8] = b"\x93NUMPY";
/// NumPy's own limit.
const MAX_HEADER_BYTES: usize = 10_000;
/// A field's shape or title is four brackets deep. This also bounds the parser's recursion.
const MAX_NESTING: usize = 4;
/// The elements start at a multiple of this many bytes.
const ALIGNMENT: usize = 64;
const TIME_UNITS: [&str; 13] = ["Y", "M", "W", "D", "h", "m", "s", "ms", "us", "ns", "ps", "fs", "as"];
const TOO_LARGE: &str = "its shape is impossibly large";

pub(crate) struct Header {
    pub(crate) element: ElementType,
    pub(crate) fortran_order: bool,
    /// The product of the sizes fits a `u64`.
    pub(crate) shape: Vec<u64>,
}

/// NumPy's dtype.
pub(crate) enum ElementType {
    Scalar(Scalar),
    #[cfg_attr(not(feature = "eye"), expect(dead_code, reason = "only event files hold records"))]
    Record {
        fields: Vec<Field>,
        bytes: usize,
    },
}

/// A type without fields.
pub(crate) struct Scalar {
    /// As the header has it, such as `<f4`.
    pub(crate) type_string: String,
    pub(crate) kind: ScalarKind,
    pub(crate) bytes: usize,
    pub(crate) big_endian: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum ScalarKind {
    Bool,
    Signed,
    Unsigned,
    Float,
    /// Complex numbers, dates, strings and raw bytes.
    Other,
}

/// A named part of a record. Padding is not a field.
#[cfg_attr(not(feature = "eye"), expect(dead_code, reason = "only event files hold records"))]
pub(crate) struct Field {
    pub(crate) name: String,
    pub(crate) offset: usize,
    /// `None` for a sub-array or a nested record.
    pub(crate) scalar: Option<Scalar>,
}

/// Writes a header of version 1.0, for elements in C order.
pub(crate) fn write(writer: &mut dyn Write, type_string: &str, shape: &[usize]) -> io::Result<()> {
    const VERSION: [u8; 2] = [1, 0];
    let sizes: String = shape.iter().map(|size| format!("{size}, ")).collect();
    let dictionary = format!("{{'descr': '{type_string}', 'fortran_order': False, 'shape': ({sizes}), }}");
    let prefix_bytes = SIGNATURE.len() + VERSION.len() + size_of::<u16>();
    let length = (prefix_bytes + dictionary.len() + 1).next_multiple_of(ALIGNMENT) - prefix_bytes;
    writer.write_all(SIGNATURE)?;
    writer.write_all(&VERSION)?;
    writer.write_all(&u16::try_from(length).map_err(io::Error::other)?.to_le_bytes())?;
    writeln!(writer, "{dictionary:<width$}", width = length - 1)
}

/// Takes the header from `reader`, and no byte more.
pub(crate) fn read(reader: &mut dyn Read) -> Result<Header, Box<dyn Error>> {
    let text = read_text(reader)?;
    let Literal::Dictionary(entries) = Parser::parse(&text)? else {
        return Err(unreadable("it is not a dictionary").into());
    };
    let value_of = |key: &str| {
        // As in Python, the last of equal keys wins.
        let entry = entries.iter().rfind(|(name, _)| matches!(name, Literal::String(name) if *name == key));
        entry.map(|(_, value)| value).ok_or_else(|| unreadable(&format!("it has no '{key}'")))
    };
    let fortran_order = match value_of("fortran_order")? {
        Literal::Word("True") => true,
        Literal::Word("False") => false,
        _ => return Err(unreadable("'fortran_order' is neither True nor False").into()),
    };
    let shape = parse_shape(value_of("shape")?)?;
    Ok(Header { element: ElementType::parse(value_of("descr")?)?, fortran_order, shape })
}

/// Reads up to the end of the header, and returns the dictionary's text.
fn read_text(reader: &mut dyn Read) -> Result<String, Box<dyn Error>> {
    let mut signature = Vec::new();
    reader.take(SIGNATURE.len() as u64).read_to_end(&mut signature)?;
    if signature != SIGNATURE {
        return Err("it does not start as an NPY file does".into());
    }
    let mut fill = |buffer: &mut [u8]| {
        reader.read_exact(buffer).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => io::Error::other("it is cut short inside the header"),
            _ => error,
        })
    };
    let mut version = [0; 2];
    fill(&mut version)?;
    let mut length = [0; 4];
    match version {
        [1, 0] => fill(&mut length[..2])?,
        [2 | 3, 0] => fill(&mut length)?,
        [major, minor] => {
            return Err(format!("it is NPY version {major}.{minor}; expected 1.0, 2.0 or 3.0").into());
        }
    }
    let length = u32::from_le_bytes(length) as usize;
    if length > MAX_HEADER_BYTES {
        return Err(format!("its header claims {length} bytes, and the limit is {MAX_HEADER_BYTES}").into());
    }
    let mut text = vec![0; length];
    fill(&mut text)?;
    match String::from_utf8(text) {
        Ok(text) => Ok(text),
        // Before version 3, NumPy writes the names of fields in Latin-1.
        Err(error) if version[0] < 3 => Ok(error.into_bytes().into_iter().map(char::from).collect()),
        Err(_) => Err(unreadable("it is not UTF-8").into()),
    }
}

fn unreadable(cause: &str) -> String {
    format!("its NPY header cannot be read: {cause}")
}

fn parse_shape(literal: &Literal) -> Result<Vec<u64>, String> {
    let Literal::Sequence(sizes) = literal else { return Err(unreadable("a shape is not a tuple")) };
    let parse_size = |size: &Literal| {
        let digits = match size {
            // Python 2 writes a long integer as `10L`.
            Literal::Word(word) => word.strip_suffix('L').unwrap_or(word),
            _ => "",
        };
        if !is_decimal(digits) {
            return Err("its shape is not in plain decimal numbers");
        }
        digits.parse::<u64>().map_err(|_| TOO_LARGE)
    };
    let shape = sizes.iter().map(parse_size).collect::<Result<Vec<_>, _>>()?;
    shape.iter().try_fold(1u64, |product, &size| product.checked_mul(size.max(1))).ok_or(TOO_LARGE)?;
    Ok(shape)
}

fn is_decimal(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

impl ElementType {
    fn parse(descr: &Literal) -> Result<Self, String> {
        match descr {
            Literal::String("|O" | "<O" | ">O") => {
                Err("it holds pickled objects; expected an array of numbers".into())
            }
            Literal::String(text) => Scalar::parse(text)
                .map(Self::Scalar)
                .ok_or_else(|| unreadable(&format!("{text:?} is not a type string such as \"<f4\""))),
            Literal::Sequence(entries) => Self::parse_record(entries),
            _ => Err(unreadable("a dtype is neither a type string nor a list of fields")),
        }
    }

    /// Each entry is `(name, dtype)` or `(name, dtype, shape)`, and starts where the one before it ends.
    fn parse_record(entries: &[Literal]) -> Result<Self, String> {
        let malformed = || unreadable("a field is neither (name, dtype) nor (name, dtype, shape)");
        let mut fields = Vec::new();
        let mut offset = 0usize;
        for entry in entries {
            let (name, descr, shape) = match entry.items() {
                [name, descr] => (name, descr, Vec::new()),
                [name, descr, shape] => (name, descr, parse_shape(shape)?),
                _ => return Err(malformed()),
            };
            // A name may be `(title, name)`. The Python packages aedat and faery give their polarity a title.
            let ((&Literal::String(name), _) | (_, &[_, Literal::String(name)])) = (name, name.items())
            else {
                return Err(malformed());
            };
            let (scalar, element_bytes) = match Self::parse(descr)? {
                Self::Scalar(scalar @ Scalar { bytes, .. }) => (Some(scalar), bytes),
                Self::Record { bytes, .. } => (None, bytes),
            };
            let is_padding = name.is_empty();
            if !is_padding {
                fields.push(Field { name: name.into(), offset, scalar: scalar.filter(|_| shape.is_empty()) });
            }
            let count = usize::try_from(shape.iter().product::<u64>()).ok();
            let bytes = count.and_then(|count| count.checked_mul(element_bytes));
            offset = bytes
                .and_then(|bytes| offset.checked_add(bytes))
                .ok_or("its records are impossibly large")?;
        }
        Ok(Self::Record { fields, bytes: offset })
    }
}

impl Scalar {
    /// A type string is a byte order, a letter and a size. That of a date or a duration ends in a unit: `<M8[us]`.
    fn parse(type_string: &str) -> Option<Self> {
        let mut characters = type_string.chars();
        let byte_order = characters.next()?;
        let letter = characters.next()?;
        let digits = match letter {
            'm' | 'M' => {
                let (digits, unit) = characters.as_str().strip_suffix(']')?.split_once('[')?;
                TIME_UNITS.contains(&unit).then_some(digits)?
            }
            _ => characters.as_str(),
        };
        let size: usize = digits.parse().ok().filter(|_| is_decimal(digits))?;
        let (kind, bytes) = match (letter, size) {
            ('b', 1) => (ScalarKind::Bool, size),
            ('i', 1 | 2 | 4 | 8) => (ScalarKind::Signed, size),
            ('u', 1 | 2 | 4 | 8) => (ScalarKind::Unsigned, size),
            ('f', 2 | 4 | 8 | 16) => (ScalarKind::Float, size),
            ('c', 8 | 16 | 32) | ('m' | 'M', 8) | ('S' | 'a' | 'V', _) => (ScalarKind::Other, size),
            // The size counts UTF-32 characters.
            ('U', _) => (ScalarKind::Other, size.checked_mul(4)?),
            _ => return None,
        };
        let big_endian = match byte_order {
            '<' => false,
            '>' => true,
            '|' if bytes == 1 || matches!(letter, 'S' | 'a' | 'V') => false,
            _ => return None,
        };
        Some(Self { type_string: type_string.into(), kind, bytes, big_endian })
    }
}

/// The Python literals that a header is made of.
enum Literal<'a> {
    String(&'a str),
    /// A number, `True`, `False` or `None`, left for its user to interpret.
    Word(&'a str),
    /// A tuple or a list.
    Sequence(Vec<Self>),
    Dictionary(Vec<(Self, Self)>),
}

impl Literal<'_> {
    /// Empty unless it is a sequence.
    fn items(&self) -> &[Self] {
        if let Self::Sequence(items) = self { items } else { &[] }
    }
}

/// A recursive-descent parser of [`Literal`]s.
struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn parse(text: &'a str) -> Result<Literal<'a>, String> {
        if text.contains('\\') {
            return Err("its header has an escaped character".into());
        }
        let mut parser = Self { rest: text, depth: 0 };
        let literal = parser.literal()?;
        if !parser.rest.trim_ascii().is_empty() {
            return Err(parser.expected("the end"));
        }
        Ok(literal)
    }

    fn literal(&mut self) -> Result<Literal<'a>, String> {
        for quote in ['\'', '"'] {
            if self.accept(quote) {
                let (text, rest) =
                    self.rest.split_once(quote).ok_or_else(|| self.expected("a closed string"))?;
                self.rest = rest;
                return Ok(Literal::String(text));
            }
        }
        if self.accept('{') {
            return self.items_until('}', Self::key_and_value).map(Literal::Dictionary);
        }
        for (open, close) in [('(', ')'), ('[', ']')] {
            if self.accept(open) {
                return self.items_until(close, Self::literal).map(Literal::Sequence);
            }
        }
        let is_in_word = |character: char| character.is_ascii_alphanumeric() || "_.+-".contains(character);
        let length = self.rest.find(|character| !is_in_word(character)).unwrap_or(self.rest.len());
        if length == 0 {
            return Err(self.expected("a value"));
        }
        let (word, rest) = self.rest.split_at(length);
        self.rest = rest;
        Ok(Literal::Word(word))
    }

    fn key_and_value(&mut self) -> Result<(Literal<'a>, Literal<'a>), String> {
        let key = self.literal()?;
        if !self.accept(':') {
            return Err(self.expected("`:`"));
        }
        Ok((key, self.literal()?))
    }

    /// The comma-separated items after an opening bracket, and the bracket that closes them.
    fn items_until<T>(
        &mut self,
        close: char,
        item: fn(&mut Self) -> Result<T, String>,
    ) -> Result<Vec<T>, String> {
        if self.depth == MAX_NESTING {
            return Err("its header is nested too deeply".into());
        }
        self.depth += 1;
        let mut items = Vec::new();
        while !self.accept(close) {
            items.push(item(self)?);
            // `(3)` is not a tuple.
            let may_close = close != ')' || items.len() > 1;
            if !(self.accept(',') || may_close && self.rest.starts_with(close)) {
                return Err(self.expected("`,`"));
            }
        }
        self.depth -= 1;
        Ok(items)
    }

    /// Skips white space, and then `symbol` if it comes next.
    fn accept(&mut self, symbol: char) -> bool {
        self.rest = self.rest.trim_ascii_start();
        let after = self.rest.strip_prefix(symbol);
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    fn expected(&self, what: &str) -> String {
        let found: String = self.rest.trim_ascii().chars().take(20).collect();
        unreadable(&format!("expected {what}, but found {found:?}"))
    }
}
