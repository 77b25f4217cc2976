//! Tracking events as they come.

use oculograd::data::events::{Event, Recording, Sequence};
use oculograd::data::synthetic;
use oculograd::models::mambapupil::{
    Architecture, Head, LiveOptions, LiveTracker, MambaPupilConfig, Position, Ssm, Tracker, TrackerConfig,
};
use oculograd::{Device, Rng};

/// With random weights, and a window that holds the whole of [`eye`].
fn tracker(head: Head, ssm: Ssm) -> Tracker {
    let network = Architecture::MambaPupil(MambaPupilConfig { head, ssm, ..MambaPupilConfig::small() });
    let config = TrackerConfig { network, window: 100, ..TrackerConfig::default() }.causal();
    Tracker::new(config, Device::Cpu, &mut Rng::new(0)).unwrap()
}

/// It starts late, and has some steps without any event.
fn eye() -> Recording {
    let eye = synthetic::recording("eye", 1200, &mut Rng::new(2)).unwrap();
    let events = eye.recording().events().iter().filter(|event| !(400_000..570_000).contains(&event.t));
    let events = events.map(|event| Event { t: event.t + 7_000_000_123, ..*event });
    Recording::new("eye", eye.recording().sensor(), events.collect()).unwrap()
}

fn live(tracker: Tracker, eye: &Recording, rate: Option<f64>) -> LiveTracker {
    LiveTracker::new(tracker, eye.sensor(), LiveOptions { rate, ..LiveOptions::default() }).unwrap()
}

#[track_caller]
fn assert_close(got: &[Position], expected: &[Position]) {
    assert_eq!(got.len(), expected.len());
    for (got, expected) in got.iter().zip(expected) {
        let apart = (got.x - expected.x).hypot(got.y - expected.y);
        assert!(got.t_us == expected.t_us && apart < 2e-4, "{got:?} is not {expected:?}");
    }
}

#[test]
fn packets_of_any_size_give_the_whole_sequences_positions() {
    let eye = eye();
    let rng = &mut Rng::new(0);
    for (head, ssm) in
        [(Head::HeatMap, Ssm::On), (Head::Point, Ssm::On), (Head::Point, Ssm::Bare), (Head::Point, Ssm::Off)]
    {
        let at_once = live(tracker(head, ssm), &eye, None).push(eye.events()).unwrap();
        assert_eq!((at_once.len(), at_once[0].t_us), (23, eye.start_us() + 50_000));
        assert_close(&at_once, &tracker(head, ssm).track(&eye).unwrap());
        for largest in [1, 50, 20_000] {
            let mut live = live(tracker(head, ssm), &eye, None);
            let mut rest = eye.events();
            let mut track = Vec::new();
            while !rest.is_empty() {
                let packet = rest.split_off(..rng.integer(0..=largest).min(rest.len())).unwrap();
                track.extend(live.push(packet).unwrap());
            }
            assert_eq!(track, at_once, "{head:?}, {ssm:?}, packets of up to {largest}");
        }
    }
}

#[test]
fn other_rates_give_the_same_positions_more_or_less_often() {
    let eye = eye();
    let new = || tracker(Head::HeatMap, Ssm::On);
    let at = |rate| live(new(), &eye, Some(rate)).push(eye.events()).unwrap();
    let sequence = Sequence::new(&eye, &new().config().frames, None).unwrap();
    assert_close(&at(100.0), &new().track_sequence(&sequence, 5, &mut |_| {}).unwrap());
    assert_eq!(at(5.0), at(20.0).into_iter().step_by(4).collect::<Vec<_>>());
    assert!(at(30.0).windows(2).all(|pair| pair[1].t_us - pair[0].t_us == 33_333));
}

#[test]
fn a_bad_packet_is_refused_whole_and_silence_needs_no_event() {
    let eye = eye();
    let new = || tracker(Head::Point, Ssm::On);
    let (first, rest) =
        eye.events().split_at(eye.events().partition_point(|event| event.t < eye.start_us() + 500_000));
    let mut interrupted = live(new(), &eye, None);
    let mut track = interrupted.push(first).unwrap();
    for (bad, cause) in [
        (Event { x: 160, ..rest[0] }, "outside the 160x120 sensor"),
        (first[0], "time runs backward"),
        (Event { t: i64::MAX, ..rest[0] }, "the limit is 600 s"),
    ] {
        assert!(interrupted.push(&[rest[0], bad]).unwrap_err().to_string().contains(cause));
    }
    let in_silence = interrupted.advance_to(eye.start_us() + 550_000).unwrap();
    assert_eq!(in_silence.len(), 4);
    track.extend(in_silence.into_iter().chain(interrupted.push(rest).unwrap()));
    assert_eq!(track, live(new(), &eye, None).push(eye.events()).unwrap());
}

#[cfg(target_os = "linux")]
#[test]
fn standard_input_is_answered_while_it_is_open_and_in_constant_memory() {
    use std::io::{BufRead, BufReader, Write};
    use std::process::Stdio;

    let desk = crate::support::Desk::empty();
    tracker(Head::HeatMap, Ssm::On).model_file().unwrap().write(desk.path("weights")).unwrap();
    let mut command =
        desk.command("mambapupil_track --weights weights --events - --sensor 640x480 --out - --threads 1");
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut rows = BufReader::new(child.stdout.take().unwrap()).lines();
    writeln!(input, "t_ms,x,y,p\n0,0,0,1\n50,0,0,1").unwrap();
    assert_eq!(rows.next().unwrap().unwrap(), "t_us,x,y,status");
    assert!(rows.next().unwrap().unwrap().starts_with("50000,"));

    let mut peak_kb_after = |steps: std::ops::Range<usize>| {
        for step in steps {
            let events: String =
                (1..=50).map(|ms| format!("{},{},{},1\n", step * 50 + ms, step % 640, 9 * ms)).collect();
            input.write_all(events.as_bytes()).unwrap();
            assert!(rows.next().unwrap().unwrap().starts_with(&format!("{},", (step + 1) * 50_000)));
        }
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<usize>().unwrap()
    };
    // Keeping the events alone would take 1,600 kB more.
    let early = peak_kb_after(1..200);
    let late = peak_kb_after(200..2200);
    assert!(late < early + 800, "{early} kB, then {late} kB");
    drop(input);
    assert!(child.wait().unwrap().success());
}
