//! The frames of a video, decoded by the `ffmpeg` program.

mod log;
mod probe;

use std::ffi::OsString;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, channel};
use std::thread::{self, JoinHandle};

use log::FrameNote;
use probe::{Probe, probe};

use super::images::{SampleRange, squared_size};
use crate::data::eyes::GreyImage;
use crate::data::files::InFile;
use crate::{Error, Result};

/// With one thread, a decoder's complaint comes right before its frame. The timestamps stay the container's.
const DECODING_ARGS: [&str; 7] = ["-nostdin", "-nostats", "-threads", "1", "-copyts", "-max_error_rate", "1"];
/// Every stored frame once, as bare pixels.
const OUTPUT_ARGS: [&str; 7] = ["-map", "0:v:0", "-fps_mode", "passthrough", "-f", "rawvideo", "-"];

/// An iterator over a video's frames in grey and with square pixels, one in memory at a time. It needs `ffmpeg` and
/// `ffprobe`, 5.1 or later, on the path. A damaged frame is an error, after which it goes on;
/// [`Frames`](crate::data::eyes::Frames) marks those instead, and gives each frame's time.
///
/// ```no_run
/// # use oculograd::data::eyes::Video;
/// for frame in Video::open("eye.mp4")? {
///     println!("{}", frame?.size());
/// }
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(Debug)]
pub struct Video {
    path: PathBuf,
    probe: Probe,
    ffmpeg: Child,
    output: ChildStdout,
    /// In a mutex only so that a video is `Sync`.
    notes: Mutex<Receiver<FrameNote>>,
    /// The thread that sends the notes, and returns ffmpeg's last error.
    log_reader: Option<JoinHandle<String>>,
    /// A frame that has been decoded, and waits for those before it that could not be.
    ahead: Option<(Option<i64>, Result<GreyImage>)>,
    /// How many of the container's timestamps have had their frame.
    matched: usize,
    /// Of the 16-bit frames so far.
    range: Option<SampleRange>,
}

/// A frame's time in seconds if the file has times, and its picture or what is wrong with it.
pub(super) type TimedFrame = (Option<f64>, Result<GreyImage>);

impl Video {
    /// Reads the container's index, and starts decoding.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        path.metadata().in_file(path)?;
        let probe = probe(path)?;
        // The frames get new times once their own are logged, since the output takes no two that are close together.
        let size = probe.size;
        let filters =
            format!("showinfo=checksum=0,settb=1,setpts=1000*N,scale={}:{}", size.width, size.height);
        let pixel_format = if probe.has_16_bits { "gray16le" } else { "gray" };
        let mut command = Command::new("ffmpeg");
        command.args(DECODING_ARGS).args(program("ffmpeg", "repeat+level+info", path).get_args());
        command.args(["-vf", &filters, "-pix_fmt", pixel_format]).args(OUTPUT_ARGS);
        let ffmpeg = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut ffmpeg = ffmpeg.map_err(|error| not_started(path, "ffmpeg", &error))?;
        let (output, log) = ffmpeg.stdout.take().zip(ffmpeg.stderr.take()).expect("both are piped");
        let (sender, notes) = channel();
        let reorders = probe.reorders;
        let log_reader = Some(thread::spawn(move || log::follow(log, reorders, &sender)));
        let notes = Mutex::new(notes);
        Ok(Self {
            path: path.into(),
            probe,
            ffmpeg,
            output,
            notes,
            log_reader,
            ahead: None,
            matched: 0,
            range: None,
        })
    }

    /// The mean number of frames a second. A frame's own time does not follow from it.
    pub fn frame_rate(&self) -> f64 {
        self.probe.frame_rate
    }

    /// The frames that the container holds, and about how many more it would if it were not cut short.
    pub(super) fn frame_counts(&self) -> [usize; 2] {
        [self.probe.frames, self.probe.lost_frames]
    }

    /// The container's frames in order, also those that cannot be decoded.
    pub(super) fn next_frame(&mut self) -> Result<Option<TimedFrame>> {
        if self.ahead.is_none() {
            self.ahead = self.decode()?;
        }
        let expected = self.probe.timestamps.get(self.matched).copied();
        if let Some((timestamp, _)) = self.ahead.as_mut().filter(|_| self.probe.times_go_by_position) {
            *timestamp = expected;
        }
        let is_missing = match &self.ahead {
            // If the decoder has times of its own making, nothing can be told from them.
            Some((decoded, _)) => decoded.zip(expected).is_some_and(|(decoded, expected)| {
                decoded > expected && self.probe.timestamps.binary_search(&decoded).is_ok()
            }),
            None => self.matched < self.probe.frames,
        };
        let missing = || (expected, Err(Error::file(&self.path, "a frame could not be decoded")));
        let frame = if is_missing { Some(missing()) } else { self.ahead.take() };
        self.matched += 1;
        let seconds =
            |timestamp: i64| self.probe.time_base.map(|[above, below]| timestamp as f64 * above / below);
        Ok(frame.map(|(timestamp, image)| (timestamp.and_then(seconds), image)))
    }

    fn decode(&mut self) -> Result<Option<(Option<i64>, Result<GreyImage>)>> {
        let size = self.probe.size;
        let mut bytes = vec![0; size.pixels() * if self.probe.has_16_bits { 2 } else { 1 }];
        if self.output.read_exact(&mut bytes).is_err() {
            return self.finish().map(|()| None);
        }
        let note = self.notes.get_mut().ok().and_then(|notes| notes.recv().ok());
        let FrameNote { timestamp, complaint } =
            note.ok_or_else(|| unreadable(&self.path, "it logged no frame"))?;
        if let Some(complaint) = complaint {
            let damaged = Error::file(&self.path, format!("a frame is damaged; ffmpeg says: {complaint}"));
            return Ok(Some((timestamp, Err(damaged))));
        }
        if self.probe.has_16_bits {
            let samples =
                Vec::from_iter(bytes.as_chunks().0.iter().map(|&pair| f32::from(u16::from_le_bytes(pair))));
            bytes = self.range.insert(SampleRange::of(&samples, false).joined(self.range)).greys(&samples);
        }
        Ok(Some((
            timestamp,
            Ok(GreyImage::new(size, bytes)?.stretched(squared_size(size, self.probe.aspect))),
        )))
    }

    /// Waits for ffmpeg, and fails if it did. Later calls succeed.
    fn finish(&mut self) -> Result<()> {
        let Some(log_reader) = self.log_reader.take() else { return Ok(()) };
        let status = self.ffmpeg.wait().in_file(&self.path)?;
        let last_error = log_reader.join().unwrap_or_default();
        if status.success() {
            return Ok(());
        }
        self.matched = self.probe.frames;
        Err(unreadable(&self.path, &if last_error.is_empty() { status.to_string() } else { last_error }))
    }
}

impl Iterator for Video {
    type Item = Result<GreyImage>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.next_frame().transpose()?.and_then(|(_, image)| image))
    }
}

impl Drop for Video {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.ffmpeg.kill().and_then(|()| self.ffmpeg.wait());
    }
}

/// A call of ffmpeg or ffprobe on a file. Its name is not taken for an option or an address, and no playlist is
/// followed onto the network.
fn program(name: &str, log_level: &str, path: &Path) -> Command {
    let mut command = Command::new(name);
    command.args(["-hide_banner", "-v", log_level, "-protocol_whitelist", "file", "-i"]);
    command.arg(OsString::from_iter(["file:".as_ref(), path.as_os_str()]));
    command.env("AV_LOG_FORCE_NOCOLOR", "1");
    command
}

fn not_started(path: &Path, name: &str, error: &io::Error) -> Error {
    let problem = match error.kind() {
        ErrorKind::NotFound => format!(
            "reading a video needs the ffmpeg program with its ffprobe, and {name} is not on the PATH; \
             install it, or give a folder of frames"
        ),
        _ => format!("{name} could not be started: {error}"),
    };
    Error::file(path, problem)
}

fn unreadable(path: &Path, cause: &str) -> Error {
    Error::file(path, format!("not a readable video; ffmpeg says: {cause}"))
}
