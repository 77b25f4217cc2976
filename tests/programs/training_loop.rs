use std::fs;
use std::ops::ControlFlow;

use oculograd::Result;
use oculograd::nn::Weights;
use oculograd::train::{Existing, Goal, History, Length, Plan, Run, RunOptions, Schedule, Task};

use crate::support::{Desk, RESULTS};
use crate::toy::{Fault, Toy};

/// Long enough for a row of the log to span three steps.
fn plan() -> Plan {
    Plan { schedule: Schedule::Cosine, ..Plan::new(Length::Steps(500), 4, 0.01) }
}

fn train(toy: &mut Toy, plan: Plan, desk: &Desk, stop_after: Option<u64>) -> Result<History> {
    let mut run = Run::new(toy, &plan, &desk.path(""), Existing::Resume)?;
    run.train(&mut |history| {
        if Some(history.step) == stop_after { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(run.history().clone())
}

#[test]
fn a_run_learns_and_logs_the_mean_loss_of_each_stretch() {
    let desk = Desk::empty();
    let mut toy = Toy::new();
    let history = train(&mut toy, plan(), &desk, None).unwrap();
    assert!(history.latest_metrics().unwrap()["error"].unwrap() < 0.1);
    let mut start = 0;
    for row in &history.rows {
        let stretch = &toy.losses[start..row.step as usize];
        assert_eq!(row.losses, [stretch.iter().sum::<f64>() / stretch.len() as f64]);
        assert_eq!(row.metrics.is_empty(), row.step % 50 != 0);
        start = row.step as usize;
    }
    let log = desk.table("log.csv");
    assert_eq!(log[0], ["step", "epoch", "learning_rate", "loss", "error", "unknown"]);
    assert_eq!((&*log[1][0], &*log[1][1], &*log[1][4], log.len()), ("3", "1", "", history.rows.len() + 1));
}

#[test]
fn stops_between_rows_of_the_log_change_nothing() {
    let straight = Desk::empty();
    let stopped = Desk::empty();
    train(&mut Toy::new(), plan(), &straight, None).unwrap();
    for stop in [1, 50, 149, 499, 500] {
        let plan = Plan { checkpoint_every: Some(Length::Steps(70)), ..plan() };
        assert_eq!(train(&mut Toy::new(), plan, &stopped, Some(stop)).unwrap().step, stop);
        assert_eq!(stopped.path("model.safetensors").exists(), stop == 500);
    }
    for name in RESULTS.iter().filter(|&&name| name != "report.html") {
        assert!(straight.bytes(name) == stopped.bytes(name), "{name} differs");
    }
}

#[test]
fn the_best_weights_are_those_of_the_best_evaluation() {
    let worst_first = || Toy::new().aiming_at(Goal::Highest("error"));
    let desk = Desk::empty();
    let mut early = worst_first();
    train(&mut early, plan(), &desk, Some(50)).unwrap();
    fs::remove_file(desk.path("best.safetensors")).unwrap();
    assert_eq!(train(&mut worst_first(), plan(), &desk, None).unwrap().best.unwrap().step, 50);

    let values = |weights: &Weights| weights.tensors["weight"].to_vec::<f32>().unwrap();
    let [best, last] =
        ["best", "model"].map(|name| Weights::read(desk.path(&format!("{name}.safetensors"))).unwrap());
    assert_eq!(values(&best), values(&early.model().unwrap()));
    assert_ne!(values(&best), values(&last));
    assert_eq!(best.metadata["oculograd.selection"], "step 50, the best error on validation data");
}

#[test]
fn the_best_weights_are_not_left_at_an_evaluation_without_a_score() {
    let best_step =
        |mut toy| train(&mut toy, plan(), &Desk::empty(), None).map(|history| history.best.unwrap().step);
    let mut first_is_nan = Toy::new();
    first_is_nan.fault = Some(Fault::Score(50));
    assert_eq!(best_step(first_is_nan).unwrap(), best_step(Toy::new()).unwrap());
    assert_eq!(best_step(Toy::new().aiming_at(Goal::Lowest("unknown"))).unwrap(), 500);
    let misspelt = best_step(Toy::new().aiming_at(Goal::Lowest("eror"))).unwrap_err().to_string();
    assert!(misspelt.contains("\"eror\"") && misspelt.contains("\"error\""), "{misspelt}");
}

#[test]
fn what_is_not_finite_ends_the_run_and_is_never_saved() {
    let good = Desk::empty();
    train(&mut Toy::new(), plan(), &good, Some(50)).unwrap();
    for (fault, symptom) in [
        (Fault::Loss(61), "loss of step 61 is NaN"),
        (Fault::Weights(100), "layer.weight is not finite after step 100"),
    ] {
        let desk = Desk::empty();
        let mut toy = Toy::new();
        toy.fault = Some(fault);
        let message = train(&mut toy, plan(), &desk, None).unwrap_err().to_string();
        assert!(message.contains(symptom) && message.contains("as it was at step 50"), "{message}");
        assert!(desk.bytes("checkpoint.safetensors") == good.bytes("checkpoint.safetensors"));
    }
}

#[test]
fn warm_restarts_are_counted_in_epochs() {
    let plan = Plan { schedule: Schedule::WarmRestarts { epochs: 2 }, length: Length::Epochs(7), ..plan() };
    let history = train(&mut Toy::new(), plan, &Desk::empty(), None).unwrap();
    let peaks = history.rows.iter().filter(|row| row.learning_rate == 0.01).map(|row| row.step);
    assert_eq!((history.step, peaks.collect()), (21, vec![1, 7, 19]));
}

#[test]
fn a_folder_takes_one_run_at_a_time() {
    let desk = Desk::empty();
    let mut toy = Toy::new();
    let _first = Run::new(&mut toy, &plan(), &desk.path(""), Existing::Refuse).unwrap();
    let message = train(&mut Toy::new(), plan(), &desk, None).unwrap_err().to_string();
    assert!(message.contains("another run"), "{message}");
}

#[test]
fn extra_files_count_as_the_runs_own() {
    let desk = Desk::empty();
    let claim = |existing, extra_files: &[&str]| {
        let options = RunOptions { existing, extra_files, ..Default::default() };
        Run::with_options(&mut Toy::new(), &plan(), &desk.path("run"), options).map(drop)
    };
    let files = ["run/answers.csv", "run/notes.txt"].map(|name| desk.path(name));
    fs::create_dir(desk.path("run")).unwrap();
    files.iter().for_each(|file| fs::write(file, "").unwrap());

    let message = claim(Existing::Refuse, &["answers.csv"]).unwrap_err().to_string();
    assert!(message.contains("it holds answers.csv"), "{message}");
    assert!(claim(Existing::Overwrite, &["../run/notes.txt"]).is_err());
    claim(Existing::Overwrite, &["answers.csv"]).unwrap();
    assert_eq!(files.map(|file| file.exists()), [false, true]);
}

/// Makes `flock` fail on this thread, as it does on a file system that is mounted without locks.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn lose_file_locks() {
    use libc::*;
    let instruction = |code: u32, k: u32, jf: u8| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = [
        instruction(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        instruction(BPF_JMP | BPF_JEQ | BPF_K, SYS_flock as u32, 1),
        instruction(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS as u32, 0),
        instruction(BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0),
    ];
    let program = sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: the kernel copies the program, which lives through the call.
    let statuses = unsafe {
        [prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program)]
    };
    assert_eq!(statuses, [0, 0]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_folder_that_cannot_be_locked_is_refused() {
    let without_locks = || {
        lose_file_locks();
        Run::new(&mut Toy::new(), &plan(), &Desk::empty().path(""), Existing::Resume)
            .err()
            .map(|error| error.to_string())
    };
    let message = std::thread::spawn(without_locks).join().unwrap().expect("the run should be refused");
    assert!(message.contains("could not be locked"), "{message}");
}
