//! Tables about cases: on CUDA their counts from a dry run and their time by kernel, and on the CPU their time by op.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use oculograd::{Device, KernelLaunch, Precision, profile, trace_kernels};
use regex::Regex;

use crate::catalogue::{CUDA_GROUPS, Case, Setup, cases};
use crate::dry_run::{self, Counts};

const WARM_UP: u32 = 3;
const TIMED_ITERATIONS: u32 = 5;

/// The cases whose ids match, with their ids.
fn matching(pattern: &str) -> Result<Vec<(String, Case, Precision)>> {
    let regex = Regex::new(pattern)?;
    let in_group =
        |(group, precision)| cases().map(move |case| (format!("{group}/{}", case.0), case, precision));
    let found =
        Vec::from_iter(CUDA_GROUPS.into_iter().flat_map(in_group).filter(|(id, ..)| regex.is_match(id)));
    ensure!(!found.is_empty(), "`{pattern}` matches no case, such as cuda/mambapupil_step");
    Ok(found)
}

#[derive(Default)]
struct Total {
    launches: u32,
    bytes: u64,
    flops: u64,
    padded_flops: u64,
    time: Duration,
}

impl Total {
    fn of<'a>(launches: impl IntoIterator<Item = &'a KernelLaunch>) -> Self {
        let mut total = Self::default();
        for launch in launches {
            total.launches += 1;
            total.bytes += launch.bytes;
            total.flops += launch.flops;
            total.padded_flops += launch.padded_flops;
            total.time += launch.time;
        }
        total
    }
}

fn giga(count: u64) -> f64 {
    count as f64 / 1e9
}

pub fn print_counts(pattern: &str) -> Result<()> {
    let found = matching(pattern)?;
    oculograd_simulator::install()?;
    let device = Device::cuda(0)?;
    println!("One warm iteration. In brackets: when it is replayed as a graph.\n");
    println!("| Case | Launches | GB moved | GFLOP | With padding | Allocations | Waits | GB pooled |");
    println!("|---|--:|--:|--:|--:|--:|--:|--:|");
    for (id, case, precision) in found {
        let Counts { eager, timed, kernels, pooled_bytes } = dry_run::count(&case, precision, device)?;
        let both = |eager: u64, replayed: u64| match timed.graph_launches {
            0 => eager.to_string(),
            _ => format!("{eager} ({replayed})"),
        };
        let total = Total::of(&kernels);
        println!(
            "| {id} | {} | {:.3} | {:.1} | {:.1} | {} | {} | {:.2} |",
            both(eager.launches.len() as u64, timed.launches.len() as u64),
            giga(total.bytes),
            giga(total.flops),
            giga(total.padded_flops),
            both(eager.allocations, timed.allocations),
            both(eager.synchronisations, timed.synchronisations),
            giga(pooled_bytes),
        );
    }
    Ok(())
}

pub fn print_times_by_kernel(pattern: &str) -> Result<()> {
    let found = matching(pattern)?;
    let device = Device::cuda(0)?;
    for (id, (_, set_up), precision) in found {
        let ((), launches) = precision.scope(|| {
            let mut work = set_up(&mut Setup { replays: false, ..Setup::new(device) })?;
            (0..WARM_UP).try_for_each(|_| work())?;
            trace_kernels(|| (0..TIMED_ITERATIONS).try_for_each(|_| work()))
        })?;
        println!("{id}, one eager iteration on {}\n", device.describe());
        print_kernels(&launches);
        device.empty_cache();
    }
    Ok(())
}

/// Profiled and plain iterations take turns, so that the table's sum can be held against the real time.
pub fn print_profiles(pattern: &str) -> Result<()> {
    let regex = Regex::new(pattern)?;
    let found = Vec::from_iter(cases().filter(|(name, _)| regex.is_match(&format!("cpu/{name}"))));
    ensure!(!found.is_empty(), "`{pattern}` matches no case, such as cpu/mambapupil_step");
    for (name, set_up) in found {
        let mut work = set_up(&mut Setup::new(Device::Cpu))?;
        (0..WARM_UP).try_for_each(|_| work())?;
        let mut plain_times = Vec::new();
        let mut profiles = Vec::new();
        for _ in 0..TIMED_ITERATIONS {
            let start = Instant::now();
            work()?;
            plain_times.push(start.elapsed());
            let (outcome, profile) = profile(&mut work);
            outcome?;
            profiles.push(profile);
        }
        plain_times.sort();
        profiles.sort_by_key(|profile| profile.total());
        let plain = plain_times[plain_times.len() / 2];
        let profile = &profiles[profiles.len() / 2];
        let share = 100.0 * profile.time_in_ops().div_duration_f64(plain);
        println!("cpu/{name}, the median iteration\n\n{profile}\n");
        println!(
            "The ops add up to {share:.1}% of the {plain:.1?} that an iteration takes without the profiler.\n"
        );
    }
    Ok(())
}

fn print_kernels(launches: &[KernelLaunch]) {
    let mut by_name: BTreeMap<&str, Vec<&KernelLaunch>> = BTreeMap::new();
    launches.iter().for_each(|launch| by_name.entry(&launch.kernel).or_default().push(launch));
    let mut rows = Vec::from_iter(by_name.into_iter().map(|(name, own)| (name, Total::of(own))));
    rows.sort_by_key(|(_, total)| Reverse(total.time));
    let all = Total::of(launches);
    let all_time = all.time;

    println!("| Kernel | Launches | ms | Share | GB/s | TFLOP/s |\n|---|--:|--:|--:|--:|--:|");
    for (name, total) in rows.into_iter().chain([("All", all)]) {
        let seconds = total.time.as_secs_f64();
        println!(
            "| {name} | {} | {:.3} | {:.1}% | {:.0} | {:.1} |",
            total.launches / TIMED_ITERATIONS,
            1e3 * seconds / f64::from(TIMED_ITERATIONS),
            100.0 * total.time.div_duration_f64(all_time),
            giga(total.bytes) / seconds,
            giga(total.flops) / seconds / 1e3,
        );
    }
    println!();
}
