//! Declares registers and variables, and resolves the operands that name them.

use std::collections::HashMap;

use super::statements::{self, Variable};
use super::{Address, Checked, Decoder, Line, Space, Special, Type};
use crate::machine::Register;
use crate::memory;

#[derive(Clone)]
pub enum Meaning {
    Register(Register),
    /// The registers that `%r<8>` declares.
    Numbered {
        first: Register,
        count: u32,
    },
    Variable(Space, u64),
    Label(usize),
    LabelTable(Vec<usize>),
}

pub type Scope<'a> = HashMap<&'a str, Meaning>;

impl<'a> Decoder<'a> {
    pub(super) fn define(&mut self, name: &'a str, meaning: Meaning) {
        self.scopes.last_mut().expect("the module's scope is always open").insert(name, meaning);
    }

    pub(super) fn lookup(&self, name: &str) -> Option<Meaning> {
        let prefix = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let number = name[prefix.len()..].parse::<u32>().ok();
        self.scopes.iter().rev().find_map(|scope| match (scope.get(prefix), number) {
            (Some(&Meaning::Numbered { first, count }), Some(number)) if number < count => {
                Some(Meaning::Register(first.nth(number)))
            }
            _ => scope.get(name).cloned(),
        })
    }

    fn allocate(&mut self, wide: bool, count: u32) -> Register {
        let first = Register { row: self.program.register_rows as u32, wide };
        self.program.register_rows = first.nth(count).row as usize;
        first
    }

    pub fn temporary(&mut self) -> Register {
        self.allocate(true, 1)
    }

    /// Constants live in registers, so that instructions have only one kind of operand.
    pub fn constant(&mut self, value: u64) -> Register {
        if let Some(&register) = self.constants.get(&value) {
            return register;
        }
        let register = self.temporary();
        self.constants.insert(value, register);
        self.program.constants.push((register, value));
        register
    }

    /// Declares what follows `.reg`.
    pub(super) fn declare_registers(&mut self, text: &'a str) -> Checked<()> {
        let unsupported = || format!("unsupported declaration `.reg{text}`");
        let (kind, names) = text.trim().split_once(char::is_whitespace).ok_or_else(unsupported)?;
        let of = Type::parse(kind.trim_start_matches('.')).ok_or_else(unsupported)?;
        let (wide, first_row) = (of.bits == 64, self.program.register_rows);
        for name in statements::list(names) {
            let (name, meaning) = match name.trim_end_matches('>').split_once('<') {
                Some((prefix, count)) => {
                    let count = count.parse().map_err(|_| unsupported())?;
                    (prefix, Meaning::Numbered { first: self.allocate(wide, count), count })
                }
                None => (name, Meaning::Register(self.allocate(wide, 1))),
            };
            self.define(name, meaning);
        }
        if of == Type::PREDICATE {
            self.predicate_rows.push(first_row..self.program.register_rows);
        }
        Ok(())
    }

    pub fn is_predicate(&self, register: Register) -> bool {
        self.predicate_rows.iter().any(|rows| rows.contains(&(register.row as usize)))
    }

    /// Makes room for a variable. The parameters of calls live in local memory.
    pub(super) fn place(&mut self, variable: &Variable) -> Meaning {
        if variable.space != "shared" {
            let offset = self.program.local_bytes.next_multiple_of(variable.alignment);
            self.program.local_bytes = offset + variable.size;
            return Meaning::Variable(Space::Local, offset as u64);
        }
        let arrays = &mut self.program.shared;
        // All `extern __shared__` arrays are the same memory.
        let dynamic = arrays.iter().position(|&(_, size)| size == 0 && variable.size == 0);
        let index = dynamic.unwrap_or_else(|| {
            arrays.push((memory::shared_address(arrays.len(), variable.alignment), variable.size));
            arrays.len() - 1
        });
        Meaning::Variable(Space::Shared, arrays[index].0)
    }

    /// Resolves a name. The module's variables are placed on first use, as a kernel pays only for its own.
    fn meaning(&mut self, name: &str) -> Checked<Meaning> {
        if let Some(meaning) = self.lookup(name) {
            return Ok(meaning);
        }
        let module = self.module;
        let variable = module.variables.iter().find(|variable| variable.name == name);
        let variable = variable.ok_or_else(|| format!("unknown name `{name}`"))?;
        let meaning = match module.addresses.get(name) {
            Some(&address) => Meaning::Variable(Space::Global, address),
            None => self.place(variable),
        };
        self.scopes[0].insert(&variable.name, meaning.clone());
        Ok(meaning)
    }

    /// The register that holds an operand of any kind.
    pub fn register(&mut self, operand: &'a str, context: Type) -> Checked<Register> {
        if let Some(Meaning::Register(register)) = self.lookup(operand) {
            return Ok(register);
        }
        if let Some(value) = statements::literal(operand, context) {
            return Ok(self.constant(value));
        }
        if let Some(special) = Special::parse(operand) {
            let register = self.allocate(false, 1);
            self.program.specials.push((register, special));
            self.scopes[0].insert(operand, Meaning::Register(register));
            return Ok(register);
        }
        if let Some(predicate) = operand.strip_prefix('!') {
            let (predicate, opposite) = (self.register(predicate, context)?, self.temporary());
            self.emit(crate::ops::map(opposite, [predicate; 3], |p: u32, _: u32, _: u32| p ^ 1));
            return Ok(opposite);
        }
        if operand == "_" {
            return Ok(self.temporary());
        }
        let (name, offset) = split_offset(operand)?;
        match self.meaning(name)? {
            Meaning::Variable(_, address) => Ok(self.constant(address.wrapping_add(offset))),
            _ => Err(format!("`{operand}` is not a value")),
        }
    }

    /// The first `N` operands, with zero for those that the instruction does not have.
    pub fn operands<const N: usize>(&mut self, line: &Line<'a>) -> Checked<[Register; N]> {
        let mut registers = [self.constant(0); N];
        for (register, operand) in registers.iter_mut().zip(&line.operands) {
            *register = self.register(operand, line.source_type())?;
        }
        Ok(registers)
    }

    /// The registers of an operand that may be a vector.
    pub fn vector(&mut self, operand: &'a str, context: Type) -> Checked<Vec<Register>> {
        statements::elements(operand).into_iter().map(|element| self.register(element, context)).collect()
    }

    /// The registers of a destination such as `%r1|%p1`, whose second half is optional.
    pub fn pair(&mut self, operand: &'a str) -> Checked<(Register, Option<Register>)> {
        let mut halves = operand.split('|').map(|half| self.register(half.trim(), Type::U32));
        Ok((halves.next().ok_or("an operand is empty")??, halves.next().transpose()?))
    }

    pub fn address(&mut self, operand: &'a str, space: Space) -> Checked<Address> {
        let (name, offset) = split_offset(operand.trim_start_matches('[').trim_end_matches(']'))?;
        Ok(match self.meaning(name) {
            Ok(Meaning::Variable(space, address)) => Address { space, base: self.constant(address), offset },
            _ => Address { space, base: self.register(name, Type::U32)?, offset },
        })
    }
}

fn split_offset(text: &str) -> Checked<(&str, u64)> {
    let (name, offset) = text.split_once('+').unwrap_or((text, "0"));
    let offset =
        statements::literal(offset.trim(), Type::U32).ok_or_else(|| format!("bad offset in `{text}`"))?;
    Ok((name.trim(), offset))
}
