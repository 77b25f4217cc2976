//! `cargo xtask ptx`: brings the committed PTX up to date.

use xtask::{Module, Result};

use crate::nvidia;
use crate::nvrtc::Nvrtc;

const KERNEL_FOLDERS: [&str; 3] = ["src", "examples", "tools/simulator/tests"];

pub fn compile_stale() -> Result<()> {
    let mut stale = Vec::new();
    for folder in KERNEL_FOLDERS {
        let modules = Module::all_below(&crate::root().join(folder))?;
        stale.extend(modules.into_iter().filter(|module| !module.is_fresh()));
    }
    if stale.is_empty() {
        println!("all PTX is up to date");
        return Ok(());
    }
    let nvrtc = Nvrtc::open(&nvidia::nvrtc_folder()?)?;
    for module in stale {
        let ptx = module.header() + &compact(&nvrtc.compile(&module)?);
        let path = module.ptx_path();
        std::fs::write(&path, &ptx)?;
        println!("{}: {} kB", path.strip_prefix(crate::root())?.display(), ptx.len().div_ceil(1000));
    }
    Ok(())
}

/// Drops comments, blank lines and needless white space.
fn compact(ptx: &str) -> String {
    let code = ptx.lines().map(|line| line.split_once("//").map_or(line, |(code, _)| code));
    let tight = code.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ").replace(", ", ","));
    tight.filter(|line| !line.is_empty()).map(|line| line + "\n").collect()
}
