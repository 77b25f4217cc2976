//! The lines of a text, as they arrive.

use super::Source;
use crate::data::files::Problem;
use crate::data::text;

/// Lines that end in LF, CRLF or CR. A line is complete at its CR, so that a live stream need not send more.
pub(super) struct Lines {
    source: Source,
    /// The number of the line that [`Self::next`] last read or failed on, counted from 1.
    pub(super) number: usize,
    after_carriage_return: bool,
}

impl Lines {
    pub(super) fn new(source: Source) -> Self {
        Self { source, number: 0, after_carriage_return: false }
    }

    /// What has arrived, from the start of the next line.
    pub(super) fn pending(&self) -> &[u8] {
        let pending = self.source.pending();
        pending.strip_prefix(b"\n").filter(|_| self.after_carriage_return).unwrap_or(pending)
    }

    /// Whether the next line has arrived whole.
    pub(super) fn has_next(&self) -> bool {
        self.pending().iter().any(is_line_end)
    }

    /// Takes the next line, which is this many of the [pending](Self::pending) bytes and ends in LF.
    pub(super) fn skip(&mut self, bytes: usize) {
        self.source.consume(self.source.pending().len() - self.pending().len() + bytes);
        self.number += 1;
        self.after_carriage_return = false;
    }

    /// Waits for the next line.
    pub(super) fn next(&mut self) -> Result<Option<&str>, Problem> {
        self.number += 1;
        if self.after_carriage_return && self.source.starts_with(b"\n")? {
            self.source.consume(1);
        }
        let mut searched = 0;
        let length = loop {
            let pending = self.source.pending();
            let found = pending[searched..].iter().position(is_line_end);
            searched = found.map_or(pending.len(), |index| searched + index + 1);
            text::check_line_length(searched)?;
            if found.is_some() || !self.source.wait_for(searched + 1)? {
                break searched;
            }
        };
        let line = self.source.consume(length);
        self.after_carriage_return = line.ends_with(b"\r");
        let line = str::from_utf8(line).map_err(|_| {
            "it is not UTF-8 text, nor a format that its first bytes show; one without a header needs the option --format"
        })?;
        Ok((length > 0).then(|| line.trim_start_matches('\u{feff}').trim_end_matches(['\n', '\r'])))
    }
}

fn is_line_end(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}
