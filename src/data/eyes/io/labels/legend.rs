//! Which value in a set of labels is which class, and whether that can be true.

use std::collections::BTreeMap;
use std::path::Path;

use super::{ClassMap, Label, Span, Value};
use crate::data::eyes::{Class, LabelKind, Plane};
use crate::{Error, Result};

/// Labels with fewer pixels are too coarse to judge a shape by.
const MIN_JUDGED_PIXELS: usize = 256;
/// Something smaller inside the pupil is taken for a glint.
const MIN_ENCLOSED_SHARE: f64 = 0.08;
const MAX_VALUES_SHOWN: usize = 8;
const HINT: &str = "say which is which with --classes, such as";

/// The count of some pixels, and the sums of their x, y and x² + y².
#[derive(Clone, Copy, Default)]
struct Moments([f64; 4]);

impl Moments {
    fn of(spans: &[Span]) -> Self {
        let of_span = |Span { y, columns }: &Span| {
            let count = columns.len() as f64;
            let [x, y] = [(columns.start + columns.end - 1) as f64 / 2.0, *y as f64];
            Self([1.0, x, y, x * x + (count * count - 1.0) / 12.0 + y * y].map(|mean| mean * count))
        };
        spans.iter().map(of_span).fold(Self::default(), Self::joined)
    }

    fn joined(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] + other.0[index]))
    }

    fn area(self) -> f64 {
        self.0[0]
    }

    /// The centroid, and the mean squared distance from it.
    fn centre_and_spread(self) -> ([f64; 2], f64) {
        let [_, x, y, squares] = self.0.map(|sum| sum / self.area());
        ([x, y], squares - x * x - y * y)
    }

    /// Whether `inner` lies near this one's middle, and is drawn closer together.
    fn surrounds(self, inner: Self) -> bool {
        let ([x, y], spread) = self.centre_and_spread();
        let ([inner_x, inner_y], inner_spread) = inner.centre_and_spread();
        let is_central = (x - inner_x).powi(2) + (y - inner_y).powi(2) < spread;
        inner.area() >= MIN_ENCLOSED_SHARE * self.area() && is_central && inner_spread < 0.75 * spread
    }
}

/// All that a [`Legend`] needs to know of one label.
pub(in crate::data) struct Census {
    pixels: usize,
    values: BTreeMap<Value, Moments>,
    /// The values of shapes without an outline, each with what that shape is.
    without_outline: Vec<(Value, String)>,
}

impl Label {
    pub(in crate::data) fn census(&self) -> Census {
        let mut census =
            Census { pixels: self.size.pixels(), values: BTreeMap::new(), without_outline: Vec::new() };
        for layer in &self.layers {
            let total = census.values.entry(layer.value.clone()).or_default();
            match &layer.spans {
                Ok(spans) => *total = total.joined(Moments::of(spans)),
                Err(shape) => census.without_outline.push((layer.value.clone(), shape.clone())),
            }
        }
        census
    }
}

#[derive(Debug)]
pub(in crate::data) struct Legend {
    pub kind: LabelKind,
    /// Any other value is background.
    classes: BTreeMap<Value, Class>,
}

impl Legend {
    /// For the labels of a whole `set`, each with its file. One label cannot tell: a nearly closed eye shows only 0
    /// and 1, just as a pupil mask may.
    pub(in crate::data) fn infer(
        set: &Path,
        labels: &[(&Path, Census)],
        given: Option<&ClassMap>,
    ) -> Result<Self> {
        let mut first_with = BTreeMap::new();
        for (path, census) in labels {
            for value in census.values.keys() {
                first_with.entry(value).or_insert(*path);
            }
        }
        let legend = match given {
            Some(given) => {
                let classes =
                    first_with.keys().filter_map(|&value| Some((value.clone(), given.class_of(value)?)));
                Self::marking_lids_if(given.classes().any(|class| class == Class::Sclera), classes.collect())
            }
            None => Self::usual(labels, &first_with)?,
        };
        let values = Vec::from_iter(first_with.keys().map(ToString::to_string));
        let found = format!("their values are {}", values[..values.len().min(MAX_VALUES_SHOWN)].join(", "));
        legend.check(labels).map_err(|(path, problem)| match path {
            Some(path) => Error::file(path, problem),
            None if first_with.keys().all(|value| value.is_blank) => {
                Error::file(set, format!("{problem}: all are empty"))
            }
            None => Error::file(set, format!("{problem}; {found}; {HINT} pupil={}", likely_pupil(labels))),
        })?;
        Ok(legend)
    }

    fn marking_lids_if(marks_lids: bool, classes: BTreeMap<Value, Class>) -> Self {
        Self { kind: if marks_lids { LabelKind::FourClasses } else { LabelKind::PupilOnly }, classes }
    }

    /// What the values mean if the user has not said.
    fn usual(labels: &[(&Path, Census)], first_with: &BTreeMap<&Value, &Path>) -> Result<Self> {
        let marks = Vec::from_iter(first_with.keys().copied().filter(|value| !value.is_blank));
        let all = |class: &dyn Fn(&Value) -> Option<Class>| {
            marks.iter().filter_map(|&value| Some((value.clone(), class(value)?))).collect::<BTreeMap<_, _>>()
        };
        let named = all(&Value::class_by_name);
        if !named.is_empty() {
            return Ok(Self::marking_lids_if(named.values().any(|&class| class == Class::Sclera), named));
        }
        let is_mask = |value: &Value| matches!(value.number, Some(1 | 255));
        let is_alike = |value: &&Value| {
            (value.number, &value.name) == (marks[0].number, &marks[0].name) && value.number.is_some()
        };
        let marks_in = |census: &Census| census.values.keys().filter(|value| !value.is_blank).count();
        let has_one_each = labels.iter().all(|(_, census)| marks_in(census) <= 1);
        if marks.len() <= 1
            || marks.iter().all(is_alike)
            || (has_one_each && marks.iter().all(|value| is_mask(value)))
        {
            return Ok(Self::marking_lids_if(false, all(&|_| Some(Class::Pupil))));
        }
        // The four classes, as they are or spread over all greys. Drawing tools number theirs as they come.
        let is_spread = marks.iter().all(|value| matches!(value.number, Some(85 | 170 | 255)));
        let numbered = all(&|value| {
            let number = value.colour.and(value.number)? / if is_spread { 85 } else { 1 };
            [Class::Sclera, Class::Iris, Class::Pupil].into_iter().find(|&class| class as u32 == number)
        });
        match marks.iter().find(|&&value| !numbered.contains_key(value)) {
            None => Ok(Self::marking_lids_if(true, numbered)),
            Some(unknown) => {
                let other = marks.iter().find(|other| other != &unknown).expect("there are two or more");
                let problem = format!(
                    "unknown label value {unknown}, beside {other} in {}; a set has 0 to 3 (background, sclera, iris, \
                     pupil) or one value for the pupil; or {HINT} pupil={}",
                    first_with[other].display(),
                    likely_pupil(labels),
                );
                Err(Error::file(first_with[unknown], problem))
            }
        }
    }

    fn class_of(&self, value: &Value) -> Class {
        self.classes.get(value).copied().unwrap_or(Class::Background)
    }

    /// Fails, with the file if it is one alone, unless what is called the pupil can be one.
    fn check<'a>(&self, labels: &[(&'a Path, Census)]) -> Result<(), (Option<&'a Path>, String)> {
        let mut with_pupil = 0;
        let mut too_large = 0;
        let mut around = 0;
        for (path, census) in labels {
            if let Some((value, shape)) =
                census.without_outline.iter().find(|(value, _)| self.class_of(value) != Class::Background)
            {
                return Err((
                    Some(path),
                    format!("`{value}` is marked by {shape}, and a polygon, an ellipse or a mask is needed"),
                ));
            }
            let is_pupil = |value| self.class_of(value) == Class::Pupil;
            let parts = census.values.iter().filter(|(value, _)| is_pupil(value));
            let pupil = parts.fold(Moments::default(), |all, (_, &part)| all.joined(part));
            with_pupil += usize::from(pupil.area() > 0.0);
            if pupil.area() > 0.0 && census.pixels >= MIN_JUDGED_PIXELS {
                too_large += usize::from(2.0 * pupil.area() > census.pixels as f64);
                let is_other =
                    |value| !is_pupil(value) && self.classes.get(value) != Some(&Class::Background);
                around += usize::from(
                    census.values.iter().any(|(value, &other)| is_other(value) && pupil.surrounds(other)),
                );
            }
        }
        let problem = match () {
            _ if with_pupil == 0 => "no label has a pupil",
            _ if 2 * too_large > with_pupil => "what the labels call the pupil is most of the image",
            _ if 2 * around > with_pupil => "what the labels call the pupil lies around another class",
            _ => return Ok(()),
        };
        Err((None, problem.into()))
    }

    /// The inner classes are painted over the outer ones, in whatever order they were drawn.
    pub(in crate::data) fn classes(&self, label: &Label) -> Plane<Class> {
        let width = label.size.width;
        let mut pixels = vec![Class::Background; label.size.pixels()];
        let all = [Class::Sclera, Class::Iris, Class::Pupil];
        for class in
            all.into_iter().filter(|&class| self.kind == LabelKind::FourClasses || class == Class::Pupil)
        {
            let layers = label.layers.iter().filter(|layer| self.class_of(&layer.value) == class);
            for Span { y, columns } in layers.flat_map(|layer| layer.spans.iter().flatten()) {
                pixels[y * width..][columns.clone()].fill(class);
            }
        }
        Plane::new(label.size, pixels).expect("there is a class for each pixel")
    }
}

/// The value whose pixels are drawn closest together, for a hint.
fn likely_pupil(labels: &[(&Path, Census)]) -> String {
    let fullest = labels.iter().map(|(_, census)| census).max_by_key(|census| census.values.len());
    let values =
        fullest.into_iter().flat_map(|census| &census.values).filter(|(_, moments)| moments.area() > 0.0);
    let closest = values.min_by(|a, b| a.1.centre_and_spread().1.total_cmp(&b.1.centre_and_spread().1));
    closest.map_or("1".into(), |(value, _)| value.to_string())
}
