//! A profile as totals, as a table, and as a Chrome trace.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use super::clock::Span;
use crate::atomic_file::write_atomically;
use crate::device::{DType, Dims};
use crate::error::Result;
use crate::tensor::{Attribute, OpCall, Phase, Tensor};

/// A trace keeps this many calls, which viewers still open. The totals count all.
const MOST_TRACED_CALLS: usize = 100_000;
/// Of an op with many inputs, such as an optimizer's update.
const MOST_SHAPES_SHOWN: usize = 4;

/// What [`profile`](crate::profile) has measured. It prints as a table.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub(super) total: Duration,
    by_shapes: BTreeMap<(&'static str, Phase, String), ProfileRow>,
    trace: Vec<(Call, Span)>,
}

/// The calls of one op in one phase, added up.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ProfileRow {
    /// The op's [name](OpCall::name).
    pub op: &'static str,
    /// Forward, backward, or an update.
    pub phase: Phase,
    /// The dtypes and shapes of the [inputs](OpCall::inputs). If calls differ, those that took the most time.
    pub shapes: String,
    /// How often it ran.
    pub calls: u64,
    /// On its device.
    pub time: Duration,
    /// The size of the inputs and results. A view has none, and what a backward pass reads of its saved tensors
    /// is not counted.
    pub bytes: u64,
}

/// One call, in a form that is quick to make while the work waits.
#[derive(Clone, Debug)]
pub(super) struct Call {
    op: &'static str,
    phase: Phase,
    attributes: Vec<(&'static str, Attribute)>,
    shapes: Vec<(DType, Dims)>,
    inputs: usize,
    bytes: usize,
    /// False for the later parts of a composite op's backward pass.
    is_new: bool,
}

impl Call {
    pub fn new(call: &OpCall, results: &[Tensor], is_new: bool) -> Self {
        let is_view =
            |result: &Tensor| call.inputs.iter().any(|input| input.array.shares_buffer(&result.array));
        let moves_nothing = !results.is_empty() && results.iter().all(is_view);
        let tensors = call.inputs.iter().copied().chain(results);
        let shown = call.inputs.iter().take(MOST_SHAPES_SHOWN);
        Self {
            op: call.name,
            phase: call.phase,
            attributes: call.attributes.clone(),
            shapes: shown.map(|input| (input.dtype(), input.shape().into())).collect(),
            inputs: call.inputs.len(),
            bytes: if moves_nothing { 0 } else { tensors.map(|tensor| tensor.array.distinct_bytes()).sum() },
            is_new,
        }
    }

    fn shapes(&self) -> String {
        let shown =
            Vec::from_iter(self.shapes.iter().map(|(dtype, shape)| format!("{dtype}{shape:?}"))).join(", ");
        match self.inputs - self.shapes.len() {
            0 => shown,
            others => format!("{shown} and {others} more"),
        }
    }
}

impl Profile {
    pub(super) fn add(&mut self, call: Call, span: Span) {
        let Call { op, phase, .. } = call;
        let row = self.by_shapes.entry((op, phase, call.shapes())).or_insert_with_key(|(.., shapes)| {
            ProfileRow { op, phase, shapes: shapes.clone(), calls: 0, time: Duration::ZERO, bytes: 0 }
        });
        row.calls += u64::from(call.is_new);
        row.time += span.duration;
        row.bytes += call.bytes as u64;
        if self.trace.len() < MOST_TRACED_CALLS {
            self.trace.push((call, span));
        }
    }

    /// The wall time of the whole work, until its GPUs were done.
    pub fn total(&self) -> Duration {
        self.total
    }

    /// The sum over all ops. The rest of the [total](Self::total) went by outside them.
    pub fn time_in_ops(&self) -> Duration {
        self.by_shapes.values().map(|row| row.time).sum()
    }

    /// A row for each op, phase and shapes of input, the slowest first.
    pub fn by_shapes(&self) -> Vec<ProfileRow> {
        let mut rows = Vec::from_iter(self.by_shapes.values().cloned());
        rows.sort_by_key(|row| Reverse(row.time));
        rows
    }

    /// A row for each op and phase, the slowest first.
    pub fn by_op(&self) -> Vec<ProfileRow> {
        let mut totals: BTreeMap<_, ProfileRow> = BTreeMap::new();
        for row in self.by_shapes() {
            let add = |total: &mut ProfileRow| {
                total.calls += row.calls;
                total.time += row.time;
                total.bytes += row.bytes;
            };
            totals.entry((row.op, row.phase)).and_modify(add).or_insert(row);
        }
        let mut rows = Vec::from_iter(totals.into_values());
        rows.sort_by_key(|row| Reverse(row.time));
        rows
    }

    /// The first 100,000 calls, in Chrome's trace event format. Each device has a track.
    pub fn chrome_trace(&self) -> String {
        let mut devices = Vec::new();
        let mut events = Vec::new();
        for (call, span) in &self.trace {
            let track = devices.iter().position(|&device| device == span.device).unwrap_or_else(|| {
                let track = devices.len();
                let name = json!({ "name": span.device.to_string() });
                events.push(
                    json!({ "name": "thread_name", "ph": "M", "pid": 0, "tid": track, "args": name })
                        .to_string(),
                );
                devices.push(span.device);
                track
            });
            events.push(complete_event(call, span, track).to_string());
        }
        format!("{{\"traceEvents\": [\n{}\n]}}\n", events.join(",\n"))
    }

    /// Writes the [trace](Self::chrome_trace), for ui.perfetto.dev or chrome://tracing.
    pub fn write_chrome_trace(&self, path: impl AsRef<Path>) -> Result<()> {
        write_atomically(path.as_ref(), &|file| file.write_all(self.chrome_trace().as_bytes()))
    }
}

/// An event with a start and a duration, which the format has in microseconds.
fn complete_event(call: &Call, span: &Span, track: usize) -> Value {
    let microseconds = |time: Duration| time.as_nanos() as f64 / 1000.0;
    let mut arguments = json!({ "inputs": call.shapes(), "bytes": call.bytes });
    for (name, value) in &call.attributes {
        arguments[name] = value.to_string().into();
    }
    json!({
        "name": if call.phase == Phase::Backward { format!("{} backward", call.op) } else { call.op.into() },
        "cat": call.phase.to_string(),
        "ph": "X",
        "ts": microseconds(span.start),
        "dur": microseconds(span.duration),
        "pid": 0,
        "tid": track,
        "args": arguments,
    })
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time_and_share = |time: Duration| {
            let percent = 100.0 * time.div_duration_f64(self.total.max(Duration::from_nanos(1)));
            format!("{:>11.3} {percent:>5.1}%", 1e3 * time.as_secs_f64())
        };
        writeln!(
            f,
            "{:<20} {:<8} {:>11} {:>6} {:>8} {:>11}  Slowest inputs",
            "Op", "Phase", "ms", "Share", "Calls", "MB"
        )?;
        for ProfileRow { op, phase, shapes, calls, time, bytes } in self.by_op() {
            let phase = phase.to_string();
            let megabytes = bytes as f64 / 1e6;
            let line = format!(
                "{op:<20} {phase:<8} {} {calls:>8} {megabytes:>11.1}  {shapes}",
                time_and_share(time)
            );
            writeln!(f, "{}", line.trim_end())?;
        }
        writeln!(
            f,
            "{:<29} {}",
            "Outside ops",
            time_and_share(self.total.saturating_sub(self.time_in_ops()))
        )?;
        write!(f, "{:<29} {}", "Total", time_and_share(self.total))
    }
}
