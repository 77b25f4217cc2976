//! Reads PTX: a module's outline when it is loaded, and a kernel's instructions when it is first used.

mod decode;
mod flow;
mod instruction;
mod module;
mod names;
mod statements;
mod types;

pub use decode::Decoder;
pub use flow::is_in_loop;
pub use instruction::{Action, Address, Guard, Instruction, Line, Program, Space, Special, Transfer};
pub use module::{Function, Module};
pub use statements::literal;
pub use types::{Kind, Type};

/// What is wrong with a piece of PTX or with its execution, in words. Callers add where.
pub type Checked<T> = Result<T, String>;
