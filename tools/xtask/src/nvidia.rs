//! NVIDIA's tools, installed with pip when first needed.

use std::path::PathBuf;
use std::process::Command;

use xtask::{NVRTC_VERSION, Result};

/// The folder that holds NVRTC's libraries.
pub fn nvrtc_folder() -> Result<PathBuf> {
    install("nvidia-cuda-nvrtc-cu12", NVRTC_VERSION, "nvidia/cuda_nvrtc/lib")
}

pub fn ptxas() -> Result<PathBuf> {
    install("nvidia-cuda-nvcc", "13.0.88", "nvidia/cu13/bin/ptxas")
}

pub fn nvdisasm() -> Result<PathBuf> {
    install("nvidia-cuda-nvdisasm", "13.5.76", "nvidia/cu13/bin/nvdisasm")
}

fn install(package: &str, version: &str, content: &str) -> Result<PathBuf> {
    let tools = std::env::var_os("OCULOGRAD_NVIDIA_TOOLS");
    let tools = tools.map_or_else(|| crate::root().join("target/nvidia"), PathBuf::from);
    // All these packages unpack to `nvidia/`, and pip does not merge into a folder that exists.
    let folder = tools.join(format!("{package}-{version}"));
    let path = folder.join(content);
    if !path.exists() {
        eprintln!("installing {package} {version} in {}", tools.display());
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--no-deps", "--upgrade", "--target"]).arg(&folder);
        crate::run(pip.arg(format!("{package}=={version}")))?;
    }
    Ok(path)
}
