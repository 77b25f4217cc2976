//! From the time column of a label file to the recording's clock.

use super::TimeUnit;
use crate::data::events::Recording;

/// How far labels may lie outside their recording and still count as inside.
const MARGIN_US: f64 = 100_000.0;
/// Where a file names no unit, its labels must span this share of the recording. Units are a factor of 1,000 apart,
/// so then only one can fit.
const MIN_SPAN: f64 = 0.01;

/// The times, which rise, in microseconds on the clock of `recording`.
pub(super) fn on_clock(
    times: &[f64],
    unit: Option<TimeUnit>,
    recording: &Recording,
) -> Result<Vec<i64>, String> {
    use TimeUnit::*;
    let start = recording.start_us();
    let duration = recording.duration_us() as f64;
    let [first, last] = [times[0], times[times.len() - 1]];
    let units = unit.map_or(vec![Seconds, Milliseconds, Microseconds, Nanoseconds], |unit| vec![unit]);
    // On the recording's own clock if they fit there, and otherwise from its first event.
    for origin in [0, start] {
        for scale in units.iter().map(|unit| unit.nanoseconds() as f64 / 1e3) {
            let elapsed = |time: f64| time * scale + (origin - start) as f64;
            let inside =
                times.iter().filter(|&&time| (-MARGIN_US..=duration + MARGIN_US).contains(&elapsed(time)));
            let span = (last - first) * scale / duration;
            let has_plausible_span = unit.is_some() || (MIN_SPAN..1000.0 * MIN_SPAN).contains(&span);
            if has_plausible_span && 2 * inside.count() > times.len() {
                return Ok(times
                    .iter()
                    .map(|time| origin.saturating_add((time * scale).round() as i64))
                    .collect());
            }
        }
    }
    let events =
        format!("{} lasts from {start} to {} us", recording.name(), start.saturating_add(duration as i64));
    Err(match unit {
        Some(unit) => format!("the labels' times go from {first} to {last} {unit}, but {events}"),
        None => format!(
            "the labels' times go from {first} to {last}, and {events}; name their unit, as in t_us or t_s"
        ),
    })
}
