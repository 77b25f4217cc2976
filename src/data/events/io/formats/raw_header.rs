//! The `% key value` lines that start a Prophesee RAW or DAT file.

use std::collections::HashMap;

use super::Source;
use crate::data::events::{EventFormat, Sensor};
use crate::data::files::Problem;

const MAX_BYTES: usize = 1 << 20;
/// Old headers state only a `system_ID`. These are the ones whose sensor Prophesee's own reader knows.
const VGA_SYSTEMS: [u32; 14] =
    [0x15, 0x17, 0x19, 0x1c, 0x1d, 0x21, 0x22, 0x23, 0x28, 0x29, 0x97, 0x99, 0xa1, 0xa2];
const HD_SYSTEMS: [u32; 8] = [0x1a, 0x1e, 0x1f, 0x27, 0x2e, 0x30, 0x31, 0x32];
/// Those of them that record EVT 3.0. The others record EVT 2.0.
const EVT3_SYSTEMS: [u32; 6] = [0x1e, 0x28, 0x2e, 0x30, 0x31, 0x32];
/// Systems before this one swap the halves of a word in EVT 2.1.
const FIRST_LITTLE_ENDIAN_SYSTEM: u32 = 0x37;

pub(super) struct RawHeader {
    /// By key in lower case.
    values: HashMap<String, String>,
    pub(super) bytes: usize,
}

impl RawHeader {
    /// Reads the header, which may be empty, and leaves it in the source.
    pub(super) fn peek(source: &mut Source) -> Result<Self, Problem> {
        let mut header = Self { values: HashMap::new(), bytes: 0 };
        while let Some(end) = line_end(source, header.bytes, b"% ")? {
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

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    /// An option of the `format` line, or else a line of its own.
    fn setting(&self, key: &str) -> Option<&str> {
        let options = self.get("format").unwrap_or_default().split(';');
        options.filter_map(|option| option.strip_prefix(key)?.strip_prefix('=')).chain(self.get(key)).next()
    }

    /// The encoding, as in `% format EVT3;height=720;width=1280` or the older `% evt 3.0`.
    pub(super) fn stated_format(&self) -> Result<Option<EventFormat>, String> {
        let named = self.get("format").and_then(|format| format.split(';').next()).map(str::to_uppercase);
        let named =
            named.filter(|name| ["EVT", "HISTO", "DIFF", "AER"].iter().any(|kind| name.starts_with(kind)));
        match named.or_else(|| self.get("evt").map(|version| format!("EVT{version}"))).as_deref() {
            None => Ok(None),
            Some("EVT2" | "EVT2.0") => Ok(Some(EventFormat::Evt2)),
            Some("EVT21" | "EVT2.1") => Ok(Some(EventFormat::Evt21)),
            Some("EVT3" | "EVT3.0") => Ok(Some(EventFormat::Evt3)),
            Some(other) => Err(format!("it is encoded as {other}; only EVT 2.0, 2.1 and 3.0 can be read")),
        }
    }

    pub(super) fn stated_sensor(&self) -> Result<Option<Sensor>, Problem> {
        let sides = self.setting("width").zip(self.setting("height"));
        let size = sides.map(|(width, height)| format!("{width}x{height}"));
        Ok(size.as_deref().or(self.get("geometry")).map(str::parse).transpose()?)
    }

    /// The time that the file's own times count from, which faery writes.
    pub(super) fn offset_us(&self) -> Result<i64, String> {
        let parse =
            |text: &str| text.parse().map_err(|_| format!("its header's t0 is `{text}`, which is no time"));
        self.get("t0").map_or(Ok(0), parse)
    }

    /// Whether the words of EVT 2.1 have their upper half first.
    pub(super) fn has_swapped_halves(&self) -> bool {
        match self.setting("endianness") {
            Some(order) => order == "legacy",
            None => self.system().is_some_and(|system| system < FIRST_LITTLE_ENDIAN_SYSTEM),
        }
    }

    /// The camera model. Another maker's numbers may mean something else.
    fn system(&self) -> Option<u32> {
        let is_prophesee = self.get("integrator_name").is_none_or(|maker| maker == "Prophesee");
        self.get("system_id").filter(|_| is_prophesee)?.parse().ok()
    }

    pub(super) fn default_sensor(&self) -> Option<Sensor> {
        match self.system()? {
            system if VGA_SYSTEMS.contains(&system) => Some(Sensor { width: 640, height: 480 }),
            system if HD_SYSTEMS.contains(&system) => Some(Sensor { width: 1280, height: 720 }),
            _ => None,
        }
    }

    pub(super) fn default_format(&self) -> Option<EventFormat> {
        let system = self.system().filter(|_| self.default_sensor().is_some())?;
        Some(if EVT3_SYSTEMS.contains(&system) { EventFormat::Evt3 } else { EventFormat::Evt2 })
    }
}

/// Where the line at `start` ends, if it is text that begins with `prefix`. Old headers do not mark their end, and the
/// first word of the events may well begin with the same byte.
pub(super) fn line_end(source: &mut Source, start: usize, prefix: &[u8]) -> Result<Option<usize>, Problem> {
    for index in start..MAX_BYTES {
        match (prefix.get(index - start), source.byte_at(index)?) {
            (Some(&expected), Some(byte)) if byte == expected => {}
            (None, Some(b'\n')) => return Ok(Some(index)),
            (None, Some(b'\t' | b'\r' | b' '..)) => {}
            _ => return Ok(None),
        }
    }
    Err(format!("its header is longer than the limit of {} MiB", MAX_BYTES >> 20).into())
}
