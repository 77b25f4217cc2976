//! The project's own commands, run as `cargo xtask COMMAND`.

mod assemble;
mod bundle;
mod nvidia;
mod nvrtc;
mod ptx;

use std::path::Path;
use std::process::{Command, ExitCode};

use xtask::Result;

const USAGE: &str = "usage: cargo xtask COMMAND

  ptx                compile every .cu file whose PTX is stale
  assemble [FOLDER]  assemble the PTX below src/, or FOLDER, and fail on a register spill
  gpu-bundle         pack the tests and benchmarks for a machine with a GPU and no Rust";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["ptx"] => ptx::compile_stale(),
        ["assemble"] => assemble::check_all(&root().join("src")),
        ["assemble", folder] => assemble::check_all(&root().join(folder)),
        ["gpu-bundle"] => bundle::pack(),
        _ => Err(USAGE.into()),
    };
    if let Err(error) = outcome {
        eprintln!("{error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

/// The root of the repository.
fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("xtask lies in tools/xtask")
}

/// Runs a command that must succeed, and returns all that it printed.
fn run(command: &mut Command) -> Result<String> {
    let output = command.output().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() { Ok(printed) } else { Err(format!("{command:?} failed:\n{printed}").into()) }
}
