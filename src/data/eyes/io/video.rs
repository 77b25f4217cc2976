//! The frames of a video, decoded by the `ffmpeg` program.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread::{self, JoinHandle};

use crate::data::eyes::{GreyImage, Size};
use crate::data::files::InFile;
use crate::{Error, Result};

/// Stop at damage, and never follow a playlist onto the network.
const INPUT_ARGS: [&str; 7] = ["-nostdin", "-v", "error", "-xerror", "-protocol_whitelist", "file", "-i"];
/// Every stored frame once, as grey YUV4MPEG2: a line of settings, then `FRAME`, a line end and the pixels.
const OUTPUT_ARGS: [&str; 9] =
    ["-map", "0:v:0", "-fps_mode", "passthrough", "-pix_fmt", "gray", "-f", "yuv4mpegpipe", "-"];
const MAX_STDERR_BYTES: u64 = 4096;
const NO_FFMPEG: &str = "reading a video needs the ffmpeg program, which is not on the PATH; \
     install it, or give a folder of frames";

/// An iterator over a video's frames in grey, one in memory at a time. It needs `ffmpeg` 5.1 or later on the path.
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
    ffmpeg: Child,
    output: BufReader<ChildStdout>,
    /// The thread that returns the start of ffmpeg's error output.
    stderr_reader: Option<JoinHandle<Vec<u8>>>,
    size: Size,
    frame_rate: f64,
}

impl Video {
    /// Starts decoding, and waits for the size of the frames.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        path.metadata().in_file(path)?;
        // With this prefix, no file name is taken for an option or an address.
        let input = OsString::from_iter(["file:".as_ref(), path.as_os_str()]);
        let mut command = Command::new("ffmpeg");
        command.args(INPUT_ARGS).arg(input).args(OUTPUT_ARGS).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut ffmpeg = command.spawn().map_err(|error| match error.kind() {
            ErrorKind::NotFound => Error::file(path, NO_FFMPEG),
            _ => Error::file(path, format!("ffmpeg could not be started: {error}")),
        })?;
        let (output, mut stderr) = ffmpeg.stdout.take().zip(ffmpeg.stderr.take()).expect("both are piped");
        // Read to the end, or ffmpeg would block on a full pipe.
        let stderr_reader = thread::spawn(move || {
            let mut start = Vec::new();
            let _ = stderr.by_ref().take(MAX_STDERR_BYTES).read_to_end(&mut start);
            let _ = io::copy(&mut stderr, &mut io::sink());
            start
        });
        let output = BufReader::new(output);
        let stderr_reader = Some(stderr_reader);
        let size = Size { width: 0, height: 0 };
        let mut video = Self { path: path.into(), ffmpeg, output, stderr_reader, size, frame_rate: 0.0 };
        let Some((size, frame_rate)) = parse_header(&video.line()?) else {
            video.finish()?;
            return Err(Error::file(path, "it has no frames"));
        };
        video.size = size.checked().in_file(path)?;
        video.frame_rate = frame_rate;
        Ok(video)
    }

    /// The frames a second that the file states.
    pub fn frame_rate(&self) -> f64 {
        self.frame_rate
    }

    fn line(&mut self) -> Result<String> {
        let mut line = String::new();
        self.output.read_line(&mut line).in_file(&self.path)?;
        Ok(line)
    }

    fn frame(&mut self) -> Result<Option<GreyImage>> {
        if self.line()?.is_empty() {
            return self.finish().map(|()| None);
        }
        let mut pixels = vec![0; self.size.pixels()];
        if let Err(error) = self.output.read_exact(&mut pixels) {
            return self.finish().and(Err(Error::file(&self.path, error)));
        }
        GreyImage::new(self.size, pixels).map(Some)
    }

    /// Waits for ffmpeg, and fails if it failed or printed an error. Later calls succeed.
    fn finish(&mut self) -> Result<()> {
        let Some(stderr_reader) = self.stderr_reader.take() else { return Ok(()) };
        io::copy(&mut self.output, &mut io::sink()).in_file(&self.path)?;
        let status = self.ffmpeg.wait().in_file(&self.path)?;
        let stderr = stderr_reader.join().unwrap_or_default();
        match String::from_utf8_lossy(&stderr).lines().next() {
            None if status.success() => Ok(()),
            cause => {
                let cause = cause.map_or(status.to_string(), str::to_owned);
                Err(Error::file(&self.path, format!("not a readable video; ffmpeg says: {cause}")))
            }
        }
    }
}

impl Iterator for Video {
    type Item = Result<GreyImage>;

    fn next(&mut self) -> Option<Self::Item> {
        self.frame().transpose()
    }
}

impl Drop for Video {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.ffmpeg.kill().and_then(|()| self.ffmpeg.wait());
    }
}

/// The size and the rate in a line such as `YUV4MPEG2 W192 H192 F30:1 Ip A0:0 Cmono`.
fn parse_header(line: &str) -> Option<(Size, f64)> {
    let field = |letter: char| line.split_whitespace().skip(1).find_map(|field| field.strip_prefix(letter));
    let size = Size { width: field('W')?.parse().ok()?, height: field('H')?.parse().ok()? };
    let (frames, seconds) = field('F')?.split_once(':')?;
    Some((size, frames.parse::<f64>().ok()? / seconds.parse::<f64>().ok()?))
}
