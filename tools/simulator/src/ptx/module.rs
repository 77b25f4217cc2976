//! The outline of a module: its target, its variables, and where its functions are.

use std::collections::HashMap;
use std::ops::Range;

use super::Checked;
use super::statements::{self, Statement, Variable};

#[derive(Default)]
pub struct Module {
    /// The architecture, such as 80 for `sm_80`.
    pub target: u32,
    /// The version of PTX, such as 80 for 8.0.
    pub version: u32,
    pub variables: Vec<Variable>,
    /// Where the driver put the variables that live in device memory.
    pub addresses: HashMap<String, u64>,
    pub functions: HashMap<String, Function>,
    pub statements: Vec<Statement>,
}

pub struct Function {
    pub is_kernel: bool,
    /// A device function's result comes first.
    pub parameters: Vec<Variable>,
    pub launch_bound: Option<u32>,
    pub body: Range<usize>,
}

impl Module {
    pub fn parse(ptx: &str) -> Checked<Self> {
        let statements = statements::split(ptx)?;
        let mut module = Self::default();
        let mut next = 0;
        while let Some(statement) = statements.get(next) {
            next += 1;
            let Statement::Text(text, _) = statement else { return Err("code outside a function".into()) };
            let number = || text.replace(|c: char| !c.is_ascii_digit(), "").parse().unwrap_or(0);
            match text.split_whitespace().next() {
                Some(".target") => module.target = number(),
                Some(".version") => module.version = number(),
                Some(".address_size" | ".file" | ".pragma") => {}
                _ if !statements::is_function_header(text) => module.variables.push(Variable::parse(text)?),
                _ if matches!(statements.get(next), Some(Statement::Open)) => {
                    let body = next + 1..next + 1 + statements::scope_length(&statements[next + 1..])?;
                    next = body.end + 1;
                    let (name, function) = Function::parse(text, body)?;
                    module.functions.insert(name.into(), function);
                }
                _ => {} // A prototype.
            }
        }
        if module.target == 0 {
            return Err("the module has no `.target`".into());
        }
        Ok(Self { statements, ..module })
    }
}

impl Function {
    fn parse(header: &str, body: Range<usize>) -> Checked<(&str, Self)> {
        let is_kernel = header.contains(".entry");
        let (_, rest) = header.split_once(if is_kernel { ".entry" } else { ".func" }).unwrap_or_default();
        let result = rest.trim_start().strip_prefix('(').and_then(|rest| rest.split_once(')'));
        let (result, rest) = result.unwrap_or(("", rest));
        let (name, rest) = rest.split_once('(').unwrap_or((rest, ""));
        let (arguments, directives) = rest.split_once(')').unwrap_or_default();
        let declarations = [result, arguments].into_iter().flat_map(statements::list);
        let parameters = declarations.map(Variable::parse).collect::<Checked<_>>()?;
        let extents = directives.split('.').find_map(|directive| directive.strip_prefix("maxntid"));
        let launch_bound =
            extents.map(|list| list.split(',').flat_map(|n| n.trim().parse::<u32>()).product());
        Ok((name.trim(), Self { is_kernel, parameters, launch_bound, body }))
    }
}
