//! What ffmpeg says while it decodes: each frame's timestamp, and whether something was wrong with it.

use std::io::{BufRead, BufReader, Read};
use std::sync::mpsc::Sender;

/// Words of a complaint about a picture itself. Others, about metadata and the like, are harmless.
const DAMAGE: [&str; 8] =
    ["overread", "error", "corrupt", "conceal", "invalid", "damaged", "bad vlc", "mismatch"];
const HARMLESS: [&str; 3] = ["app fields", "sei ", "mmco"];
/// It comes right before its frame, whereas a decoder's own complaints may come some frames earlier.
const CORRUPT_FRAME: &str = "corrupt decoded frame";
/// It is about a packet that gave no frame at all.
const NO_FRAME: [&str; 3] = ["error while decoding stream", "decoding error", "error submitting packet"];

pub(super) struct FrameNote {
    pub timestamp: Option<i64>,
    pub complaint: Option<String>,
}

/// Sends a note for each line of the filter `showinfo`, and gives the last error.
pub(super) fn follow(log: impl Read, reorders: bool, notes: &Sender<FrameNote>) -> String {
    let mut last_error = String::new();
    let mut complaint = None;
    for line in BufReader::new(log).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        if let Some(timestamp) = frame_timestamp(&line) {
            // Once nobody listens, the log is still read, or ffmpeg would block on it.
            let _ = notes.send(FrameNote { timestamp: timestamp.parse().ok(), complaint: complaint.take() });
            continue;
        }
        let Some((source, message)) =
            ["[error] ", "[fatal] ", "[warning] "].iter().find_map(|level| line.split_once(level))
        else {
            continue;
        };
        let has = |words: &[&str]| words.iter().any(|word| message.to_lowercase().contains(word));
        let is_error = !line.contains("[warning] ");
        if has(&NO_FRAME) {
            complaint = None;
        } else if has(&[CORRUPT_FRAME])
            || (is_error && !reorders && !source.is_empty() && has(&DAMAGE) && !has(&HARMLESS))
        {
            complaint.get_or_insert(message.trim().into());
        }
        if is_error {
            last_error = message.trim().into();
        }
    }
    last_error
}

fn frame_timestamp(line: &str) -> Option<&str> {
    let (_, fields) = line.strip_prefix("[Parsed_showinfo")?.split_once("[info] n:")?;
    fields.split_once(" pts:")?.1.split_whitespace().next()
}
