//! Turns a kernel's statements into a [`Program`], with calls inlined.

use std::collections::HashMap;
use std::ops::Range;

use super::names::{Meaning, Scope};
use super::statements::{self, Statement, Variable};
use super::{Action, Checked, Function, Guard, Instruction, Line, Module, Program, Space, Type, flow};
use crate::machine::Register;

const MAX_CALL_DEPTH: usize = 16;

pub struct Decoder<'a> {
    pub(super) module: &'a Module,
    pub(super) program: Program,
    pub(super) scopes: Vec<Scope<'a>>,
    pub(super) constants: HashMap<u64, Register>,
    pub(super) predicate_rows: Vec<Range<usize>>,
    /// The label that `ret` goes to, for each call that is being inlined.
    returns: Vec<usize>,
    /// The PTX line, opcode and guard of the instruction that is being decoded.
    origin: (u32, &'a str),
    guard: Option<Guard>,
    /// The flag that `add.cc` sets and `addc` reads.
    pub carry: Register,
}

impl<'a> Decoder<'a> {
    pub fn decode(module: &'a Module, kernel: &'a Function) -> Checked<Program> {
        let mut decoder = Self {
            module,
            program: Program { register_rows: 1, ..Program::default() },
            scopes: vec![Scope::new()],
            constants: HashMap::new(),
            predicate_rows: Vec::new(),
            returns: Vec::new(),
            origin: (0, ""),
            guard: None,
            carry: Register { row: 0, wide: false },
        };
        let mut end = 0usize;
        for parameter in &kernel.parameters {
            let start = end.next_multiple_of(parameter.alignment);
            end = start + parameter.size;
            decoder.program.parameters.push(start..end);
            decoder.define(&parameter.name, Meaning::Variable(Space::Parameter, start as u64));
        }
        let body = &module.statements[kernel.body.clone()];
        decoder.scope(body).map_err(|error| format!("PTX line {}: {error}", decoder.origin.0))?;
        decoder.guard = None;
        decoder.emit(Action::Exit);
        Ok(Program { ranks: flow::ranks(&decoder.program), ..decoder.program })
    }

    /// Appends an instruction under the present guard. One line of PTX may become several.
    pub fn emit(&mut self, action: Action) {
        self.program.has_barrier |= matches!(action, Action::Barrier { .. });
        self.program.instructions.push(Instruction { guard: self.guard, action });
        self.program.origins.push((self.origin.0, self.origin.1.into()));
    }

    fn scope(&mut self, body: &'a [Statement]) -> Checked<()> {
        self.scopes.push(Scope::new());
        let parts = outermost(body)?;
        for part in &parts {
            if let [Statement::Label(name)] = part {
                let label = self.new_label();
                self.define(name, Meaning::Label(label));
            }
        }
        let mut last_label = "";
        for part in parts {
            match part {
                [Statement::Label(name)] => {
                    let label = self.label(name)?;
                    self.place_label(label);
                    last_label = name;
                }
                [Statement::Text(text, line)] => {
                    self.origin.0 = *line;
                    if text.starts_with('.') {
                        self.directive(text, last_label)?
                    } else {
                        self.instruction(text)?
                    }
                }
                _ => self.scope(&part[1..part.len() - 1])?,
            }
        }
        self.scopes.pop();
        Ok(())
    }

    fn directive(&mut self, text: &'a str, last_label: &'a str) -> Checked<()> {
        if let Some(declaration) = text.strip_prefix(".reg") {
            self.declare_registers(declaration)?;
        } else if let Some(targets) = text.strip_prefix(".branchtargets") {
            let labels =
                statements::list(targets).iter().map(|name| self.label(name)).collect::<Checked<_>>()?;
            self.define(last_label, Meaning::LabelTable(labels));
        } else if !text.starts_with(".pragma") && !text.starts_with(".loc ") {
            let variable = Variable::parse(text)?;
            let name =
                text.split(|c: char| c.is_whitespace() || c == '[').find(|word| *word == variable.name);
            let meaning = self.place(&variable);
            self.define(name.unwrap_or_default(), meaning);
        }
        Ok(())
    }

    fn instruction(&mut self, mut text: &'a str) -> Checked<()> {
        self.guard = None;
        if let Some((guard, rest)) =
            text.strip_prefix('@').and_then(|text| text.split_once(char::is_whitespace))
        {
            let predicate = self.register(guard.trim_start_matches('!'), Type::PREDICATE)?;
            self.guard = Some(Guard { predicate, negated: guard.starts_with('!') });
            text = rest.trim_start();
        }
        let line = Line::parse(text);
        self.origin.1 = line.opcode;
        let (needed, target) = (oldest_target(&line), self.module.target);
        if needed > target {
            return Err(format!(
                "`{}` needs sm_{needed}, but the module's target is sm_{target}",
                line.opcode
            ));
        }
        let action = match line.name {
            "call" => return self.inline(&line),
            "bra" => Action::Branch { label: self.label(line.operand(0)?)? },
            "brx" => match self.lookup(line.operand(1)?) {
                Some(Meaning::LabelTable(labels)) => {
                    Action::BranchTable { index: self.register(line.operand(0)?, Type::U32)?, labels }
                }
                _ => return Err("`brx.idx` needs a list of branch targets".into()),
            },
            "ret" => self.returns.last().map_or(Action::Exit, |&label| Action::Branch { label }),
            "exit" => Action::Exit,
            "trap" => Action::Trap,
            "prefetch" | "nanosleep" => return Ok(()),
            _ => crate::ops::decode(self, &line)?,
        };
        self.emit(action);
        Ok(())
    }

    fn inline(&mut self, call: &Line<'a>) -> Checked<()> {
        let module = self.module;
        let (lists, names): (Vec<&str>, Vec<&str>) =
            call.operands.iter().partition(|text| text.starts_with('('));
        let name = names.first().copied().unwrap_or_default();
        let callee =
            module.functions.get(name).ok_or_else(|| format!("cannot call `{name}`: it has no body"))?;
        if self.returns.len() == MAX_CALL_DEPTH {
            return Err(format!("`{name}` is recursive, which is not supported"));
        }
        let mut parameters = Scope::new();
        for (parameter, argument) in
            callee.parameters.iter().zip(lists.into_iter().flat_map(statements::elements))
        {
            let meaning = self.lookup(argument).ok_or_else(|| format!("unknown name `{argument}`"))?;
            parameters.insert(&parameter.name, meaning);
        }
        let end = self.new_label();
        if let Some(guard) = &mut self.guard {
            guard.negated ^= true;
            self.emit(Action::Branch { label: end });
        }
        self.scopes.push(parameters);
        self.returns.push(end);
        self.scope(&module.statements[callee.body.clone()])?;
        self.returns.pop();
        self.scopes.pop();
        self.place_label(end);
        Ok(())
    }

    fn new_label(&mut self) -> usize {
        self.program.labels.push(0);
        self.program.labels.len() - 1
    }

    fn place_label(&mut self, label: usize) {
        self.program.labels[label] = self.program.instructions.len();
    }

    fn label(&self, name: &str) -> Checked<usize> {
        match self.lookup(name) {
            Some(Meaning::Label(label)) => Ok(label),
            _ => Err(format!("unknown label `{name}`")),
        }
    }
}

/// Splits a scope into its own statements and its inner scopes, braces included.
fn outermost(mut body: &[Statement]) -> Checked<Vec<&[Statement]>> {
    let mut parts = Vec::new();
    while let Some((first, rest)) = body.split_first() {
        let length = if matches!(first, Statement::Open) { statements::scope_length(rest)? + 2 } else { 1 };
        parts.push(&body[..length]);
        body = &body[length..];
    }
    Ok(parts)
}

/// The first architecture that has an instruction, or 0 for those that all supported ones have.
fn oldest_target(line: &Line) -> u32 {
    let brain_float = line.types.iter().any(|found| found.kind == super::Kind::BrainFloat);
    match line.name {
        "add" | "sub" | "mul" | "setp" | "tanh" | "ex2" if brain_float => 90,
        _ if brain_float || line.types.contains(&Type::TF32) => 80,
        "cp" | "redux" => 80,
        "cvt" if line.has("relu") || line.types.iter().any(|found| found.paired) => 80,
        "min" | "max"
            if line.has("NaN") || line.source_type().bits == 16 && line.source_type().is_float() =>
        {
            80
        }
        "mma" if line.has("m16n8k16") => 80,
        "mma" | "ldmatrix" | "tanh" => 75,
        "nanosleep" | "fence" => 70,
        _ => 0,
    }
}
