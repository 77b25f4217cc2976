//! Loading PTX modules and their functions on first use.

use std::collections::HashMap;
use std::ffi::CString;

use cudarc::driver::result;
use cudarc::driver::sys::{self, CUfunction_attribute};

use super::allocator::Allocator;
use super::index::int;
use super::{During, Handle};
use crate::error::{Error, Result};

/// The address and the length of a module's PTX, which is static. That is quicker to hash than the text.
type ModuleKey = (usize, usize);

/// What is loaded on one GPU. Nothing is ever unloaded.
#[derive(Default)]
pub(super) struct ModuleCache {
    modules: HashMap<ModuleKey, Handle<sys::CUmodule>>,
    functions: HashMap<ModuleKey, HashMap<String, Function>>,
}

struct Function {
    handle: Handle<sys::CUfunction>,
    /// The most dynamic shared memory that it has been allowed so far.
    max_shared_bytes: usize,
}

impl ModuleCache {
    /// The kernel `name` of `ptx`, ready for a launch with `shared_bytes` of dynamic shared memory.
    pub(super) fn function(
        &mut self,
        allocator: &Allocator,
        ptx: &'static str,
        name: &str,
        shared_bytes: usize,
    ) -> Result<sys::CUfunction> {
        let key = (ptx.as_ptr().addr(), ptx.len());
        let functions = self.functions.entry(key).or_default();
        if !functions.contains_key(name) {
            let c_string = |text: &str| {
                CString::new(text).map_err(|_| Error::Cuda(format!("the PTX of {name} holds a NUL")))
            };
            let ptx = c_string(ptx)?;
            let symbol = c_string(name)?;
            // SAFETY: the text is a whole module, and modules are never unloaded.
            let load = || unsafe {
                let module = match self.modules.get(&key) {
                    Some(module) => module.0,
                    None => result::module::load_data(ptx.as_ptr().cast())?,
                };
                self.modules.insert(key, Handle(module));
                result::module::get_function(module, symbol.clone())
            };
            let handle = allocator.retry_on_oom(load).during(format_args!("loading {name}"))?;
            functions.insert(name.into(), Function { handle: Handle(handle), max_shared_bytes: 0 });
        }
        let function = functions.get_mut(name).expect("it is loaded");
        if shared_bytes > function.max_shared_bytes {
            let attribute = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            let bytes = int(shared_bytes)?;
            // SAFETY: the function's module is loaded.
            unsafe { result::function::set_function_attribute(function.handle.0, attribute, bytes) }
                .during(format_args!("giving {name} {bytes} bytes of shared memory"))?;
            function.max_shared_bytes = shared_bytes;
        }
        Ok(function.handle.0)
    }
}
