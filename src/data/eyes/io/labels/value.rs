//! What a label file calls a part of an image.

use std::fmt;

use crate::data::eyes::Class;
use crate::data::text::words;

/// A file may give more than one of these: a palette has an index and a colour, and COCO a number and a name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Value {
    pub number: Option<u32>,
    pub colour: Option<[u8; 3]>,
    /// In lower case.
    pub name: Option<String>,
    /// Whether it is a mask's 0, black or transparency.
    pub is_blank: bool,
}

impl Value {
    pub fn grey(level: u32) -> Self {
        let colour = u8::try_from(level).ok().map(|level| [level; 3]);
        Self { number: Some(level), colour, name: None, is_blank: level == 0 }
    }

    pub fn colour(colour @ [red, green, blue]: [u8; 3]) -> Self {
        if red == green && green == blue {
            Self::grey(red.into())
        } else {
            Self { colour: Some(colour), ..Self::default() }
        }
    }

    pub fn named(number: Option<u32>, name: Option<&str>) -> Self {
        Self { number, name: name.map(|name| name.trim().to_lowercase()), ..Self::default() }
    }

    /// The class that its name stands for, if it has a usual one.
    pub fn class_by_name(&self) -> Option<Class> {
        class_named(self.name.as_ref()?)
    }
}

/// For a name in lower case.
pub(super) fn class_named(name: &str) -> Option<Class> {
    let has = |wanted: &[&str]| words(name).any(|word| wanted.contains(&word));
    match () {
        _ if has(&["background", "glint", "reflection", "center", "centre", "corner", "brow"]) => {
            Some(Class::Background)
        }
        _ if has(&["pupil", "pupils"]) => Some(Class::Pupil),
        _ if has(&["iris"]) => Some(Class::Iris),
        _ if has(&["sclera", "eye", "eyeball", "lid", "lids", "eyelid", "eyelids"]) => Some(Class::Sclera),
        _ => None,
    }
}

/// As `--classes` takes it.
impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.name, self.number, self.colour.unwrap_or_default()) {
            (Some(name), ..) => formatter.write_str(name),
            (_, Some(number), _) => write!(formatter, "{number}"),
            (_, _, [red, green, blue]) => write!(formatter, "#{red:02x}{green:02x}{blue:02x}"),
        }
    }
}
