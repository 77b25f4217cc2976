//! Modules, kernels and launches.

use std::ffi::{CStr, c_char};

use super::{Out, exports, give};
use crate::driver::Handle;
use crate::driver::device::check_limits;
use crate::driver::status::Status;
use crate::driver::work::Work;
use crate::report::Launch;

exports! { Context, driver:
    fn cuModuleLoadData(module: Out<Handle>, ptx: *const c_char) {
        driver.forbid_while_capturing("loading a module", false)?;
        // SAFETY: the caller passes PTX that ends in a zero.
        let ptx = unsafe { CStr::from_ptr(ptx) }.to_string_lossy();
        give(module, driver.load_module(&ptx)?)
    }

    fn cuModuleUnload(module: Handle) {
        driver.unload_module(module)
    }

    fn cuModuleGetFunction(kernel: Out<Handle>, module: Handle, name: *const c_char) {
        // SAFETY: the caller passes a name that ends in a zero.
        let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
        give(kernel, driver.find_kernel(module, &name)?)
    }

    fn cuFuncGetAttribute(value: Out<u32>, attribute: u32, kernel: Handle) {
        give(value, driver.kernels.get(kernel)?.attribute(attribute)?)
    }

    fn cuFuncSetAttribute(kernel: Handle, attribute: u32, value: u32) {
        driver.kernels.get(kernel)?.set_attribute(attribute, value)
    }

    fn cuLaunchKernel(
        kernel: Handle,
        grid_x: u32, grid_y: u32, grid_z: u32,
        block_x: u32, block_y: u32, block_z: u32,
        shared_bytes: u32,
        stream: Handle,
        arguments: *const *const u8,
        extra: *const u8,
    ) {
        let found = driver.kernels.get(kernel)?;
        let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        let launch = Launch { kernel: found.name.clone(), grid, block, shared_bytes };
        check_limits(&launch, found.launch_bound, found.dynamic_shared_limit)?;
        let layout = &found.program.parameters;
        let has_array = extra.is_null() && (layout.is_empty() || !arguments.is_null());
        Status::InvalidValue.unless(has_array, || "the arguments must come as an array of pointers".into())?;
        let mut parameters = vec![0; layout.last().map_or(0, |last| last.end)];
        for (index, span) in layout.iter().enumerate() {
            // SAFETY: the caller passes a pointer for each parameter, to a value of that parameter's size.
            unsafe { arguments.add(index).read().copy_to(parameters[span.clone()].as_mut_ptr(), span.len()) };
        }
        driver.submit(stream, Work::Launch { kernel, launch, parameters })
    }
}
