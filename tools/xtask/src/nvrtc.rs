//! The few calls of NVRTC that turn a module into PTX.

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::Path;
use std::ptr::null_mut;

use libloading::Library;
use xtask::{Module, Result};

type Program = *mut c_void;
type Text = *const c_char;
type Create = unsafe extern "C" fn(*mut Program, Text, Text, c_int, *const Text, *const Text) -> c_int;
type Compile = unsafe extern "C" fn(Program, c_int, *const Text) -> c_int;
type Get<T> = unsafe extern "C" fn(Program, *mut T) -> c_int;
type Destroy = unsafe extern "C" fn(*mut Program) -> c_int;

pub struct Nvrtc {
    library: Library,
    /// NVRTC opens this by its bare name, which works off the library path only if it is loaded already.
    _builtins: Library,
}

impl Nvrtc {
    pub fn open(folder: &Path) -> Result<Self> {
        // SAFETY: these are NVIDIA's libraries, whose initialisers have no preconditions.
        let open = |name| unsafe { Library::new(folder.join(name)) };
        Ok(Self { _builtins: open("libnvrtc-builtins.so.12.0")?, library: open("libnvrtc.so.12")? })
    }

    /// Returns the PTX, and prints any warnings.
    pub fn compile(&self, module: &Module) -> Result<String> {
        let (_names, names) = c_strings(module.sources.iter().map(|source| &source.name))?;
        let (_texts, texts) = c_strings(module.sources.iter().map(|source| &source.text))?;
        let (_options, options) = c_strings(module.options().iter())?;
        let headers = names.len() as c_int - 1;
        let mut program = null_mut();
        // SAFETY: the signatures are those of nvrtc.h, the strings outlive the calls, each count is its
        // array's length, and the program is used only between its creation and its destruction.
        unsafe {
            let create = self.library.get::<Create>("nvrtcCreateProgram")?;
            if create(&mut program, texts[0], names[0], headers, texts[1..].as_ptr(), names[1..].as_ptr())
                != 0
            {
                return Err(format!("NVRTC refuses {}", module.path.display()).into());
            }
            let compile = self.library.get::<Compile>("nvrtcCompileProgram")?;
            let status = compile(program, options.len() as c_int, options.as_ptr());
            eprint!("{}", self.fetch(program, "nvrtcGetProgramLog")?);
            let ptx = match status {
                0 => self.fetch(program, "nvrtcGetPTX"),
                _ => Err(format!("{} does not compile", module.path.display()).into()),
            };
            self.library.get::<Destroy>("nvrtcDestroyProgram")?(&mut program);
            ptx
        }
    }

    /// # Safety
    /// `program` is alive, and `getter` names a function that writes as many bytes as `{getter}Size` says.
    unsafe fn fetch(&self, program: Program, getter: &str) -> Result<String> {
        let mut size = 0;
        // SAFETY: by the caller's promise.
        unsafe { self.library.get::<Get<usize>>(format!("{getter}Size").as_str())?(program, &mut size) };
        let mut text = vec![0; size];
        // SAFETY: the buffer has the size that NVRTC asked for.
        unsafe { self.library.get::<Get<u8>>(getter)?(program, text.as_mut_ptr()) };
        Ok(String::from_utf8_lossy(&text).trim_end_matches('\0').to_owned())
    }
}

/// The strings, which must be kept alive, and pointers to them.
fn c_strings<'a>(texts: impl Iterator<Item = &'a String>) -> Result<(Vec<CString>, Vec<Text>)> {
    let strings = texts.map(|text| Ok(CString::new(text.as_str())?)).collect::<Result<Vec<_>>>()?;
    let pointers = strings.iter().map(|string| string.as_ptr()).collect();
    Ok((strings, pointers))
}
