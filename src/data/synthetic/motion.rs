//! How the eye moves: fixations, saccades, pursuit, blinks, and a pupil that slowly changes size.

use std::f32::consts::TAU;

use super::posed_eye::Pose;
use super::{lerp, smoothstep, uniform};
use crate::Rng;

/// The time between poses.
pub(super) const TICK_MS: u32 = 5;

/// The poses of `count` consecutive ticks.
pub(super) fn poses(count: usize, rng: &mut Rng) -> Vec<Pose> {
    let gazes = gazes(count, rng);
    let closures = closures(count, rng);
    let dilation = uniform(0.32, 0.48, rng);
    let phase = uniform(0.0, TAU, rng);
    let period = random_ticks(2000.0, 5000.0, rng) as f32;
    let pose = |tick: usize| Pose {
        gaze: gazes[tick],
        closure: closures[tick],
        dilation: dilation + 0.04 * (phase + TAU * tick as f32 / period).sin(),
    };
    (0..count).map(pose).collect()
}

/// How far the head has slid along x and y at each of `count` ticks, in pixels. Some subjects sway, and some
/// hardly move.
pub(super) fn head_offsets(count: usize, rng: &mut Rng) -> Vec<[f32; 2]> {
    // A damped spring, driven by random impulses.
    let restlessness = uniform(0.0, 1.0, rng).powi(2);
    let mut head_offset = [0.0; 2];
    let mut velocity = [0.0; 2];
    let mut advance = || {
        for axis in 0..2 {
            let impulse = 0.05 * restlessness * uniform(-1.0, 1.0, rng);
            velocity[axis] = 0.97 * velocity[axis] - 0.0005 * head_offset[axis] + impulse;
            head_offset[axis] += velocity[axis];
        }
        head_offset
    };
    (0..count).map(|_| advance()).collect()
}

/// A pose for a still image. Most are of an open eye, and some are caught in a blink.
pub(super) fn still_pose(rng: &mut Rng) -> Pose {
    let max_closure = if rng.chance(0.15) { 1.0 } else { 0.2 };
    Pose {
        gaze: random_gaze(rng),
        closure: uniform(0.0, max_closure, rng),
        dilation: uniform(0.28, 0.58, rng),
    }
}

/// A uniform point in the unit disc.
fn random_gaze(rng: &mut Rng) -> [f32; 2] {
    let radius = uniform(0.0, 1.0, rng).sqrt();
    let angle = uniform(0.0, TAU, rng);
    [radius * angle.cos(), radius * angle.sin()]
}

/// The number of ticks in a random duration.
fn random_ticks(shortest_ms: f32, longest_ms: f32, rng: &mut Rng) -> usize {
    (uniform(shortest_ms, longest_ms, rng) / TICK_MS as f32) as usize
}

/// At least `count` ticks of fixations, joined by saccades and pursuit.
fn gazes(count: usize, rng: &mut Rng) -> Vec<[f32; 2]> {
    let mut path = vec![random_gaze(rng)];
    while path.len() < count {
        let from = path[path.len() - 1];
        let distance = |to: [f32; 2]| (to[0] - from[0]).hypot(to[1] - from[1]);
        // Taking the farther of two targets makes even a short recording cover a wide range of gazes.
        let first = random_gaze(rng);
        let second = random_gaze(rng);
        let target = if distance(first) > distance(second) { first } else { second };
        let duration = if rng.chance(0.45) {
            random_ticks(350.0, 1500.0, rng)
        } else {
            // A saccade lasts longer the farther it goes.
            random_ticks(25.0 + 35.0 * distance(target), 35.0 + 45.0 * distance(target), rng)
        };
        let progress = (1..=duration).map(|tick| smoothstep(tick as f32 / duration as f32));
        path.extend(progress.map(|fraction| [0, 1].map(|axis| lerp(from[axis], target[axis], fraction))));
        path.extend(fixation(target, rng));
    }
    path
}

/// The eye is never quite still: it drifts about its target.
fn fixation(target: [f32; 2], rng: &mut Rng) -> Vec<[f32; 2]> {
    let mut gaze = target;
    let mut velocity = [0.0; 2];
    let duration =
        if rng.chance(0.2) { random_ticks(400.0, 1200.0, rng) } else { random_ticks(80.0, 320.0, rng) };
    let mut drift = || {
        for axis in 0..2 {
            let restoring = 0.01 * (target[axis] - gaze[axis]);
            velocity[axis] = 0.9 * velocity[axis] + restoring + uniform(-0.002, 0.002, rng);
            gaze[axis] += velocity[axis];
        }
        gaze
    };
    (0..duration).map(|_| drift()).collect()
}

/// At least `count` ticks of an open eye with a blink every few seconds. Lids shut faster than they open.
fn closures(count: usize, rng: &mut Rng) -> Vec<f32> {
    let mut closures = Vec::new();
    while closures.len() < count {
        let open = random_ticks(300.0, 4500.0, rng);
        let shutting = random_ticks(60.0, 90.0, rng);
        let longest_shut_ms = if rng.chance(0.2) { 350.0 } else { 70.0 };
        let shut = random_ticks(10.0, longest_shut_ms, rng);
        let opening = random_ticks(110.0, 190.0, rng);
        closures.extend(std::iter::repeat_n(0.0, open));
        closures.extend((0..shutting).map(|tick| smoothstep(tick as f32 / shutting as f32)));
        closures.extend(std::iter::repeat_n(1.0, shut));
        closures.extend((0..opening).map(|tick| 1.0 - smoothstep(tick as f32 / opening as f32)));
    }
    closures
}
