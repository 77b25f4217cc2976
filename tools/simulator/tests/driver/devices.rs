//! How the simulator gets loaded, and the devices that it can pose as.

use cudarc::driver::sys::CUresult;
use cudarc::driver::{CudaContext, sys};
use oculograd_simulator::{DEVICE_NAME, install, library_path};

use crate::harness::*;

#[test]
fn it_poses_as_one_sm_90_card_and_says_what_it_is() -> Outcome {
    let context = stream().context().clone();
    assert_eq!(context.name()?, DEVICE_NAME);
    assert_eq!(context.compute_capability()?, (9, 0));
    assert_eq!(context.attribute(sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?, 132);
    let error = CudaContext::new(1).unwrap_err();
    assert_eq!(error.error_name()?, c"CUDA_ERROR_INVALID_DEVICE");
    Ok(())
}

#[test]
fn an_ordinary_run_does_not_find_it() {
    // SAFETY: opening a CUDA driver has no preconditions.
    if is_own_process(&[]) && unsafe { sys::is_culib_present() } {
        assert_ne!(CudaContext::new(0).and_then(|context| context.name()).as_deref(), Ok(DEVICE_NAME));
    }
}

#[test]
fn preloaded_it_serves_cudarc_with_its_own_event_tracking() -> Outcome {
    if is_own_process(&[("LD_PRELOAD", library_path().unwrap().to_str().unwrap())]) {
        let context = CudaContext::new(0)?;
        let (first, second) = (context.default_stream(), context.new_stream()?);
        let (add, mut values) = (kernel(&first, PLAIN, "add")?, first.clone_htod(&[1f32; 4])?);
        launch!(second, add, shape(1, 4), &mut values, &2f32)?;
        assert_eq!(first.clone_dtoh(&values)?, [3.0; 4]);
    }
    Ok(())
}

#[test]
fn an_old_card_refuses_newer_modules() {
    if is_own_process(&[("OCULOGRAD_SIMULATOR_CAPABILITY", "75")]) {
        kernel(&stream(), PLAIN, "add").unwrap();
        assert_fault(kernel(&stream(), TENSOR_CORES, "narrow"), "is for sm_80, and the device is sm_75");
    }
}

#[test]
fn an_old_driver_refuses_the_ptx() {
    if is_own_process(&[("OCULOGRAD_SIMULATOR_DRIVER_VERSION", "11080")]) {
        assert_eq!(
            kernel(&stream(), PLAIN, "add").unwrap_err().0,
            CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION
        );
    }
}

#[test]
fn there_can_be_no_device() {
    if is_own_process(&[("OCULOGRAD_SIMULATOR_DEVICES", "0")]) {
        install().unwrap();
        assert_eq!(CudaContext::new(0).unwrap_err().0, CUresult::CUDA_ERROR_NO_DEVICE);
    }
}

#[test]
fn memory_runs_out_and_comes_back() -> Outcome {
    if is_own_process(&[("OCULOGRAD_SIMULATOR_MEMORY", "1000")]) {
        let stream = stream();
        let most = unwritten::<u8>(&stream, 999)?;
        assert_eq!(stream.context().mem_get_info()?, (1, 1000));
        assert_eq!(unwritten::<u8>(&stream, 2).unwrap_err().0, CUresult::CUDA_ERROR_OUT_OF_MEMORY);
        drop(most);
        unwritten::<u8>(&stream, 1000)?;
    }
    Ok(())
}
