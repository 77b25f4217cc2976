//! A file with the time of each frame.

use std::path::{Path, PathBuf};

use crate::data::events::TimeUnit;
use crate::data::files::{self, InFile};
use crate::data::table::{Row, TextTable, has_word};
use crate::data::text;
use crate::{DType, Error, Result, Tensor};

const TIME_WORDS: [&str; 8] = ["t", "ts", "time", "times", "timestamp", "timestamps", "seconds", "pts"];
/// Times without a unit are seconds. Frames that would then be further apart than this are more likely timed in
/// another unit.
const MAX_UNSTATED_STEP: f64 = 2.0;

/// The time of each frame of a video or a folder, from an NPY or a text file.
#[derive(Clone, Debug, PartialEq)]
pub struct Timestamps {
    path: PathBuf,
    seconds: Vec<f64>,
}

impl Timestamps {
    /// Reads one number for each frame. In a table with several columns of times, `column` names one. `unit` is
    /// needed unless they are seconds or the column's name states it.
    pub fn read(path: impl AsRef<Path>, column: Option<&str>, unit: Option<TimeUnit>) -> Result<Self> {
        let path = path.as_ref();
        let (times, stated_unit) = match &*files::extension(path) {
            "npy" => (read_array(path)?, None),
            _ => read_text(path, column)?,
        };
        let unit = match (stated_unit, unit) {
            (Some(stated), Some(given)) if stated != given => {
                return Err(Error::file(
                    path,
                    format!("the option --time-unit is {given}, but the file states {stated}"),
                ));
            }
            (None, None) => assume_seconds(&times).in_file(path)?,
            _ => stated_unit.or(unit).unwrap_or(TimeUnit::Seconds),
        };
        let per_second = 1e9 / unit.nanoseconds() as f64;
        Ok(Self { path: path.into(), seconds: times.into_iter().map(|time| time / per_second).collect() })
    }

    /// One for each frame.
    pub fn seconds(&self) -> &[f64] {
        &self.seconds
    }

    pub(super) fn check_count(&self, frames: usize) -> Result<()> {
        if self.seconds.len() == frames {
            return Ok(());
        }
        Err(Error::file(
            &self.path,
            format!("it has {} timestamps, but there are {frames} frames", self.seconds.len()),
        ))
    }
}

fn assume_seconds(times: &[f64]) -> Result<TimeUnit, String> {
    let mut steps = Vec::from_iter(times.windows(2).map(|pair| pair[1] - pair[0]));
    steps.sort_by(f64::total_cmp);
    match steps.get(steps.len() / 2) {
        Some(step) if *step > MAX_UNSTATED_STEP => Err(format!(
            "its times are {step} apart; give their unit with the option --time-unit: s, ms, us or ns"
        )),
        _ => Ok(TimeUnit::Seconds),
    }
}

fn read_array(path: &Path) -> Result<Vec<f64>> {
    let array = Tensor::read_npy(path)?;
    let times = array.to_dtype(DType::F64)?.to_vec::<f64>()?;
    if !matches!(array.shape(), [_] | [_, 1] | [1, _]) || times.iter().any(|time| !time.is_finite()) {
        return Err(Error::file(
            path,
            format!("expected one finite time for each frame; its shape is {:?}", array.shape()),
        ));
    }
    Ok(times)
}

fn read_text(path: &Path, wanted: Option<&str>) -> Result<(Vec<f64>, Option<TimeUnit>)> {
    let content = text::read(path)?;
    let mut table = TextTable::parse(&content).in_file(path)?;
    // One column with decimal commas looks like two.
    let lines = Vec::from_iter(text::lines(&content).map(|(_, line)| line.trim().trim_matches('"')));
    let heading =
        lines[..table.rows[0].line - 1].iter().rfind(|line| !line.is_empty()).copied().unwrap_or_default();
    if !heading.contains(text::SEPARATORS)
        && table.rows.iter().all(|row| text::number(lines[row.line - 1]).is_some())
    {
        table.rows.iter_mut().for_each(|row| row.cells = vec![lines[row.line - 1]]);
        table.header = vec![heading];
    }
    let column = time_column(&table, wanted).in_file(path)?;
    let unit_in = |cells: &[&str]| text::words(cells.get(column)?).last()?.parse().ok();
    // The files of mkvmerge are in milliseconds.
    let is_matroska =
        ["# timestamp format v2", "# timecode format v2"].iter().any(|start| content.starts_with(start));
    let unit =
        unit_in(&table.units).or(unit_in(&table.header)).or(is_matroska.then_some(TimeUnit::Milliseconds));
    let time = |row: &Row| row.number(column).map_err(|problem| Error::line(path, row.line, problem));
    Ok((table.rows.iter().map(time).collect::<Result<_>>()?, unit))
}

fn time_column(table: &TextTable, wanted: Option<&str>) -> Result<usize, String> {
    let names = &table.header;
    let counts_frames = |name: &&str| has_word(name, &["frame", "index"]) && !has_word(name, &TIME_WORDS);
    if wanted.is_none()
        && !names.iter().any(counts_frames)
        && table.rows.iter().all(|row| row.cells.len() == 1)
    {
        return Ok(0);
    }
    let is_time = |name: &str| match wanted {
        Some(wanted) => name.eq_ignore_ascii_case(wanted),
        None => has_word(name, &TIME_WORDS) || name.parse::<TimeUnit>().is_ok(),
    };
    match Vec::from_iter((0..names.len()).filter(|&column| is_time(names[column])))[..] {
        [only] => Ok(only),
        _ if names.is_empty() => {
            Err("it has several columns; name that of the times in a header, such as frame,time".into())
        }
        _ => {
            Err(format!("it has the columns {names:?}; name that of the times with the option --time-column"))
        }
    }
}
