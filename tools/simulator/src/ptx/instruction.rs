//! An instruction as it is written, and as it is executed.

use std::ops::Range;

use super::{Checked, Type, statements};
use crate::machine::{Mask, Register, Registers};

/// An instruction as it is written, such as `add.s32 %r1, %r2, 4`.
pub struct Line<'a> {
    pub opcode: &'a str,
    pub name: &'a str,
    /// The parts of the opcode that are not types.
    pub modifiers: Vec<&'a str>,
    pub types: Vec<Type>,
    pub operands: Vec<&'a str>,
}

impl<'a> Line<'a> {
    pub fn parse(text: &'a str) -> Self {
        let end = text.find(|c: char| c.is_whitespace() || matches!(c, '{' | '[' | '%' | '('));
        let (opcode, operands) = text.split_at(end.unwrap_or(text.len()));
        let mut parts = opcode.split('.');
        Self {
            opcode,
            name: parts.next().unwrap_or_default(),
            types: parts.clone().filter_map(Type::parse).collect(),
            modifiers: parts.filter(|part| Type::parse(part).is_none()).collect(),
            operands: statements::list(operands),
        }
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers.contains(&modifier)
    }

    /// The first modifier, which for many instructions selects the operation.
    pub fn mode(&self) -> &'a str {
        self.modifiers.first().copied().unwrap_or_default()
    }

    /// The type of the sources.
    pub fn source_type(&self) -> Type {
        self.types.last().copied().unwrap_or(Type::U32)
    }

    pub fn operand(&self, index: usize) -> Checked<&'a str> {
        self.operands.get(index).copied().ok_or_else(|| format!("`{}` has too few operands", self.opcode))
    }

    pub fn unknown<T>(&self) -> Checked<T> {
        Err(format!("unknown opcode `{}`", self.opcode))
    }

    /// Refuses any modifier that is not among the words of `known`: ignoring one could change a result.
    pub fn allow(&self, known: &str) -> Checked<()> {
        let is_known = |modifier: &&str| known.split(' ').any(|word| word == *modifier);
        if self.modifiers.iter().all(is_known) { Ok(()) } else { self.unknown() }
    }
}

/// A kernel that is ready to run.
#[derive(Default)]
pub struct Program {
    pub instructions: Vec<Instruction>,
    /// The PTX line and the opcode of each instruction.
    pub origins: Vec<(u32, String)>,
    /// The instruction that each label stands before.
    pub labels: Vec<usize>,
    /// Of the parts of a diverged warp, the one at the instruction of lowest rank runs first.
    pub ranks: Vec<u32>,
    pub register_rows: usize,
    pub constants: Vec<(Register, u64)>,
    pub specials: Vec<(Register, Special)>,
    /// Where each parameter lies among the parameter bytes.
    pub parameters: Vec<Range<usize>>,
    /// The address and size of each shared array. Dynamic shared memory has size 0 here.
    pub shared: Vec<(u64, usize)>,
    pub local_bytes: usize,
    pub has_barrier: bool,
}

pub struct Instruction {
    pub guard: Option<Guard>,
    pub action: Action,
}

#[derive(Clone, Copy)]
pub struct Guard {
    pub predicate: Register,
    pub negated: bool,
}

type OnRegisters<T> = Box<dyn Fn(&mut Registers, Mask) -> T + Send + Sync>;

pub enum Action {
    /// Anything that involves only registers.
    Compute(OnRegisters<()>),
    /// An exchange of registers for which the lanes in `members` wait for each other.
    Collective {
        members: Register,
        exchange: OnRegisters<Checked<()>>,
    },
    Load(Transfer),
    Store(Transfer),
    /// `update` maps the old value and the two operands to the new value. The transfer receives the old one.
    Atomic {
        transfer: Transfer,
        operands: [Register; 2],
        update: fn(Type, [u64; 3]) -> u64,
    },
    LoadMatrix {
        members: Register,
        transfer: Transfer,
        transposed: bool,
    },
    CopyAsync {
        to: Address,
        from: Address,
        size: usize,
        source_size: Register,
    },
    CommitCopies,
    /// Waits for all but the newest `pending` groups of copies.
    WaitForCopies {
        pending: u32,
    },
    Branch {
        label: usize,
    },
    BranchTable {
        index: Register,
        labels: Vec<usize>,
    },
    SyncWarp {
        members: Register,
    },
    /// A reduction is a predicate to count over the block, and a register for the count.
    Barrier {
        reduction: Option<(Register, Register)>,
    },
    Fence,
    Trap,
    Exit,
}

/// A move between memory and one register for each element.
pub struct Transfer {
    pub address: Address,
    pub element: Type,
    pub registers: Vec<Register>,
}

impl Transfer {
    pub fn size(&self) -> usize {
        self.element.bytes() * self.registers.len()
    }
}

#[derive(Clone, Copy)]
pub struct Address {
    pub space: Space,
    pub base: Register,
    pub offset: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Generic,
    /// Constant memory too.
    Global,
    Shared,
    Local,
    Parameter,
}

/// A register that tells a thread where it is. The numbers are axes.
#[derive(Clone, Copy)]
pub enum Special {
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    Warp,
    DynamicSharedBytes,
    OfLane(fn(u32) -> u32),
}

impl Special {
    pub fn parse(name: &str) -> Option<Self> {
        let (name, axis) = name.split_once('.').unwrap_or((name, "x"));
        let axis = "xyz".find(axis)?;
        Some(match name {
            "%tid" => Self::Thread(axis),
            "%ntid" => Self::BlockSize(axis),
            "%ctaid" => Self::Block(axis),
            "%nctaid" => Self::GridSize(axis),
            "%warpid" => Self::Warp,
            "%dynamic_smem_size" => Self::DynamicSharedBytes,
            "%laneid" => Self::OfLane(|lane| lane),
            "%lanemask_eq" => Self::OfLane(|lane| 1 << lane),
            "%lanemask_lt" => Self::OfLane(|lane| !(!0 << lane)),
            "%lanemask_le" => Self::OfLane(|lane| !(!1 << lane)),
            "%lanemask_ge" => Self::OfLane(|lane| !0 << lane),
            "%lanemask_gt" => Self::OfLane(|lane| !1 << lane),
            "WARP_SZ" => Self::OfLane(|_| 32),
            _ => return None,
        })
    }
}
