//! The kernels at each instruction set. A process picks its level once, so each gets a child process.

use std::process::Command;

use oculograd::Device;

const VARIABLE: &str = "OCULOGRAD_SIMD";
const RERUN: [&str; 7] = [
    "in_f32",
    "bf16_products::",
    "vector_math::",
    "edge_cases::",
    "optimizer::",
    "random::",
    "a_forced_level_takes_effect",
];

/// What this processor can run below its best level.
fn lower_levels() -> &'static [&'static str] {
    match Device::Cpu.describe() {
        best if best.contains("avx512") => &["avx2", "plain"],
        best if best.contains("plain") => &[],
        _ => &["plain"],
    }
}

#[test]
#[ignore = "runs in the child processes"]
fn a_forced_level_takes_effect() {
    let (forced, in_use) = (std::env::var(VARIABLE).unwrap_or_default(), Device::Cpu.describe());
    assert!(in_use.starts_with(&format!("cpu ({forced}")), "{forced} was asked for, but this is {in_use}");
}

#[test]
fn every_lower_level_passes_the_same_tests() {
    for level in lower_levels() {
        let mut child = Command::new(std::env::current_exe().unwrap());
        let output = child.env(VARIABLE, level).arg("--include-ignored").args(RERUN).output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success(), "at {level}:\n{report}");
        assert!(RERUN.iter().all(|filter| report.contains(filter)), "a filter matches no test:\n{report}");
    }
}
