//! What a video's container says, by `ffprobe`: no frame is decoded for it.

use std::path::Path;
use std::process::Stdio;

use serde::Deserialize;

use super::{not_started, program, unreadable};
use crate::data::eyes::Size;
use crate::{Error, Result};

const ENTRIES: &str = "packet=pts,dts,flags:format=format_name,start_time,duration:stream=width,height,pix_fmt,\
    has_b_frames,sample_aspect_ratio,r_frame_rate,avg_frame_rate,nb_frames,time_base:stream_side_data=rotation";

#[derive(Deserialize)]
struct Report {
    #[serde(default)]
    packets: Vec<Packet>,
    streams: Vec<Stream>,
    format: Format,
}

#[derive(Deserialize)]
struct Packet {
    pts: Option<i64>,
    dts: Option<i64>,
    flags: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stream {
    width: usize,
    height: usize,
    pix_fmt: String,
    has_b_frames: u32,
    sample_aspect_ratio: String,
    r_frame_rate: String,
    avg_frame_rate: String,
    nb_frames: String,
    time_base: String,
    side_data_list: Vec<SideData>,
}

#[derive(Deserialize)]
struct SideData {
    rotation: Option<i32>,
}

#[derive(Deserialize)]
struct Format {
    format_name: String,
    start_time: Option<String>,
    duration: Option<String>,
}

#[derive(Debug)]
pub(super) struct Probe {
    /// As stored, but turned as the file says.
    pub size: Size,
    /// A pixel's width over its height.
    pub aspect: f64,
    pub has_16_bits: bool,
    /// Whether frames are shown in another order than they are decoded in.
    pub reorders: bool,
    /// Whether the timestamps rise in the order of decoding all the same, as in AVI. The one that a decoded frame
    /// carries is then another frame's.
    pub times_go_by_position: bool,
    pub frame_rate: f64,
    /// The seconds in one tick of a timestamp, as a fraction, unless the file has no times.
    pub time_base: Option<[f64; 2]>,
    pub frames: usize,
    /// The timestamp of each, in order; or none, unless the container has them all.
    pub timestamps: Vec<i64>,
    /// If the file is cut short, about how many frames it has lost.
    pub lost_frames: usize,
}

pub(super) fn probe(path: &Path) -> Result<Probe> {
    let mut command = program("ffprobe", "warning", path);
    command
        .args(["-select_streams", "v:0", "-show_entries", ENTRIES, "-of", "json=compact=1"])
        .stdin(Stdio::null());
    let output = command.output().map_err(|error| not_started(path, "ffprobe", &error))?;
    let complaints = String::from_utf8_lossy(&output.stderr);
    let report = serde_json::from_slice(&output.stdout).ok().filter(|_| output.status.success());
    let Some(Report { packets, streams, format }) = report else {
        return Err(unreadable(path, complaints.lines().last().unwrap_or_default()));
    };
    // An edit list hides the packets that are marked to be discarded.
    let packets = Vec::from_iter(packets.iter().filter(|packet| !packet.flags.contains('D')));
    let Some(stream) = streams.first().filter(|_| !packets.is_empty()) else {
        return Err(Error::file(path, "not a readable video: it has no frames"));
    };
    let all = |time: fn(&Packet) -> Option<i64>| {
        packets.iter().map(|packet| time(packet)).collect::<Option<Vec<_>>>()
    };
    let mut timestamps = all(|packet| packet.pts).or_else(|| all(|packet| packet.dts)).unwrap_or_default();
    let reorders = stream.has_b_frames > 0;
    let times_go_by_position = reorders && !timestamps.is_empty() && timestamps.is_sorted();
    timestamps.sort_unstable();

    let quotient = |text: &str| fraction(text).map(|[above, below]| above / below);
    let frame_rate = quotient(&stream.avg_frame_rate).or(quotient(&stream.r_frame_rate)).unwrap_or(f64::NAN);
    // For a bare stream of pictures, ffmpeg makes up 25 a second.
    let is_bare = format.start_time.is_none()
        || format.format_name.ends_with("_pipe")
        || format.format_name == "image2";
    let time_base =
        fraction(&stream.time_base).filter(|_| !is_bare || format.format_name.starts_with("yuv4"));
    let seconds = format.duration.and_then(|duration| duration.parse::<f64>().ok());
    let stated_frames =
        stream.nb_frames.parse().ok().or(seconds.map(|seconds| (seconds * frame_rate) as usize));
    let is_cut = ["partial file", "corrupt", "prematurely", "truncat"]
        .iter()
        .any(|sign| complaints.to_lowercase().contains(sign));

    let is_turned =
        stream.side_data_list.iter().any(|data| data.rotation.is_some_and(|degrees| degrees % 180 != 0));
    let (Stream { width, height, .. }, aspect) =
        (stream, quotient(&stream.sample_aspect_ratio).unwrap_or(1.0));
    let (width, height, aspect) =
        if is_turned { (*height, *width, 1.0 / aspect) } else { (*width, *height, aspect) };
    Ok(Probe {
        size: Size { width, height }.checked().map_err(|problem| unreadable(path, &problem))?,
        aspect,
        has_16_bits: stream.pix_fmt.starts_with("gray16"),
        reorders,
        times_go_by_position,
        frame_rate,
        time_base,
        frames: packets.len(),
        timestamps,
        lost_frames: stated_frames.filter(|_| is_cut).unwrap_or(0).saturating_sub(packets.len()),
    })
}

/// The two positive numbers in `30000/1001` or `4:3`.
fn fraction(text: &str) -> Option<[f64; 2]> {
    let (above, below) = text.split_once(['/', ':'])?;
    Some([above.parse().ok()?, below.parse().ok()?])
        .filter(|numbers| numbers.iter().all(|&number: &f64| number > 0.0))
}
