//! The driver's error codes.

use std::ffi::CStr;

macro_rules! statuses {
    ($($variant:ident = $code:literal, $name:literal, $description:literal;)+) => {
        #[derive(Clone, Copy)]
        pub enum Status {
            $($variant = $code,)+
        }

        /// The name and the description of a code.
        pub fn describe(code: u32) -> Option<[&'static CStr; 2]> {
            match code {
                $($code => Some([$name, $description]),)+
                _ => None,
            }
        }
    };
}

statuses! {
    Success = 0, c"CUDA_SUCCESS", c"no error";
    InvalidValue = 1, c"CUDA_ERROR_INVALID_VALUE", c"invalid argument";
    OutOfMemory = 2, c"CUDA_ERROR_OUT_OF_MEMORY", c"out of memory";
    NotInitialized = 3, c"CUDA_ERROR_NOT_INITIALIZED", c"initialization error";
    NoDevice = 100, c"CUDA_ERROR_NO_DEVICE", c"no CUDA-capable device is detected";
    InvalidDevice = 101, c"CUDA_ERROR_INVALID_DEVICE", c"invalid device ordinal";
    InvalidContext = 201, c"CUDA_ERROR_INVALID_CONTEXT", c"invalid device context";
    InvalidPtx = 218, c"CUDA_ERROR_INVALID_PTX", c"a PTX JIT compilation failed";
    UnsupportedPtxVersion = 222, c"CUDA_ERROR_UNSUPPORTED_PTX_VERSION", c"the PTX is too new for the driver";
    InvalidHandle = 400, c"CUDA_ERROR_INVALID_HANDLE", c"invalid resource handle";
    IllegalState = 401, c"CUDA_ERROR_ILLEGAL_STATE", c"not possible in the present state";
    NotFound = 500, c"CUDA_ERROR_NOT_FOUND", c"named symbol not found";
    LaunchFailed = 719, c"CUDA_ERROR_LAUNCH_FAILED", c"the simulator found a fault, and printed it";
    CaptureUnsupported = 900, c"CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED", c"not permitted while capturing";
    CaptureInvalidated = 901, c"CUDA_ERROR_STREAM_CAPTURE_INVALIDATED", c"an earlier error ended the capture";
    CaptureUnmatched = 903, c"CUDA_ERROR_STREAM_CAPTURE_UNMATCHED", c"the capture began on another stream";
    CaptureUnjoined = 904, c"CUDA_ERROR_STREAM_CAPTURE_UNJOINED", c"the capture has unjoined work";
    CaptureIsolation = 905, c"CUDA_ERROR_STREAM_CAPTURE_ISOLATION", c"a wait leaves the capture";
    CapturedEvent = 907, c"CUDA_ERROR_CAPTURED_EVENT", c"the event was last recorded in a capture";
    CaptureWrongThread = 908, c"CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD", c"another thread is capturing";
    Unknown = 999, c"CUDA_ERROR_UNKNOWN", c"the simulator itself failed";
}

/// Why a call fails.
pub struct Fault {
    pub status: Status,
    pub message: String,
}

pub type Outcome<T = ()> = Result<T, Fault>;

impl Status {
    pub fn because(self, message: impl Into<String>) -> Fault {
        Fault { status: self, message: message.into() }
    }

    /// Fails with this status unless `holds`.
    pub fn unless(self, holds: bool, message: impl FnOnce() -> String) -> Outcome {
        if holds { Ok(()) } else { Err(self.because(message())) }
    }
}

/// What the memory checks and the interpreter find.
impl From<String> for Fault {
    fn from(message: String) -> Self {
        Status::LaunchFailed.because(message)
    }
}
