//! Messages on standard error, results on standard output, and the exit status.

use std::fmt::Display;
use std::io::{Write, stderr, stdout};
use std::path::Path;
use std::process::ExitCode;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use clap::Parser;
use serde_json::Value;

/// The exit status that shells give a process that Ctrl-C ended.
pub const STOPPED_STATUS: u8 = 130;

static PROGRAM_NAME: OnceLock<String> = OnceLock::new();

/// A run was interrupted after this step. It is not reported as an error, but its exit status is not 0.
#[derive(Debug, thiserror::Error)]
#[error("stopped after step {0} and saved a checkpoint; give the same command with --resume to go on")]
pub struct Stopped(pub u64);

/// Prints a line on standard error. Unlike `eprintln!` it ignores a failure, which must not end a run.
pub fn say(message: impl Display) {
    let _ = writeln!(stderr(), "{message}");
}

/// Prints scores as one line of JSON.
pub fn print_metrics(metrics: &Value) -> Result<()> {
    writeln!(stdout(), "{metrics}").context("standard output could not be written")
}

/// The name of the running program, from its `#[command(name)]`.
pub(crate) fn program_name() -> &'static str {
    PROGRAM_NAME.get().expect("every program starts in `run_program`")
}

/// The `main` of every program: parses its flags, runs `work`, and says why that ended early, if it did.
pub fn run_program<Flags: Parser>(work: impl FnOnce(&Flags) -> Result<()>) -> ExitCode {
    PROGRAM_NAME.get_or_init(|| Flags::command().get_name().into());
    match work(&Flags::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(stopped) if stopped.is::<Stopped>() => {
            say(stopped);
            STOPPED_STATUS.into()
        }
        Err(error) => {
            say(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

/// A path as it is typed into a shell.
pub fn quoted(path: &Path) -> String {
    let text = path.display().to_string();
    let plain = text.chars().all(|letter| letter.is_alphanumeric() || "/._-".contains(letter));
    if plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// How one of the programs is started, up to its arguments: through Cargo if this one was, and else by its name.
pub fn invocation(program: &str) -> String {
    if std::env::var_os("CARGO").is_some() {
        format!("cargo run --example {program} --")
    } else {
        program.into()
    }
}
