//! How fast an event file is read whole: `cargo bench --bench events -- FILE WIDTHxHEIGHT [OUT]`.
//!
//! It prints the shortest of five times, in seconds. `OUT` gets each event's t, x, y and p as little-endian `i64`,
//! which `tools/compare/event_readers.py` compares with what other readers give.

use std::time::Instant;

use anyhow::{Result, bail};
use oculograd::data::events::{Event, ReadOptions, Recording, TimeUnit};

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|argument| argument != "--bench"));
    let (path, sensor, out) = match &arguments[..] {
        [] => return Ok(()),
        [path, sensor, out @ ..] => (path, sensor, out.first()),
        _ => bail!("give a file and its sensor"),
    };
    let options = ReadOptions {
        sensor: Some(sensor.parse()?),
        time_unit: Some(TimeUnit::Microseconds),
        ..Default::default()
    };
    let mut shortest = f64::INFINITY;
    for _ in 0..5 {
        let start = Instant::now();
        Recording::read(path, &options)?;
        shortest = shortest.min(start.elapsed().as_secs_f64());
    }
    println!("{shortest}");
    if let Some(out) = out {
        let values = |&Event { t, x, y, polarity }: &Event| [t, x.into(), y.into(), polarity.into()];
        let recording = Recording::read(path, &options)?;
        std::fs::write(
            out,
            Vec::from_iter(recording.events().iter().flat_map(values).flat_map(i64::to_le_bytes)),
        )?;
    }
    Ok(())
}
