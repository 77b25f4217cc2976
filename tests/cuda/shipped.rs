//! The committed PTX.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

fn source_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../src")
}

fn modules() -> Vec<String> {
    let modules = xtask::Module::all_below(&source_folder()).unwrap();
    modules.iter().map(|module| std::fs::read_to_string(module.ptx_path()).unwrap()).collect()
}

/// The names of all kernels, of which no two are the same.
pub fn kernels() -> BTreeSet<String> {
    let modules = modules();
    let mut names = BTreeSet::new();
    for entry in modules.iter().flat_map(|ptx| ptx.split(".entry ").skip(1)) {
        let name = entry.split('(').next().unwrap();
        assert!(names.insert(name.to_owned()), "two kernels are called {name}");
    }
    names
}

#[test]
fn the_ptx_is_as_new_as_its_sources() {
    for folder in [source_folder(), source_folder().with_file_name("examples")] {
        assert_eq!(xtask::stale_ptx(&folder).unwrap(), Vec::<PathBuf>::new(), "run `cargo xtask ptx`");
    }
}

#[test]
fn the_ptx_is_small_enough_to_embed() {
    let bytes: usize = modules().iter().map(String::len).sum();
    assert!((1..3_000_000).contains(&bytes), "{bytes} bytes");
}
