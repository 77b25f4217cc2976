//! `cargo xtask gpu-bundle`: packs what a machine with a GPU and no Rust needs to test and time the library.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use xtask::Result;

use crate::{root, run};

const NAME: &str = "gpu-bundle";
const MOST_BYTES: u64 = 60_000_000;

/// Each program's name in the bundle, and how Cargo names it.
const PROGRAMS: [(&str, [&str; 2]); 4] = [
    ("tests", ["--test", "cuda"]),
    ("bench", ["--bench", "cases"]),
    ("mambapupil_train", ["--example", "mambapupil_train"]),
    ("cyclegan_segment", ["--example", "cyclegan_segment"]),
];

pub fn pack() -> Result<()> {
    let target = root().join("target");
    let folder = target.join(NAME);
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(&folder)?;
    let mut bytes = 0;
    for (name, selection) in PROGRAMS {
        let program = build(selection)?;
        bytes += copy_stripped(&program, &folder.join(name))?;
        if name == "tests" {
            let simulator = "liboculograd_simulator.so";
            bytes += copy_stripped(&program.with_file_name(simulator), &folder.join(simulator))?;
        }
    }
    for scripts in ["bundle", "compare", "peers"] {
        fs::create_dir(folder.join(scripts))?;
        for entry in fs::read_dir(root().join("tools").join(scripts))? {
            let entry = entry?;
            if entry.path().extension().is_some_and(|extension| extension == "py") {
                bytes += fs::copy(entry.path(), folder.join(scripts).join(entry.file_name()))?;
            }
        }
    }
    bytes += fs::copy(root().join("tools/bundle/run.sh"), folder.join("run.sh"))?;
    if bytes > MOST_BYTES {
        return Err(format!("the bundle has {bytes} bytes, more than {MOST_BYTES}").into());
    }
    run(Command::new("tar").current_dir(&target).args(["-czf", &format!("{NAME}.tar.gz"), NAME]))?;
    println!(
        "target/{NAME}.tar.gz: {} MB unpacked. Unpack it and run {NAME}/run.sh.",
        bytes.div_ceil(1_000_000)
    );
    Ok(())
}

/// Builds one program, and gives its path.
fn build(selection: [&str; 2]) -> Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(root()).args(["build", "--message-format=json-render-diagnostics"]).args(selection);
    let output = cargo.stderr(Stdio::inherit()).output()?;
    let messages =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>().flatten();
    let program = messages.filter_map(|message| message["executable"].as_str().map(PathBuf::from)).last();
    program
        .filter(|_| output.status.success())
        .ok_or_else(|| format!("{} did not build", selection[1]).into())
}

fn copy_stripped(from: &Path, to: &Path) -> Result<u64> {
    run(Command::new("strip").arg("-o").args([to, from]))?;
    Ok(fs::metadata(to)?.len())
}
