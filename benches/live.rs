//! Live tracking of an hour of synthetic events: the time that a step takes, and the memory as the hour goes.
//!
//! `cargo bench --bench live` runs the model of `mambapupil_train --data DIR --causal`. After `--`, a number sets
//! the minutes, and `wide` takes the paper's channels.

#[path = "common/memory.rs"]
mod memory;

use std::time::Instant;

use oculograd::data::events::Event;
use oculograd::data::synthetic;
use oculograd::models::mambapupil::{LiveOptions, LiveTracker, Tracker, TrackingRecipe};
use oculograd::{Device, Result, Rng};

const STEP_US: i64 = 50_000;
const STEPS_PER_MINUTE: usize = 1200;

fn main() -> Result<()> {
    let minutes = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(60);
    let wide = std::env::args().any(|argument| argument == "wide");
    let recipe = if wide { TrackingRecipe::default() } else { TrackingRecipe::live() };
    let tracker = Tracker::new(recipe.tracker.causal(), Device::Cpu, &mut Rng::new(0))?;
    let eye = synthetic::recording("eye", 60_000, &mut Rng::new(0))?;
    let mut live = LiveTracker::new(tracker, eye.recording().sensor(), LiveOptions::default())?;
    let packets: Vec<&[Event]> =
        eye.recording().events().chunk_by(|a, b| a.t / STEP_US == b.t / STEP_US).collect();

    // Filled now, so that the record of the times does not count as growth.
    let mut milliseconds = vec![f32::NAN; minutes * STEPS_PER_MINUTE];
    for (minute, times) in (0..).zip(milliseconds.chunks_mut(STEPS_PER_MINUTE)) {
        for (time, packet) in times.iter_mut().zip(&packets) {
            let events: Vec<Event> =
                packet.iter().map(|event| Event { t: event.t + minute * 60_000_000, ..*event }).collect();
            let start = Instant::now();
            live.push(&events)?;
            *time = start.elapsed().as_secs_f32() * 1e3;
        }
        if minute == 0 || minute + 1 == minutes as i64 {
            println!("memory after minute {}: {}", minute + 1, resident_memory().unwrap_or("unknown".into()));
        }
    }
    milliseconds.sort_by(f32::total_cmp);
    let [median, p99] = [50, 99].map(|percent| milliseconds[milliseconds.len() * percent / 100]);
    let events_per_step = eye.recording().events().len() / STEPS_PER_MINUTE;
    println!(
        "{} steps of {events_per_step} events: median {median:.2} ms, 99th percentile {p99:.2} ms",
        milliseconds.len()
    );
    Ok(())
}

fn resident_memory() -> Option<String> {
    memory::megabytes("VmRSS").map(|resident| format!("{resident:.1} MB"))
}
