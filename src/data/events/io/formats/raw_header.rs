//! The `% key value` lines that start a Prophesee RAW file.

use std::collections::HashMap;

use super::Source;
use crate::data::events::{EventFormat, Sensor};
use crate::data::files::Problem;

const MAX_BYTES: usize = 1 << 20;
/// Old headers state only a `system_ID`. These are the ones whose sensor Prophesee's own reader knows.
const VGA_SYSTEMS: [u32; 14] =
    [0x15, 0x17, 0x19, 0x1c, 0x1d, 0x21, 0x22, 0x23, 0x28, 0x29, 0x97, 0x99, 0xa1, 0xa2];
const HD_SYSTEMS: [u32; 8] = [0x1a, 0x1e, 0x1f, 0x27, 0x2e, 0x30, 0x31, 0x32];

pub(super) struct RawHeader {
    /// By key in lower case.
    values: HashMap<String, String>,
    pub(super) bytes: usize,
}

impl RawHeader {
    /// Reads the header, which may be empty, and leaves it in the source.
    pub(super) fn peek(source: &mut Source) -> Result<Self, Problem> {
        let mut header = Self { values: HashMap::new(), bytes: 0 };
        while let Some(end) = line_end(source, header.bytes)? {
            let line = String::from_utf8_lossy(&source.pending()[header.bytes + 2..end]);
            let (key, value) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
            if key.is_empty() || !key.is_ascii() {
                break;
            }
            header.bytes = end + 1;
            if key == "end" {
                break;
            }
            header.values.insert(key.to_lowercase(), value.trim().into());
        }
        Ok(header)
    }

    /// The encoding, as in `% format EVT3;height=720;width=1280` or the older `% evt 3.0`.
    pub(super) fn format(&self) -> Result<Option<EventFormat>, String> {
        let named = self.values.get("format").and_then(|format| format.split(';').next());
        let named = named.map(str::to_uppercase).filter(|name| name.starts_with("EVT"));
        match named.or_else(|| self.values.get("evt").map(|version| format!("EVT{version}"))).as_deref() {
            None => Ok(None),
            Some("EVT2" | "EVT2.0") => Ok(Some(EventFormat::Evt2)),
            Some("EVT3" | "EVT3.0") => Ok(Some(EventFormat::Evt3)),
            Some(other) => Err(format!("it is encoded as {other}; only EVT 2.0 and EVT 3.0 can be read")),
        }
    }

    pub(super) fn stated_sensor(&self) -> Result<Option<Sensor>, Problem> {
        let setting = |key| self.values.get("format")?.split(';').find_map(|part| part.strip_prefix(key));
        let sides =
            setting("width=").zip(setting("height=")).map(|(width, height)| format!("{width}x{height}"));
        Ok(sides.as_ref().or(self.values.get("geometry")).map(|size| size.parse()).transpose()?)
    }

    /// The sensor of the camera model that `system_ID` names.
    pub(super) fn default_sensor(&self) -> Option<Sensor> {
        // Another maker's numbers may mean something else.
        if self.values.get("integrator_name").is_some_and(|maker| maker != "Prophesee") {
            return None;
        }
        match self.values.get("system_id")?.parse().ok()? {
            system if VGA_SYSTEMS.contains(&system) => Some(Sensor { width: 640, height: 480 }),
            system if HD_SYSTEMS.contains(&system) => Some(Sensor { width: 1280, height: 720 }),
            _ => None,
        }
    }
}

/// Where the header line at `start` ends, if there is one. Old headers have no `% end`, and the first word of the
/// events may well begin with the byte of `%`.
fn line_end(source: &mut Source, start: usize) -> Result<Option<usize>, Problem> {
    for index in start..MAX_BYTES {
        match (index - start, source.byte_at(index)?) {
            (0, Some(b'%')) | (1, Some(b' ')) => {}
            (2.., Some(b'\n')) => return Ok(Some(index)),
            (2.., Some(b'\t' | b'\r' | b' '..)) => {}
            _ => return Ok(None),
        }
    }
    Err(format!("its header is longer than the limit of {} MiB", MAX_BYTES >> 20).into())
}
