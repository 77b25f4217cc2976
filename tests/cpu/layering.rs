//! The rules between the folders of `src`.

use std::fs;
use std::path::{Path, PathBuf};

/// Each may use only those before it.
const LAYERS: [&str; 13] = [
    "error",
    "atomic_file",
    "npy_header",
    "device",
    "kernels",
    "tensor",
    "profiler",
    "autograd",
    "nn",
    "optim",
    "train",
    "data",
    "models",
];
/// These are built as a user would build them.
const ON_THE_PUBLIC_API: [&str; 3] = ["train", "data", "models"];
const PRIVATE: [&str; 4] = ["device", "kernels", "tensor", "autograd"];
/// The ways past the public API that need no import.
const PRIVATE_MEMBERS: [&str; 5] = [".array", ".edge", "Tensor::constant", ".to_host(", ".dims_for"];

struct Source {
    path: PathBuf,
    layer: String,
    /// Without comments.
    code: String,
}

fn rust_files(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| rust_files(entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|extension| extension == "rs").then_some(path)),
    }
}

fn sources() -> Vec<Source> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let read = |path: PathBuf| {
        let top = Path::new(path.strip_prefix(&root).unwrap().iter().next().unwrap());
        let text = fs::read_to_string(&path).unwrap();
        let code = text.lines().flat_map(|line| line.split("//").next()).collect::<Vec<_>>().join("\n");
        Source { layer: top.file_stem().unwrap().to_string_lossy().into(), code, path }
    };
    let sources: Vec<_> =
        rust_files(root.clone()).into_iter().map(read).filter(|source| source.layer != "lib").collect();
    assert!(sources.len() > LAYERS.len());
    sources
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
}

/// The first name of each path from the crate's root, those in braces included.
fn imports(code: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for path in code.split("crate::").skip(1) {
        let group = path.strip_prefix('{').and_then(|group| group.split(';').next());
        let paths = group.map_or_else(|| vec![path], |group| group.split(',').collect());
        names.extend(paths.into_iter().flat_map(|path| words(path.trim_start()).next()));
    }
    names
}

/// The layer of a name at the crate's root, which may be a re-export.
fn layer_of(name: &str) -> &str {
    match name {
        _ if LAYERS.contains(&name) => name,
        "Error" | "Result" => "error",
        "DType" | "Device" | "Element" | "Precision" | "Rng" | "TensorOptions" => "device",
        "CustomOp" | "GradientCheck" | "Gradients" | "check_gradients" => "autograd",
        "module" => "nn",
        "" => "error",
        _ => "tensor",
    }
}

fn height(layer: &str) -> usize {
    LAYERS
        .iter()
        .position(|&listed| listed == layer)
        .unwrap_or_else(|| panic!("{layer} is not a listed layer"))
}

#[test]
fn imports_go_down_only() {
    for Source { path, layer, code } in sources() {
        for name in imports(&code) {
            assert!(height(layer_of(name)) <= height(&layer), "{} uses {name}", path.display());
        }
    }
}

#[test]
fn unsafe_code_stays_in_kernels_and_device() {
    for Source { path, layer, code } in sources() {
        let is_unsafe = words(&code).any(|word| word == "unsafe" || word == "unsafe_code");
        // The one public unsafe call takes tensors, which those two layers do not know.
        let may_be = layer == "kernels" || layer == "device" || path.ends_with("tensor/cuda_kernel.rs");
        assert!(!is_unsafe || may_be, "{} is unsafe", path.display());
    }
}

#[test]
fn training_data_and_models_use_the_public_api() {
    for Source { path, code, .. } in
        sources().iter().filter(|source| ON_THE_PUBLIC_API.contains(&&*source.layer))
    {
        let uses_member = |member: &&str| {
            let whole_word = |rest: &str| member.ends_with('(') || words(rest).next() == Some("");
            code.split(member).skip(1).any(whole_word)
        };
        let module = imports(code).into_iter().find(|name| PRIVATE.contains(name));
        assert_eq!(module.or(PRIVATE_MEMBERS.into_iter().find(uses_member)), None, "in {}", path.display());
    }
}

#[test]
fn imports_are_found_in_paths_and_groups() {
    assert_eq!(
        imports("use crate::{nn::Param,\n Tensor};\nlet x = crate::kernels::f();"),
        ["nn", "Tensor", "kernels"]
    );
}
