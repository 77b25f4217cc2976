//! The small faults that cameras and recorders leave in a file, and how many of them are too many.

use std::fmt;

/// More damaged events than this share of all are an error.
pub(super) const MAX_DAMAGED_SHARE: f64 = 0.01;
/// So are more events out of order than this share, unless there are only a few. Their clock is then wrong.
const MAX_REORDERED_SHARE: f64 = 0.1;
const FEW_REORDERED: u64 = 10;
/// With this many faults, a file or stream is judged by what has been read so far.
const ENOUGH_TO_JUDGE: u64 = 10_000;

/// What a reader has mended or left out. As text, it is a phrase for a note to the user.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct EventFaults {
    /// Events that came up to 50 ms too late, and were put in order.
    pub reordered: u64,
    /// Events that were left out, since their time or their pixel is impossible.
    pub damaged: u64,
    /// Words of a type that the format does not define.
    pub unknown_words: u64,
    /// Whether the input ends inside a word.
    pub cut_short: bool,
    first_reordered: Option<String>,
    first_damaged: Option<String>,
}

impl EventFaults {
    /// Whether there is any.
    pub fn any(&self) -> bool {
        *self != Self::default()
    }

    #[cold]
    pub(super) fn add_reordered(&mut self, describe: impl FnOnce() -> String) {
        self.reordered += 1;
        self.first_reordered.get_or_insert_with(describe);
    }

    #[cold]
    pub(super) fn add_damaged(&mut self, describe: impl FnOnce() -> String) {
        self.damaged += 1;
        self.first_damaged.get_or_insert_with(describe);
    }

    /// Fails if they are too many for `total` events, which are all there are if `has_ended`.
    pub(super) fn check(&self, total: u64, has_ended: bool) -> Result<(), String> {
        let kinds = [
            (self.damaged, 0, MAX_DAMAGED_SHARE, "damaged", &self.first_damaged),
            (self.reordered, FEW_REORDERED, MAX_REORDERED_SHARE, "out of order", &self.first_reordered),
        ];
        for (count, few, share, kind, first) in kinds {
            let enough = if has_ended { few } else { ENOUGH_TO_JUDGE };
            if let Some(first) =
                first.as_ref().filter(|_| count > enough && count as f64 > share * total as f64)
            {
                return Err(format!(
                    "{first}; {count} of {total} events are {kind}, and the limit is {}%",
                    100.0 * share
                ));
            }
        }
        Ok(())
    }
}

impl fmt::Display for EventFaults {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counted = |count: u64, noun: &str, outcome: &str| match count {
            0 => None,
            1 => Some(format!("1 {noun} was {outcome}")),
            _ => Some(format!("{count} {noun}s were {outcome}")),
        };
        let damaged = counted(self.damaged, "damaged event", "left out").zip(self.first_damaged.as_ref());
        let parts = [
            counted(self.reordered, "event", "out of order, and put in order"),
            damaged.map(|(count, first)| format!("{count} ({first})")),
            counted(self.unknown_words, "unknown word", "skipped"),
            self.cut_short.then(|| "the last word is cut short".into()),
        ];
        formatter.write_str(&Vec::from_iter(parts.into_iter().flatten()).join("; "))
    }
}
