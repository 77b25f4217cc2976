//! What `mambapupil_track` reads, and the pictures that it writes.

#[allow(dead_code)]
#[path = "../event_files/writers/mod.rs"]
mod writers;

use std::fs::{self, File};

use oculograd::data::events::Event;
use oculograd::data::synthetic;
use oculograd::models::mambapupil::{Tracker, TrackingRecipe};
use oculograd::{Device, Rng};

use crate::support::{Desk, LABELS, RECORDING, assert_one_error, metrics};

/// With the models `windowed` and `causal`.
fn desk_with_models() -> Desk {
    let desk = Desk::with_data();
    let config = TrackingRecipe::small().tracker;
    for (name, config) in [("windowed", config), ("causal", config.causal())] {
        Tracker::new(config, Device::Cpu, &mut Rng::new(0))
            .unwrap()
            .model_file()
            .unwrap()
            .write(desk.path(name))
            .unwrap();
    }
    desk
}

fn samples() -> Vec<writers::Sample> {
    let eye = synthetic::recording("", 400, &mut Rng::new(1)).unwrap();
    let events = eye.recording().events().iter().map(|event| Event {
        t: event.t + 16_600_000,
        x: 2 * event.x,
        y: 2 * event.y,
        ..*event
    });
    writers::samples(&events.collect::<Vec<_>>())
}

#[test]
fn every_format_gives_the_same_track_from_a_file_and_from_standard_input() {
    let desk = desk_with_models();
    let mut tracks = [Vec::new(), Vec::new()];
    for sample in samples() {
        fs::write(desk.path(sample.name), &sample.bytes).unwrap();
        let track = |model, events| {
            format!("mambapupil_track --weights {model} --events {events} {} --overwrite", sample.flags)
        };
        for (tracks, model) in tracks.iter_mut().zip(["windowed", "causal"]) {
            desk.run(&track(model, sample.name));
            tracks.push(desk.text("track.csv"));
        }
        if sample.can_stream() {
            let piped = desk
                .command(&track("causal", "-"))
                .stdin(File::open(desk.path(sample.name)).unwrap())
                .output();
            metrics(piped.unwrap());
            tracks[1].push(desk.text("track.csv"));
        }
    }
    for (tracks, rows) in tracks.into_iter().zip([8, 7]) {
        assert_eq!(tracks[0].lines().count(), 1 + rows);
        tracks.iter().for_each(|track| assert_eq!(*track, tracks[0]));
    }
}

#[test]
fn a_broken_stream_keeps_its_positions_and_one_that_never_starts_replaces_nothing() {
    let desk = desk_with_models();
    let track = "mambapupil_track --weights causal --events - --sensor 346x260 --overwrite";
    let pipe = |text: &str| {
        fs::write(desk.path("piped"), text).unwrap();
        desk.command(track).stdin(File::open(desk.path("piped")).unwrap()).output().unwrap()
    };
    assert_one_error(
        pipe("t_ms,x,y,p\n0,1,1,1\n120,1,1,1\n121,1,1,1\n10,1,1,1\n"),
        &["standard input", "backward"],
    );
    assert_eq!(desk.table("track.csv").len(), 3);
    assert_one_error(pipe("t,x,y,p\n0,1,1,1\n"), &["--time-unit"]);
    assert_one_error(pipe("t_ms,x,y,p\n0,1,1,1\n"), &["end before the first step"]);
    assert_eq!(desk.table("track.csv").len(), 3);
    desk.assert_refuses(&track.replace("causal", "windowed"), &["--causal"]);
    desk.assert_refuses(&format!("{track} --plot p.svg"), &["need the events in a file"]);
}

#[test]
fn a_rate_and_a_region_are_kept_to() {
    let desk = desk_with_models();
    let track = format!("mambapupil_track --events {RECORDING} --overwrite --weights");
    for model in ["windowed", "causal"] {
        desk.run(&format!("{track} {model} --rate 100 --roi 300,200,80,60"));
        let rows: Vec<[f32; 3]> = desk.table("track.csv")[1..]
            .iter()
            .map(|row| [0, 1, 2].map(|at| row[at].parse().unwrap()))
            .collect();
        assert!(rows.len() >= 95 && rows.windows(2).all(|pair| pair[1][0] - pair[0][0] == 10_000.0));
        assert!(rows.iter().all(|[_, x, y]| (300.0..380.0).contains(x) && (200.0..260.0).contains(y)));
    }
    desk.assert_refuses(&format!("{track} windowed --rate 30"), &["a multiple of 20"]);
    desk.assert_refuses(&format!("{track} causal --rate 0"), &["1 to 1000"]);
}

#[test]
fn pictures_show_the_track_and_its_labels() {
    let desk = desk_with_models();
    let track = format!("mambapupil_track --weights windowed --events {RECORDING} --labels {LABELS}");
    desk.assert_refuses(&format!("{track} --plot track.png"), &["must end in .svg"]);
    desk.run(&format!("{track} --plot track.svg --animation track.gif"));
    let plot = desk.text("track.svg");
    let curves = plot.lines().filter(|line| line.starts_with("<polyline") && line.matches(',').count() == 20);
    assert_eq!(curves.count(), 4);

    let mut film = gif::DecodeOptions::new().read_info(File::open(desk.path("track.gif")).unwrap()).unwrap();
    let mut frames = 0;
    while let Some(frame) = film.read_next_frame().unwrap() {
        let inks: std::collections::BTreeSet<u8> = frame.buffer.iter().copied().collect();
        // Paper, both polarities, the prediction and the label.
        assert_eq!((inks.len(), frame.delay), (5, 5));
        frames += 1;
    }
    assert_eq!(frames, 20);
}
