//! The pupil's position at any instant, from labels at some.

use crate::data::events::{Label, LabelledRecording};

const PERIOD_US: u64 = Label::PERIOD_MS as u64 * 1000;
/// Labels that are further apart say nothing of the time between them: a saccade fits in.
const MAX_GAP_US: i64 = 110_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct LabelTrack {
    labels: Vec<Label>,
    /// The time of each after the recording's first event, unless they are at 100 Hz from there.
    elapsed_us: Option<Vec<i64>>,
}

impl LabelTrack {
    pub(super) fn of(labelled: &LabelledRecording) -> Self {
        let start_us = labelled.recording().start_us();
        let elapsed_us =
            labelled.times_us().map(|times| times.iter().map(|t| t.saturating_sub(start_us)).collect());
        Self { labels: labelled.labels().into(), elapsed_us }
    }

    pub(super) fn labels(&self) -> &[Label] {
        &self.labels
    }

    pub(super) fn has_own_times(&self) -> bool {
        self.elapsed_us.is_some()
    }

    /// From the first event to the last label, if they are at 100 Hz.
    pub(super) fn regular_span_us(&self) -> Option<u64> {
        let last = self.labels.len().checked_sub(1).filter(|_| !self.has_own_times())?;
        Some(last as u64 * PERIOD_US)
    }

    /// The label `elapsed_us` after the first event, interpolated linearly. At 100 Hz the last one holds from then
    /// on. Beside a gap in labels with times, one holds for `reach_us`.
    pub(super) fn at(&self, elapsed_us: u64, reach_us: u64) -> Option<Label> {
        let last = self.labels.len().checked_sub(1)?;
        let Some(times) = &self.elapsed_us else {
            let row = (elapsed_us / PERIOD_US) as usize;
            let fraction = (elapsed_us % PERIOD_US) as f32 / PERIOD_US as f32;
            return Some(self.between([row.min(last), (row + 1).min(last)], fraction));
        };
        let now = elapsed_us as i64;
        let next = times.partition_point(|&time| time <= now);
        let rows @ [before, after] = [next.saturating_sub(1), next.min(last)];
        let gap = times[after].saturating_sub(times[before]);
        if (1..=MAX_GAP_US).contains(&gap) {
            return Some(self.between(rows, (now - times[before]) as f32 / gap as f32));
        }
        let nearest = rows.into_iter().min_by_key(|&row| times[row].abs_diff(now))?;
        (times[nearest].abs_diff(now) <= reach_us).then(|| self.labels[nearest])
    }

    fn between(&self, rows: [usize; 2], fraction: f32) -> Label {
        let [before, after] = rows.map(|row| self.labels[row]);
        let lerp = |from: f32, to: f32| from + (to - from) * fraction;
        let closed = if fraction < 0.5 { before.closed } else { after.closed };
        Label { x: lerp(before.x, after.x), y: lerp(before.y, after.y), closed }
    }
}
