//! A table of a module's layers.

use std::collections::HashSet;

use super::Param;

pub(super) fn summary(state: &[(String, Param)]) -> String {
    let (mut seen, mut totals) = (HashSet::new(), [0; 3]);
    let mut rows = vec![["Layer", "Parameters", "Shapes"].map(String::from)];
    for layer in state.chunk_by(|a, b| split(&a.0)[0] == split(&b.0)[0]) {
        let (mut count, mut shapes) = (0, Vec::new());
        for (key, param) in layer {
            let (value, is_new) = (param.tensor(), seen.insert(param.identity()));
            let kind = if param.is_buffer() { 2 } else { usize::from(!value.requires_grad()) };
            totals[kind] += if is_new { value.numel() } else { 0 };
            if !param.is_buffer() {
                count += if is_new { value.numel() } else { 0 };
                let note = if is_new { ["", " frozen"][kind] } else { " shared" };
                shapes.push(format!("{} {:?}{note}", split(key)[1], value.shape()));
            }
        }
        rows.extend(
            (!shapes.is_empty()).then(|| [split(&layer[0].0)[0].into(), grouped(count), shapes.join(", ")]),
        );
    }
    let [trainable, frozen, buffers] = totals.map(grouped);
    let shares = format!("{trainable} trainable, {frozen} frozen; and {buffers} in buffers");
    rows.push(["Total".into(), grouped(totals[0] + totals[1]), shares]);
    let [names, counts] =
        [0, 1].map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let lines = rows.iter().map(|[name, count, shapes]| format!("{name:names$}  {count:>counts$}  {shapes}"));
    lines.collect::<Vec<_>>().join("\n")
}

/// The layer's part of a key, and the parameter's.
fn split(key: &str) -> [&str; 2] {
    key.rsplit_once('.').map_or(["", key], Into::into)
}

/// With a comma between thousands.
fn grouped(count: usize) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}
