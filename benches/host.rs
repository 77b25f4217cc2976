//! The host overhead of a training step: its time if the GPU took none, and so a lower bound on any GPU.
//!
//! Each task is trained by a `Run` at full size, on a dry run of the simulator. Batches, uploads, launches, logs,
//! evaluations and checkpoints all count, and so does the simulator's own bookkeeping.
//!
//! `cargo bench --bench host [-- PATTERN]` takes the synthetic eye, or the real data in `OCULOGRAD_DATA`.

use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use oculograd::data::events::{EventDataset, ReadOptions};
use oculograd::data::eyes::EyeDataset;
use oculograd::data::synthetic;
use oculograd::models::cyclegan::{CycleGanRecipe, Preset, SegmentationTask};
use oculograd::models::mambapupil::{TrackingRecipe, TrackingTask};
use oculograd::train::{Existing, Plan, Run, Task};
use oculograd::{Device, Precision, Rng};
use oculograd_simulator::dry_run;

/// By then the graphs are recorded and the pools are full.
const WARM_UP_STEPS: u64 = 30;
const TIMED_STEPS: u32 = 600;

type Training = (Box<dyn Task>, Plan);
type MakeTraining = fn(Device) -> Result<Training>;

const CASES: [(&str, MakeTraining); 4] = [
    ("mambapupil_train --recipe paper", |device| tracking(&TrackingRecipe::paper(), device)),
    ("mambapupil_train --recipe standard", |device| tracking(&TrackingRecipe::default(), device)),
    ("cyclegan_segment --recipe paper", |device| segmentation(Preset::Paper, device)),
    ("cyclegan_segment --recipe standard", |device| segmentation(Preset::Standard, device)),
];

fn real_data(name: &str) -> Option<PathBuf> {
    std::env::var_os("OCULOGRAD_DATA").map(|root| PathBuf::from(root).join(name))
}

fn tracking(recipe: &TrackingRecipe, device: Device) -> Result<Training> {
    let data = match real_data("3etplus") {
        Some(folder) => EventDataset::open(folder, &ReadOptions::default())?,
        None => synthetic::event_dataset(64, 8, 3000, &mut Rng::new(0))?,
    };
    Ok((Box::new(TrackingTask::new(&data, recipe, device)?), recipe.plan))
}

fn segmentation(preset: Preset, device: Device) -> Result<Training> {
    let data = match real_data("pupils") {
        Some(folder) => EyeDataset::open(folder)?,
        None => synthetic::eye_dataset(600, 60, &mut Rng::new(0)),
    };
    let recipe = CycleGanRecipe::segmentation(preset);
    Ok((Box::new(SegmentationTask::new(data, &recipe, device)?), recipe.plan))
}

/// The time that the thread with this folder under `/proc` has run, in the kernel too.
fn cpu_time(thread: &Path) -> Result<Duration> {
    let statistics = fs::read_to_string(thread.join("schedstat"))?;
    Ok(Duration::from_nanos(statistics.split(' ').next().unwrap_or_default().parse()?))
}

/// The CPU time of all threads, that of this one, and the wall time since `start`.
fn read_clocks(start: Instant) -> Result<[Duration; 3]> {
    let all = fs::read_dir("/proc/self/task")?.map(|thread| cpu_time(&thread?.path())).sum::<Result<_>>()?;
    Ok([all, cpu_time(Path::new("/proc/thread-self"))?, start.elapsed()])
}

/// The mean time of a step on each of those three clocks.
fn time_steps(make: MakeTraining) -> Result<[Duration; 3]> {
    let (mut task, plan) = make(Device::cuda(0)?)?;
    let folder = tempfile::tempdir()?;
    let mut run = Run::new(&mut *task, &plan, folder.path(), Existing::Refuse)?;
    let last_step = WARM_UP_STEPS + u64::from(TIMED_STEPS);
    let start = Instant::now();
    let mut clocks = Vec::new();
    run.train(&mut |history| {
        if [WARM_UP_STEPS, last_step].contains(&history.step) {
            clocks.push(read_clocks(start));
        }
        if history.step == last_step { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    let clocks = clocks.into_iter().collect::<Result<Vec<_>>>()?;
    let [before, after] = clocks[..] else { bail!("the run is too short") };
    Ok(std::array::from_fn(|clock| (after[clock] - before[clock]) / TIMED_STEPS))
}

fn main() -> Result<()> {
    oculograd_simulator::install()?;
    let pattern = std::env::args().skip(1).find(|argument| argument != "--bench").unwrap_or_default();
    let mut thread_counts = vec![1, rayon::current_num_threads()];
    thread_counts.dedup();
    println!(
        "| A step of | Threads | CPU, ms | Of that, on the training thread | Wall, ms |\n|---|--:|--:|--:|--:|"
    );
    for (name, make) in CASES.into_iter().filter(|(name, _)| name.contains(&pattern)) {
        for &threads in &thread_counts {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
            let (times, _) = pool.install(|| dry_run(0, || Precision::Tf32.scope(|| time_steps(make))));
            let [cpu, serial, wall] = times?.map(|time| 1e3 * time.as_secs_f64());
            println!("| `{name}` | {threads} | {cpu:.1} | {serial:.1} | {wall:.1} |");
        }
    }
    Ok(())
}
