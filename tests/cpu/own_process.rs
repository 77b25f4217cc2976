//! Running a test in a process of its own, so that it can measure or limit memory.

use std::process::Command;

const ALONE: &str = "OCULOGRAD_TEST_ALONE";

/// Whether this is that process, which may allocate `megabytes`. If not, it has run by now.
pub fn is_alone(megabytes: usize) -> bool {
    if std::env::var_os(ALONE).is_some() {
        return true;
    }
    let mut child = Command::new("sh");
    child.args(["-c", &format!("ulimit -d {} && exec \"$@\"", megabytes << 10), "sh"]);
    child.arg(std::env::current_exe().unwrap()).args(["--exact", std::thread::current().name().unwrap()]);
    // Each thread's stack and heap count against the limit.
    let output = child.env(ALONE, "1").env("RAYON_NUM_THREADS", "2").output().unwrap();
    let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(report.contains("1 passed"), "{}\n{report}", output.status);
    false
}
