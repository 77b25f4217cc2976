//! The one error type of the crate.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

/// The result of a call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Each message stands on its own: it names the op or the file, and the cause.
///
/// ```
/// # use oculograd::{DType, Error, Tensor};
/// let x = Tensor::ones(&[2, 3], DType::F32)?;
/// let error = x.matmul(&x).unwrap_err();
/// assert!(matches!(error, Error::Invalid { op: "matmul", .. }));
/// assert_eq!(error.to_string(), "matmul: shapes [2, 3] and [2, 3] cannot be multiplied");
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An op was given shapes, dtypes, devices or settings that it cannot work with.
    #[error("{op}: {problem}")]
    Invalid {
        /// The op or constructor that refused.
        op: &'static str,
        /// What it was given, and what it needs.
        problem: String,
    },
    /// A file could not be read or written, or holds something other than it should.
    #[error("{}{}: {problem}", path.display(), line.map(|line| format!(", line {line}")).unwrap_or_default())]
    File {
        /// The file or folder.
        path: PathBuf,
        /// The line, counted from 1, in a text file.
        line: Option<usize>,
        /// The cause.
        problem: String,
    },
    /// [`detect_nan`](crate::detect_nan) found one.
    #[error("{}{op} {problem}", if *backward { "the gradient of " } else { "" })]
    NotANumber {
        /// The first op whose result held a NaN.
        op: &'static str,
        /// Whether that was in the backward pass.
        backward: bool,
        /// What the op was given.
        problem: String,
    },
    /// A GPU cannot be used, or its driver reported a failure.
    #[error("CUDA: {0}")]
    Cuda(String),
    /// The device could not provide the memory for a tensor.
    #[error("out of memory on {device}: could not allocate {bytes} bytes")]
    OutOfMemory {
        /// The device.
        device: String,
        /// The size of the request.
        bytes: usize,
    },
}

/// The message, since that is what `unwrap` and a `main` that fails print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl Error {
    /// An [`Error::Invalid`].
    pub fn invalid(op: &'static str, problem: impl Display) -> Self {
        Self::Invalid { op, problem: problem.to_string() }
    }

    /// An [`Error::OutOfMemory`].
    pub fn out_of_memory(device: impl Display, bytes: usize) -> Self {
        Self::OutOfMemory { device: device.to_string(), bytes }
    }

    /// An [`Error::File`] about a whole file.
    pub fn file(path: impl AsRef<Path>, problem: impl Display) -> Self {
        Self::File { path: path.as_ref().into(), line: None, problem: problem.to_string() }
    }

    /// An [`Error::File`] about one line, counted from 1.
    pub fn line(path: impl AsRef<Path>, line: usize, problem: impl Display) -> Self {
        Self::File { path: path.as_ref().into(), line: Some(line), problem: problem.to_string() }
    }
}

/// Returns [`Error::Invalid`] for `$op` with a formatted problem unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $op:expr, $($problem:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::invalid($op, format_args!($($problem)+)));
        }
    };
}
pub(crate) use ensure;
