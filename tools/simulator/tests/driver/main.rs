//! Drives the simulator as the library does: through cudarc, with PTX that NVRTC made.
#![cfg(target_os = "linux")]

mod capture;
mod devices;
mod faults;
mod harness;
mod inspection;
mod limits;
mod results;
mod streams;
mod tensor_cores;

#[test]
fn the_test_kernels_ptx_is_fresh() {
    let stale = xtask::stale_ptx(&std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests")).unwrap();
    assert!(stale.is_empty(), "run `cargo xtask ptx` for {stale:?}");
}
