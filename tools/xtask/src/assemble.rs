//! `cargo xtask assemble`: checks what only the assembler knows, inline assembly and register use.

use std::path::Path;
use std::process::Command;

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

fn spills(log: &str) -> Vec<String> {
    let spill = |(function, report): (&str, &str)| {
        let line = report.lines().find(|line| line.contains("spill"))?;
        let clean = line.contains(" 0 bytes spill stores, 0 bytes spill loads");
        (!clean).then(|| format!("{function} spills: {}", line.trim()))
    };
    sections(log, "Function properties for ").filter_map(spill).collect()
}

fn missing_tensor_cores(ptx: &str, assembly: &str) -> Vec<String> {
    let has_hmma =
        |kernel| sections(assembly, "\n.text.").any(|(name, code)| name == kernel && code.contains("HMMA"));
    sections(ptx, ".entry ")
        .filter(|&(kernel, code)| code.contains("mma.sync") && !has_hmma(kernel))
        .map(|(kernel, _)| format!("{kernel} has mma.sync but no HMMA"))
        .collect()
}

/// Splits `text` at each `marker` into the name that follows it and the text up to the next.
fn sections<'a>(text: &'a str, marker: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    text.split(marker).skip(1).filter_map(|part| part.split_once(|c: char| !c.is_alphanumeric() && c != '_'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spill_is_reported_with_its_function() {
        let log = "Function properties for lean\n\
                   8 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads\n\
                   Function properties for fat\n\
                   0 bytes stack frame, 40 bytes spill stores, 40 bytes spill loads\n";
        assert_eq!(
            spills(log),
            ["fat spills: 0 bytes stack frame, 40 bytes spill stores, 40 bytes spill loads"]
        );
    }

    #[test]
    fn each_kernel_with_mma_needs_its_own_hmma() {
        let ptx = ".entry good(){mma.sync} .entry bad(){mma.sync} .entry plain(){}";
        let assembly = "\n.text.bad:\nFFMA\n.text.good:\nHMMA\n.text.plain:\nFFMA";
        assert_eq!(missing_tensor_cores(ptx, assembly), ["bad has mma.sync but no HMMA"]);
    }
}
