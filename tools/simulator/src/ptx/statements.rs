//! Splits PTX text into statements, and statements into their parts.

use super::{Checked, Type};

pub enum Statement {
    Open,
    Close,
    Label(String),
    /// A directive, an instruction or a function's header, and the line it starts on.
    Text(String, u32),
}

pub fn split(ptx: &str) -> Checked<Vec<Statement>> {
    const WITHOUT_SEMICOLON: [&str; 5] = [".version", ".target", ".address_size", ".file", ".loc "];
    let code = without_comments(ptx);
    let (mut statements, mut rest, mut line) = (Vec::new(), code.as_str(), 1);
    while let Some(first) = rest.chars().next() {
        let name = rest.find(|c| !is_name_character(c)).unwrap_or(0);
        let (statement, length) = match first {
            '{' => (Some(Statement::Open), 1),
            '}' => (Some(Statement::Close), 1),
            _ if first.is_whitespace() || first == ';' => (None, first.len_utf8()),
            _ if rest[name..].starts_with(':') => (Some(Statement::Label(rest[..name].into())), name + 1),
            _ => {
                let end = if WITHOUT_SEMICOLON.iter().any(|directive| rest.starts_with(directive)) {
                    rest.find('\n')
                } else {
                    let header = |&end: &usize| first == '.' && is_function_header(&rest[..end]);
                    rest.find([';', '{']).filter(header).or_else(|| rest.find(';'))
                };
                let end = end.ok_or_else(|| format!("line {line}: the statement has no end"))?;
                (Some(Statement::Text(rest[..end].trim().into(), line)), end)
            }
        };
        statements.extend(statement);
        line += rest[..length].matches('\n').count() as u32;
        rest = &rest[length..];
    }
    Ok(statements)
}

pub fn is_function_header(text: &str) -> bool {
    text.contains(".entry") || text.contains(".func")
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '%')
}

/// Keeps the line breaks, so that messages point at the right line.
fn without_comments(mut ptx: &str) -> String {
    let mut code = String::with_capacity(ptx.len());
    while let Some((before, after)) = ptx.split_once('/') {
        code += before;
        ptx = if after.starts_with('/') {
            &after[after.find('\n').unwrap_or(after.len())..]
        } else if let Some((comment, rest)) = after.strip_prefix('*').and_then(|text| text.split_once("*/")) {
            code.extend(comment.matches('\n'));
            rest
        } else {
            code.push('/');
            after
        };
    }
    code + ptx
}

/// The number of statements before the brace that closes a scope which is open at the start of `statements`.
pub fn scope_length(statements: &[Statement]) -> Checked<usize> {
    let mut depth = 1;
    let closes = |statement: &Statement| {
        depth += i32::from(matches!(statement, Statement::Open))
            - i32::from(matches!(statement, Statement::Close));
        depth == 0
    };
    statements.iter().position(closes).ok_or_else(|| "a brace is never closed".into())
}

/// Splits at the commas outside brackets.
pub fn list(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let separates = |c| {
        depth += i32::from(matches!(c, '{' | '[' | '(')) - i32::from(matches!(c, '}' | ']' | ')'));
        c == ',' && depth == 0
    };
    text.split(separates).map(str::trim).filter(|item| !item.is_empty()).collect()
}

/// The items of `{a, b}` or `(a, b)`, or else the operand itself.
pub fn elements(operand: &str) -> Vec<&str> {
    list(operand.trim().trim_start_matches(['{', '(']).trim_end_matches(['}', ')']))
}

/// The bits of a number. A decimal fraction takes the format of `context`.
pub fn literal(text: &str, context: Type) -> Option<u64> {
    let float =
        |value: f64| if context == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() };
    if let Some(magnitude) = text.strip_prefix('-').filter(|_| !text.contains('.')) {
        return literal(magnitude, context).map(u64::wrapping_neg);
    }
    let text = text.trim_end_matches('U');
    match text.split_at_checked(2) {
        Some(("0x" | "0X" | "0f" | "0F", digits)) => u64::from_str_radix(digits, 16).ok(),
        Some(("0d" | "0D", digits)) => u64::from_str_radix(digits, 16).ok().map(f64::from_bits).map(float),
        Some(("0b", digits)) => u64::from_str_radix(digits, 2).ok(),
        _ if text.contains('.') => text.parse().ok().map(float),
        _ => text.parse().ok(),
    }
}

/// The declaration of a variable or a parameter, such as `.shared .align 4 .b8 tile[256]`.
pub struct Variable {
    pub name: String,
    pub space: String,
    pub alignment: usize,
    /// Zero for an array without a length.
    pub size: usize,
    pub initial: Vec<u8>,
}

impl Variable {
    pub fn parse(text: &str) -> Checked<Self> {
        Self::try_parse(text).ok_or_else(|| format!("unsupported declaration `{text}`"))
    }

    fn try_parse(text: &str) -> Option<Self> {
        let (declaration, values) = text.split_once('=').unwrap_or((text, ""));
        let words: Vec<&str> = declaration.split_whitespace().collect();
        let space =
            words.iter().find(|word| [".global", ".const", ".shared", ".local", ".param"].contains(word))?;
        let element = words.iter().find_map(|word| Type::parse(word.strip_prefix('.')?))?;
        let stated = words.windows(2).find(|pair| pair[0] == ".align").and_then(|pair| pair[1].parse().ok());
        let mut parts = words.last()?.split('[');
        let name = parts.next()?.into();
        let count: usize = parts.map(|length| length.trim_end_matches(']').parse().unwrap_or(0)).product();
        let mut initial = Vec::new();
        for value in elements(values) {
            initial.extend(&literal(value, element)?.to_le_bytes()[..element.bytes()]);
        }
        let size = initial.len().max(count * element.bytes());
        Some(Self {
            name,
            space: space[1..].into(),
            alignment: stated.unwrap_or(element.bytes()),
            size,
            initial,
        })
    }
}
