//! Modules and their kernels.

use std::collections::HashMap;
use std::sync::Arc;

use super::device::{DEFAULT_SHARED_BYTES, MAX_PARAMETER_BYTES, MAX_THREADS};
use super::status::{Outcome, Status};
use super::{Driver, Handle, device};
use crate::ptx::{Decoder, Module, Program};

// Of `CUfunction_attribute`.
const MAX_THREADS_PER_BLOCK: u32 = 0;
const SHARED_SIZE_BYTES: u32 = 1;
const LOCAL_SIZE_BYTES: u32 = 3;
const MAX_DYNAMIC_SHARED_SIZE_BYTES: u32 = 8;
const PREFERRED_SHARED_MEMORY_CARVEOUT: u32 = 9;

pub struct LoadedModule {
    module: Module,
    /// The kernels that have been asked for, and so decoded.
    kernels: HashMap<String, Handle>,
}

pub struct Kernel {
    pub name: String,
    pub program: Arc<Program>,
    pub launch_bound: u32,
    pub dynamic_shared_limit: usize,
    static_shared_bytes: usize,
}

impl Driver {
    pub(super) fn load_module(&mut self, ptx: &str) -> Outcome<Handle> {
        let device = device()?;
        let mut module = Module::parse(ptx).map_err(|what| Status::InvalidPtx.because(what))?;
        Status::UnsupportedPtxVersion.unless(module.version <= device.newest_ptx(), || {
            format!("the PTX is too new for driver version {}", device.driver_version)
        })?;
        Status::InvalidPtx.unless(module.target <= device.capability, || {
            format!("the module is for sm_{}, and the device is sm_{}", module.target, device.capability)
        })?;
        let heap = &mut self.machine.heap;
        for variable in module.variables.iter().filter(|variable| variable.space != "shared") {
            let address = heap.allocate(variable.size, true);
            let (buffer, span) = heap.touch(address, variable.size, true)?;
            buffer.overwrite(span)[..variable.initial.len()].copy_from_slice(&variable.initial);
            module.addresses.insert(variable.name.clone(), address);
        }
        heap.take_footprint();
        Ok(self.modules.insert(LoadedModule { module, kernels: HashMap::new() }))
    }

    pub(super) fn unload_module(&mut self, handle: Handle) -> Outcome {
        let LoadedModule { module, kernels } = self.modules.remove(handle)?;
        kernels.into_values().try_for_each(|kernel| self.kernels.remove(kernel).map(drop))?;
        module.addresses.into_values().try_for_each(|address| self.free(address))
    }

    pub(super) fn find_kernel(&mut self, module: Handle, name: &str) -> Outcome<Handle> {
        let LoadedModule { module, kernels } = self.modules.get(module)?;
        if !kernels.contains_key(name) {
            kernels.insert(name.into(), self.kernels.insert(Kernel::decode(module, name)?));
        }
        Ok(kernels[name])
    }
}

impl Kernel {
    fn decode(module: &Module, name: &str) -> Outcome<Self> {
        let function = module.functions.get(name).filter(|function| function.is_kernel);
        let function =
            function.ok_or_else(|| Status::NotFound.because(format!("there is no kernel {name}")))?;
        let invalid = |what| Status::InvalidPtx.because(format!("kernel {name}, {what}"));
        let program = Decoder::decode(module, function).map_err(invalid)?;
        let static_shared_bytes = program.shared.iter().map(|(_, size)| size).sum();
        if static_shared_bytes > DEFAULT_SHARED_BYTES {
            return Err(invalid(format!("{static_shared_bytes} bytes of static shared memory exceed 48 KB")));
        }
        if program.parameters.last().is_some_and(|last| last.end > MAX_PARAMETER_BYTES) {
            return Err(invalid(format!("the parameters exceed {MAX_PARAMETER_BYTES} bytes")));
        }
        Ok(Self {
            name: name.into(),
            program: Arc::new(program),
            launch_bound: function.launch_bound.unwrap_or(MAX_THREADS),
            dynamic_shared_limit: DEFAULT_SHARED_BYTES - static_shared_bytes,
            static_shared_bytes,
        })
    }

    pub fn attribute(&self, attribute: u32) -> Outcome<u32> {
        Ok(match attribute {
            MAX_THREADS_PER_BLOCK => self.launch_bound,
            SHARED_SIZE_BYTES => self.static_shared_bytes as u32,
            LOCAL_SIZE_BYTES => self.program.local_bytes as u32,
            MAX_DYNAMIC_SHARED_SIZE_BYTES => self.dynamic_shared_limit as u32,
            _ => return Err(Status::InvalidValue.because(format!("attribute {attribute} is not simulated"))),
        })
    }

    pub fn set_attribute(&mut self, attribute: u32, value: u32) -> Outcome {
        match attribute {
            PREFERRED_SHARED_MEMORY_CARVEOUT => Ok(()),
            MAX_DYNAMIC_SHARED_SIZE_BYTES => {
                let (total, limit) =
                    (self.static_shared_bytes + value as usize, device()?.max_shared_bytes());
                Status::InvalidValue.unless(total <= limit, || {
                    format!(
                        "kernel {}: {total} bytes of shared memory exceed the device's {limit}",
                        self.name
                    )
                })?;
                self.dynamic_shared_limit = value as usize;
                Ok(())
            }
            _ => Err(Status::InvalidValue.because(format!("attribute {attribute} cannot be set"))),
        }
    }
}
