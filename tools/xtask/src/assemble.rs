//! `cargo xtask assemble`: checks what only the assembler knows, inline assembly and register use.

use std::path::Path;
use std::process::Command;

use xtask::reports::{missing_tensor_cores, sections, spills};
use xtask::{Module, Result};

use crate::{nvidia, run};

const ARCHITECTURES: [&str; 2] = ["sm_80", "sm_90"];

pub fn check_all(folder: &Path) -> Result<()> {
    let cubin = std::env::temp_dir().join(format!("oculograd-{}.cubin", std::process::id()));
    let mut problems = Vec::new();
    for module in Module::all_below(folder)? {
        if !module.is_fresh() {
            return Err(format!("{} is stale: run `cargo xtask ptx`", module.ptx_path().display()).into());
        }
        for architecture in ARCHITECTURES {
            println!("{} for {architecture}", module.ptx_path().display());
            let found = check(&module.ptx_path(), architecture, &cubin)?;
            problems.extend(found.iter().map(|problem| format!("{architecture}: {problem}")));
            std::fs::remove_file(&cubin)?;
        }
    }
    if problems.is_empty() { Ok(()) } else { Err(problems.join("\n").into()) }
}

/// Prints each kernel's registers, and returns what is wrong.
fn check(ptx: &Path, architecture: &str, cubin: &Path) -> Result<Vec<String>> {
    let log =
        run(Command::new(nvidia::ptxas()?).args(["-v", "-arch", architecture, "-o"]).args([cubin, ptx]))?;
    for (kernel, report) in sections(&log, "Compiling entry function '") {
        let usage = report.lines().find_map(|line| line.split_once("Used "));
        println!("  {kernel}: {}", usage.map_or("no report", |(_, usage)| usage));
    }
    let mut problems = spills(&log);
    let ptx = std::fs::read_to_string(ptx)?;
    if ptx.contains("mma.sync") {
        let assembly = run(Command::new(nvidia::nvdisasm()?).arg("--print-code").arg(cubin))?;
        problems.extend(missing_tensor_cores(&ptx, &assembly));
    }
    Ok(problems)
}
