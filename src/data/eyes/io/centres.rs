//! Labels that give only the pupil's centre, as LPW, Swirski, ElSe and TEyeD have them, or any table with a header.

use std::collections::HashMap;
use std::path::Path;

use super::frame_numbers::{first_number, numbers_of_files};
use crate::data::files::{self, InFile};
use crate::data::table::{Row, TextTable, axis_column, has_word};
use crate::data::text;
use crate::{Error, Result};

/// ElSe's labels are at twice the images' scale, and count upward from the bottom of 288 rows.
const ELSE_HEIGHT: f64 = 288.0;
const FILE_WORDS: [&str; 6] = ["file", "filename", "name", "path", "image", "img"];
const FRAME_WORDS: [&str; 6] = ["frame", "framenumber", "index", "idx", "number", "nr"];
const TIME_WORDS: [&str; 4] = ["t", "time", "timestamp", "seconds"];

/// The labelled pupil centres of one video or folder of frames.
///
/// ```
/// # use oculograd::data::eyes::CentreLabels;
/// # let temporary = tempfile::tempdir().unwrap();
/// # let folder = temporary.path();
/// std::fs::write(folder.join("1.txt"), "310.5 200\n312 201\n").unwrap();
/// assert_eq!(CentreLabels::read(folder.join("1.txt"))?.get(1, None), Some([312.0, 201.0]));
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct CentreLabels {
    /// `None` for a row that says there is no pupil.
    centres: HashMap<Key, Option<[f64; 2]>>,
    /// Whether rows name their frame, or simply follow the frames.
    numbered: bool,
    /// The number of a video's first frame: 1 in TEyeD.
    first_frame: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Key {
    Frame(u64),
    Stem(String),
}

/// Which cell of a row holds what.
struct Columns {
    /// That of the frame's number, or of its file's name.
    key: Option<usize>,
    axes: [usize; 2],
    is_else: bool,
    /// Without a header, every row has this many numbers.
    count: Option<usize>,
}

impl CentreLabels {
    /// Reads a table whose header names x and y, and perhaps the frame or the file. Without such a header, the count
    /// of numbers in a row tells the format.
    ///
    /// | Format | Row |
    /// |---|---|
    /// | LPW | `x y`, one for every frame |
    /// | ElSe | `unused frame X Y`, with `x = X / 2` and `y = 288 - Y / 2`; the first line is not a row |
    /// | Swirski | `frame \| x y major minor angle` |
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let content = text::read(path)?;
        let table = TextTable::parse(&content).in_file(path)?;
        let columns = Columns::of(&table).map_err(|(line, problem)| Error::line(path, line, problem))?;
        let mut centres = HashMap::new();
        for (position, row) in (0..).zip(table.rows.iter().filter(|row| !columns.is_else || row.line > 1)) {
            let refuse = |problem| Error::line(path, row.line, problem);
            let centre = columns.centre(row).map_err(refuse)?;
            let key = columns.key.map_or(Some(Key::Frame(position)), |column| Key::parse(row.cell(column)));
            if key.is_none_or(|key| centres.insert(key, centre).is_some()) {
                let cell = row.cell(columns.key.unwrap_or(0));
                return Err(refuse(format!("{cell} is not a frame's number, or comes twice")));
            }
        }
        let is_teyed = ["angle", "center x"]
            .iter()
            .all(|name| table.header.iter().any(|cell| cell.eq_ignore_ascii_case(name)));
        let first_frame = u64::from(is_teyed && !centres.contains_key(&Key::Frame(0)));
        Ok(Self { centres, numbered: columns.key.is_some(), first_frame })
    }

    /// The number of labelled frames, with or without a pupil.
    pub fn count(&self) -> usize {
        self.centres.len()
    }

    /// Whether there must be a label for every frame.
    pub fn covers_every_frame(&self) -> bool {
        !self.numbered
    }

    /// The centre in the frame at `position`, counted from 0. Where rows are numbered, the number of an image is
    /// the first in its file's `name`, and that of a video's frame is its position.
    pub fn get(&self, position: usize, name: Option<&str>) -> Option<[f64; 2]> {
        let number = match name.filter(|_| self.numbered) {
            Some(name) => first_number(name),
            None => Some(position as u64 + self.first_frame),
        };
        self.find(number, name.map(|name| files::stem(name.as_ref()))).flatten()
    }

    /// For each frame of a whole sequence, by the name of its file if it has one of its own: its label if it has
    /// one, which is `None` where there is no pupil.
    pub fn for_frames(&self, names: &[Option<String>]) -> Vec<Option<Option<[f64; 2]>>> {
        let stems: Option<Vec<String>> =
            names.iter().map(|name| Some(files::stem(name.as_ref()?.as_ref()))).collect();
        let numbers = match &stems {
            Some(stems) if self.numbered => numbers_of_files(stems),
            _ => (0..names.len() as u64).map(Some).collect(),
        };
        // A table whose last frame is one past the last that there is counts from 1.
        let has = |frame: u64| self.centres.contains_key(&Key::Frame(frame));
        let counts_from_one = self.first_frame == 1 || (!has(0) && has(names.len() as u64));
        let starts_at_zero = numbers.contains(&Some(0)) && !numbers.contains(&Some(names.len() as u64));
        let shift = u64::from(counts_from_one && starts_at_zero);
        let label = |(position, number): (usize, Option<u64>)| {
            self.find(
                number.map(|number| number + shift),
                stems.as_ref().map(|stems| stems[position].clone()),
            )
        };
        numbers.into_iter().enumerate().map(label).collect()
    }

    fn find(&self, number: Option<u64>, stem: Option<String>) -> Option<Option<[f64; 2]>> {
        let keys = stem.map(Key::Stem).into_iter().chain(number.map(Key::Frame));
        keys.filter_map(|key| self.centres.get(&key).copied()).next()
    }
}

impl Key {
    fn parse(cell: &str) -> Option<Self> {
        match text::number(cell) {
            Some(number) => (number >= 0.0 && number.fract() == 0.0).then_some(Self::Frame(number as u64)),
            None => cell
                .rsplit(['/', '\\'])
                .next()
                .filter(|name| !name.is_empty())
                .map(|name| Self::Stem(files::stem(name.as_ref()))),
        }
    }
}

impl Columns {
    fn of(table: &TextTable) -> Result<Self, (usize, String)> {
        let names = &table.header;
        let last = &table.rows[table.rows.len() - 1];
        let find = |words: &[&str]| {
            let is_filled = |column| !last.cell(column).is_empty();
            let is_about = |name| has_word(name, words) && !has_word(name, &TIME_WORDS);
            (0..names.len()).find(|&column| is_about(names[column]) && is_filled(column))
        };
        let Some(axes @ [x, _]) =
            axis_column("x", names).zip(axis_column("y", names)).map(<[usize; 2]>::from)
        else {
            if names.iter().any(|name| has_word(name, &["x", "y", "row", "col", "column"])) {
                return Err((
                    table.header_line,
                    "the header does not name x and y once each; rename its columns".into(),
                ));
            }
            return Self::by_count(last);
        };
        if has_word(names[x], &["norm", "normalized", "normalised"]) {
            return Err((
                table.header_line,
                format!("`{}` is a share of the image, and pixels are needed", names[x]),
            ));
        }
        let is_known =
            |name| [&FILE_WORDS[..], &FRAME_WORDS, &TIME_WORDS].iter().any(|words| has_word(name, words));
        if names.len() == 4 && axes == [2, 3] && !is_known(names[0]) && has_word(names[1], &["number"]) {
            return Self::by_count(last);
        }
        Ok(Self { key: find(&FILE_WORDS).or(find(&FRAME_WORDS)), axes, is_else: false, count: None })
    }

    fn by_count(last: &Row) -> Result<Self, (usize, String)> {
        let count = last.cells.len();
        let (key, axes) = match count {
            2 => (None, [0, 1]),
            4 => (Some(1), [2, 3]),
            6 => (Some(0), [1, 2]),
            _ => {
                let problem = format!(
                    "it has {count} numbers; LPW has 2, ElSe 4 and Swirski 6, and others need a header with x and y"
                );
                return Err((last.line, problem));
            }
        };
        Ok(Self { key, axes, is_else: count == 4, count: Some(count) })
    }

    fn centre(&self, row: &Row) -> Result<Option<[f64; 2]>, String> {
        if let Some(count) = self.count.filter(|&count| count != row.cells.len()) {
            return Err(format!("it has {} numbers, and the last row {count}", row.cells.len()));
        }
        if self.axes.iter().all(|&column| text::is_blank(row.cell(column))) {
            return Ok(None);
        }
        Ok(match [row.number(self.axes[0])?, row.number(self.axes[1])?] {
            // What detectors and TEyeD write for a closed eye.
            [0.0, 0.0] | [-1.0, -1.0] => None,
            [x, y] if self.is_else => Some([x / 2.0, ELSE_HEIGHT - y / 2.0]),
            centre => Some(centre),
        })
    }
}
