//! How the eye moves: fixations, saccades, pursuit, blinks, and a pupil that slowly changes size.

use std::f32::consts::TAU;

use super::shape::Pose;
use super::{between, ease, mix};
use crate::Rng;

/// The time between poses.
pub(super) const TICK_MS: u32 = 5;

/// The poses of `count` consecutive ticks.
pub(super) fn poses(count: usize, rng: &mut Rng) -> Vec<Pose> {
    let (gazes, closures) = (gazes(count, rng), closures(count, rng));
    let (dilation, phase) = (between(0.32, 0.48, rng), between(0.0, TAU, rng));
    let period = ticks(2000.0, 5000.0, rng) as f32;
    let pose = |tick: usize| Pose {
        gaze: gazes[tick],
        closure: closures[tick],
        dilation: dilation + 0.04 * (phase + TAU * tick as f32 / period).sin(),
    };
    (0..count).map(pose).collect()
}

/// How far the head has slid along x and y at each of `count` ticks, in pixels. Some subjects sway, and some
/// hardly move.
pub(super) fn sways(count: usize, rng: &mut Rng) -> Vec<[f32; 2]> {
    let (restlessness, mut sway, mut velocity) = (between(0.0, 1.0, rng).powi(2), [0.0; 2], [0.0; 2]);
    let mut slide = || {
        for axis in 0..2 {
            let push = 0.05 * restlessness * between(-1.0, 1.0, rng);
            velocity[axis] = 0.97 * velocity[axis] - 0.0005 * sway[axis] + push;
            sway[axis] += velocity[axis];
        }
        sway
    };
    (0..count).map(|_| slide()).collect()
}

/// A pose for a still image. Most are of an open eye, and some are caught in a blink.
pub(super) fn still_pose(rng: &mut Rng) -> Pose {
    let most_closure = if rng.chance(0.15) { 1.0 } else { 0.2 };
    Pose {
        gaze: random_gaze(rng),
        closure: between(0.0, most_closure, rng),
        dilation: between(0.28, 0.58, rng),
    }
}

/// Anywhere in the unit disc, evenly.
fn random_gaze(rng: &mut Rng) -> [f32; 2] {
    let (radius, angle) = (between(0.0, 1.0, rng).sqrt(), between(0.0, TAU, rng));
    [radius * angle.cos(), radius * angle.sin()]
}

/// The number of ticks in a random duration.
fn ticks(shortest_ms: f32, longest_ms: f32, rng: &mut Rng) -> usize {
    (between(shortest_ms, longest_ms, rng) / TICK_MS as f32) as usize
}

/// At least `count` ticks of fixations, joined by saccades and pursuit.
fn gazes(count: usize, rng: &mut Rng) -> Vec<[f32; 2]> {
    let mut path = vec![random_gaze(rng)];
    while path.len() < count {
        let from = path[path.len() - 1];
        let distance = |to: [f32; 2]| (to[0] - from[0]).hypot(to[1] - from[1]);
        // Taking the farther of two targets makes even a short recording roam.
        let (first, second) = (random_gaze(rng), random_gaze(rng));
        let target = if distance(first) > distance(second) { first } else { second };
        let duration = if rng.chance(0.45) {
            ticks(350.0, 1500.0, rng)
        } else {
            // A saccade lasts longer the farther it goes.
            ticks(25.0 + 35.0 * distance(target), 35.0 + 45.0 * distance(target), rng)
        };
        let progress = (1..=duration).map(|tick| ease(tick as f32 / duration as f32));
        path.extend(progress.map(|share| [0, 1].map(|axis| mix(from[axis], target[axis], share))));
        path.extend(fixation(target, rng));
    }
    path
}

/// The eye is never quite still: it drifts about its target.
fn fixation(target: [f32; 2], rng: &mut Rng) -> Vec<[f32; 2]> {
    let (mut gaze, mut velocity) = (target, [0.0; 2]);
    let duration = if rng.chance(0.2) { ticks(400.0, 1200.0, rng) } else { ticks(80.0, 320.0, rng) };
    let mut drift = || {
        for axis in 0..2 {
            let pull = 0.01 * (target[axis] - gaze[axis]);
            velocity[axis] = 0.9 * velocity[axis] + pull + between(-0.002, 0.002, rng);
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
        let (open, shutting) = (ticks(300.0, 4500.0, rng), ticks(60.0, 90.0, rng));
        let longest_shut_ms = if rng.chance(0.2) { 350.0 } else { 70.0 };
        let (shut, opening) = (ticks(10.0, longest_shut_ms, rng), ticks(110.0, 190.0, rng));
        closures.extend(std::iter::repeat_n(0.0, open));
        closures.extend((0..shutting).map(|tick| ease(tick as f32 / shutting as f32)));
        closures.extend(std::iter::repeat_n(1.0, shut));
        closures.extend((0..opening).map(|tick| 1.0 - ease(tick as f32 / opening as f32)));
    }
    closures
}
