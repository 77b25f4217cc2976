//! Submissions to the challenges that were held on the 3ET+ data set.

use std::path::Path;

use serde::Deserialize;

use super::position::SCORED_SIZE;
use super::{Position, Tracker};
use crate::Result;
use crate::data::events::{EventDataset, Label, Region, Sequence, TestRecording};

/// In the order of a submission's rows.
const RECORDINGS: [&str; 12] =
    ["1_1", "2_2", "3_1", "4_2", "5_2", "6_4", "7_5", "8_2", "8_3", "10_2", "11_3", "12_4"];
const DROPPED_IN_2025: &str = "11_3";

/// A year of the event-based eye tracking challenge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Challenge {
    /// Twelve recordings at 20 Hz: 1,899 rows.
    #[serde(rename = "2024")]
    Of2024,
    /// Eleven of them at 100 Hz: 8,740 rows.
    #[serde(rename = "2025")]
    Of2025,
}

/// The recordings that a [`Challenge`] is scored on.
#[derive(Clone, Debug)]
pub struct TestSet {
    recordings: Vec<TestRecording>,
    /// A submission has a row for every this many labels.
    labels_per_row: usize,
}

impl TestSet {
    /// The name that the challenges ask for a [submission](Self::submission) to have.
    pub const SUBMISSION_FILE: &str = "submission.csv";

    /// Reads them from `event_data/test/` under `root`.
    pub fn open(root: impl AsRef<Path>, challenge: Challenge) -> Result<Self> {
        let (labels_per_row, dropped) = match challenge {
            Challenge::Of2024 => (5, None),
            Challenge::Of2025 => (1, Some(DROPPED_IN_2025)),
        };
        let names = RECORDINGS.into_iter().filter(|&name| Some(name) != dropped);
        let recordings = names.map(|name| EventDataset::read_test(&root, name)).collect::<Result<_>>()?;
        Ok(Self { recordings, labels_per_row })
    }

    /// The text of `submission.csv`: `row_id,x,y`, in pixels of the sensor scaled to 80x60.
    pub fn submission(&self, tracker: &Tracker, region: Option<Region>) -> Result<String> {
        let frames = &tracker.config().frames;
        let row_ms = Label::PERIOD_MS * self.labels_per_row as u32;
        let mut rows = Vec::new();
        for TestRecording { recording, rows: labels } in &self.recordings {
            let sequence = Sequence::new(recording, frames, region)?;
            let track = tracker.track_sequence(&sequence, frames.step_ms.div_ceil(row_ms), &mut |_| {})?;
            let [width, height] = [recording.sensor().width, recording.sensor().height].map(f32::from);
            for row in 0..labels.div_ceil(self.labels_per_row) as i64 {
                let Position { x, y, .. } =
                    nearest(&track, recording.start_us() + row * i64::from(row_ms) * 1000);
                rows.push(format!(
                    "{},{},{}\n",
                    rows.len(),
                    x / width * SCORED_SIZE[0],
                    y / height * SCORED_SIZE[1]
                ));
            }
        }
        Ok(format!("row_id,x,y\n{}", rows.concat()))
    }
}

/// A track may start a step late or end a little early, so not every row has a position at its own instant.
fn nearest(track: &[Position], t_us: i64) -> Position {
    let after = track.partition_point(|position| position.t_us < t_us).min(track.len() - 1);
    let [before, after] = [track[after.saturating_sub(1)], track[after]];
    if before.t_us.abs_diff(t_us) < after.t_us.abs_diff(t_us) { before } else { after }
}
