//! A table of a module's layers.

use std::collections::HashSet;

use super::Param;

pub(super) fn summary(state: &[(String, Param)]) -> String {
    let mut seen = HashSet::new();
    let mut totals = Totals::default();
    let mut rows = vec![["Layer", "Parameters", "Shapes"].map(String::from)];
    for layer in state.chunk_by(|(a, _), (b, _)| split_key(a).0 == split_key(b).0) {
        let mut layer_count = 0;
        let mut shapes = Vec::new();
        for (key, param) in layer {
            let value = param.tensor();
            // A shared parameter counts only where it first appears.
            let is_repeated = !seen.insert(param.identity());
            let count = if is_repeated { 0 } else { value.numel() };
            if param.is_buffer() {
                totals.buffers += count;
                continue;
            }
            let (total, note) = if value.requires_grad() {
                (&mut totals.trainable, "")
            } else {
                (&mut totals.frozen, " frozen")
            };
            *total += count;
            layer_count += count;
            let note = if is_repeated { " shared" } else { note };
            let (_, name) = split_key(key);
            shapes.push(format!("{name} {:?}{note}", value.shape()));
        }
        if !shapes.is_empty() {
            let (layer_name, _) = split_key(&layer[0].0);
            rows.push([layer_name.into(), with_commas(layer_count), shapes.join(", ")]);
        }
    }
    rows.push(totals.row());

    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let name_width = width(0);
    let count_width = width(1);
    let line =
        |[name, count, shapes]: &[String; 3]| format!("{name:name_width$}  {count:>count_width$}  {shapes}");
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Counts of elements.
#[derive(Default)]
struct Totals {
    trainable: usize,
    frozen: usize,
    buffers: usize,
}

impl Totals {
    fn row(&self) -> [String; 3] {
        let [trainable, frozen, buffers] = [self.trainable, self.frozen, self.buffers].map(with_commas);
        let breakdown = format!("{trainable} trainable, {frozen} frozen; and {buffers} in buffers");
        ["Total".into(), with_commas(self.trainable + self.frozen), breakdown]
    }
}

/// The layer's part of a key, and the parameter's.
fn split_key(key: &str) -> (&str, &str) {
    key.rsplit_once('.').unwrap_or(("", key))
}

/// With a comma between thousands.
fn with_commas(count: usize) -> String {
    if count < 1000 {
        count.to_string()
    } else {
        format!("{},{:03}", with_commas(count / 1000), count % 1000)
    }
}
