//! The user's own word on which value is which class.

use std::str::FromStr;

use super::Value;
use super::value::class_named;
use crate::data::eyes::Class;
use crate::{Error, Result};

/// Which values of the labels are which class. Any other is background.
///
/// It parses from text such as `pupil=2,iris=1`. A value is a number, a colour as `#fa3253` or `250,50,83`, or a
/// name. Several are joined by `+`.
///
/// ```
/// let classes: oculograd::data::eyes::ClassMap = "pupil=#fa3253+4, iris=0,128,0, sclera=white".parse()?;
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClassMap(Vec<(Value, Class)>);

impl ClassMap {
    pub(super) fn class_of(&self, value: &Value) -> Option<Class> {
        let matches = |wanted: &Value| {
            (wanted.number.is_some() && wanted.number == value.number)
                || (wanted.colour.is_some() && wanted.colour == value.colour)
                || (wanted.name.is_some() && wanted.name == value.name)
        };
        self.0.iter().find(|(wanted, _)| matches(wanted)).map(|&(_, class)| class)
    }

    pub(super) fn classes(&self) -> impl Iterator<Item = Class> {
        self.0.iter().map(|&(_, class)| class)
    }
}

impl FromStr for ClassMap {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let refuse = |problem: String| {
            Error::invalid("classes", format!("{problem}; expected text such as pupil=2,iris=1"))
        };
        // A part without `=` goes on with the colour before it.
        let mut entries: Vec<(&str, String)> = Vec::new();
        for part in text.split([',', ';']).filter(|part| !part.trim().is_empty()) {
            match (part.split_once('='), entries.last_mut()) {
                (Some((class, values)), _) => entries.push((class.trim(), values.into())),
                (None, Some((_, values))) => *values += &format!(",{part}"),
                (None, None) => return Err(refuse(format!("`{part}` has no ="))),
            }
        }
        let mut map = Vec::<(Value, Class)>::new();
        for (name, values) in entries {
            let class = class_named(&name.to_lowercase());
            let class =
                class.ok_or_else(|| refuse(format!("`{name}` is not pupil, iris, sclera or background")))?;
            for text in values.split('+').map(str::trim) {
                let value = parse_value(text)
                    .ok_or_else(|| refuse(format!("`{text}` is no number, colour or name")))?;
                if map.iter().any(|(earlier, _)| *earlier == value) {
                    return Err(refuse(format!("{text} comes twice")));
                }
                map.push((value, class));
            }
        }
        if map.iter().all(|&(_, class)| class != Class::Pupil) {
            return Err(refuse("the pupil is missing".into()));
        }
        Ok(Self(map))
    }
}

fn parse_value(text: &str) -> Option<Value> {
    let of_colour = |colour| Some(Value { colour: Some(colour), ..Value::default() });
    let hexadecimal = text.strip_prefix('#').unwrap_or(text);
    let is_hexadecimal = hexadecimal.len() == 6 && hexadecimal.bytes().all(|digit| digit.is_ascii_hexdigit());
    if is_hexadecimal {
        let [_, colour @ ..] = u32::from_str_radix(hexadecimal, 16).ok()?.to_be_bytes();
        return of_colour(colour);
    }
    let numbers = text.trim_start_matches("rgb").trim_matches(['(', ')']).split([',', ':', '/', ' ']);
    let numbers: Result<Vec<u32>, _> = numbers.filter(|number| !number.is_empty()).map(str::parse).collect();
    match numbers.as_deref() {
        // Some tools name their classes by numbers.
        Ok(&[number]) => Some(Value::named(Some(number), Some(text))),
        Ok(&[red, green, blue]) => {
            of_colour([red.try_into().ok()?, green.try_into().ok()?, blue.try_into().ok()?])
        }
        Err(_) if !text.contains([',', '#']) => Some(Value::named(None, Some(text))),
        _ => None,
    }
}
