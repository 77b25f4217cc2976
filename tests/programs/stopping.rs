//! Runs that are killed or stopped, and then resumed.
//!
//! A file is written as `<name>.partial` and then renamed. A named pipe in that place holds a program at a known
//! moment, so that the kill does not depend on timing.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::support::{Desk, TRAIN_SEGMENTER, TRAIN_TRACKER, assert_one_error};

fn spawn(desk: &Desk, line: &str) -> Child {
    desk.command(line).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
}

fn kill(mut child: Child) {
    child.kill().unwrap();
    assert_eq!(child.wait().unwrap().code(), None, "the run ended by itself");
}

fn wait_for_line(child: &mut Child, start: &str) {
    let mut lines = BufReader::new(child.stderr.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().starts_with(start)), "no line starts with {start}");
}

/// Runs `line` in `killed` with the writing of `file` held up, and kills it once `wait` returns. What `wait` gives
/// is left behind as the half-written file.
fn kill_at(desk: &Desk, line: &str, file: &str, wait: impl FnOnce(&mut Child, &str) -> Vec<u8>) {
    let partial = format!("killed/{file}.partial");
    let _ = fs::remove_file(desk.path(&partial));
    assert!(Command::new("mkfifo").arg(desk.path(&partial)).status().unwrap().success());
    let mut child = spawn(desk, line);
    let written = wait(&mut child, &partial);
    kill(child);
    fs::remove_file(desk.path(&partial)).unwrap();
    fs::write(desk.path(&partial), written).unwrap();
}

fn survives_kills(program: &str) {
    let desk = Desk::with_data();
    let program = format!("{program} --steps 24 --evaluate-every 6 --checkpoint-every 5");
    desk.run(&format!("{program} --out straight"));
    let resume = format!("{program} --out killed --resume");
    let until_written = |name: &str| {
        let path = desk.path("killed").join(name);
        move |child: &mut Child, _: &str| {
            while !path.exists() {
                assert!(child.try_wait().unwrap().is_none(), "the run ended without {}", path.display());
                std::thread::sleep(Duration::from_millis(2));
            }
            Vec::new()
        }
    };
    let mut pipes = Vec::new();
    let mut until_mid_write = |_: &mut Child, partial: &str| {
        let mut pipe = File::open(desk.path(partial)).unwrap();
        let mut start = vec![0; 1000];
        pipe.read_exact(&mut start).unwrap();
        // Closing it now would fail the write, and not hold it.
        pipes.push(pipe);
        start
    };

    fs::create_dir(desk.path("killed")).unwrap();
    kill_at(&desk, &resume, "checkpoint.safetensors", until_written(".lock"));
    kill_at(&desk, &resume, "checkpoint.safetensors", &mut until_mid_write);
    kill_at(&desk, &resume, "log.csv", until_written("checkpoint.safetensors"));
    kill_at(&desk, &resume, "checkpoint.safetensors", &mut until_mid_write);
    kill_at(&desk, &resume, "model.safetensors", |child, _| {
        wait_for_line(child, "step 12/");
        Vec::new()
    });
    kill_at(&desk, &resume, "metrics.json", until_written("model.safetensors"));
    kill_at(&desk, &resume, "report.html", until_written("metrics.json"));
    desk.run(&resume);
    desk.assert_same_results("straight", "killed");
    let names = |folder| fs::read_dir(desk.path(folder)).unwrap().count();
    assert_eq!(names("killed"), names("straight"), "half-written files are left");
}

fn stops_on_sigterm_and_resumes_on_more_threads(program: &str) {
    let desk = Desk::with_data();
    let program = format!("{program} --steps 100 --checkpoint-every 1000");
    desk.run(&format!("{program} --out straight"));

    let mut child = spawn(&desk, &format!("{program} --out stopped"));
    wait_for_line(&mut child, "step 10/");
    Command::new("sh").args(["-c", &format!("kill -TERM {}", child.id())]).status().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(
        desk.path("stopped/checkpoint.safetensors").exists() && !desk.path("stopped/metrics.json").exists()
    );

    // Ignoring SIGXFSZ makes a write past the size limit fail, as it does on a full disk.
    let resume = format!("{program} --out stopped --resume");
    let before = desk.bytes("stopped/checkpoint.safetensors");
    let unlimited = desk.command(&resume);
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"trap '' XFSZ; ulimit -f 64; exec "$0" "$@""#]).current_dir(desk.path(""));
    let output = limited.arg(unlimited.get_program()).args(unlimited.get_args()).output().unwrap();
    assert_one_error(output, &["checkpoint.safetensors: could not be written"]);
    assert!(desk.bytes("stopped/checkpoint.safetensors") == before);

    desk.run(&resume.replace("--threads 1", "--threads 3"));
    desk.assert_same_results("straight", "stopped");
}

#[test]
fn the_tracker_survives_kills() {
    survives_kills(TRAIN_TRACKER);
}

#[test]
fn the_segmenter_survives_kills() {
    survives_kills(&format!("{TRAIN_SEGMENTER} --unpaired --batch 2"));
}

#[test]
fn the_tracker_survives_sigterm_and_a_failed_write() {
    stops_on_sigterm_and_resumes_on_more_threads(TRAIN_TRACKER);
}

#[test]
fn the_segmenter_survives_sigterm_and_a_failed_write() {
    stops_on_sigterm_and_resumes_on_more_threads(TRAIN_SEGMENTER);
}
