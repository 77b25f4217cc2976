//! Finding each image's label: in a file of its own, or in one for the whole folder.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::annotations::{self, Annotation, Annotations};
use super::{Label, Layer, mask};
use crate::data::eyes::Size;
use crate::data::eyes::io::folder::{index_by_stem, list_files};
use crate::data::eyes::io::frame_numbers::numbers_of_files;
use crate::data::{files, text};
use crate::{Error, Result};

/// The extensions of a label of one image. Where it has files of two rows, that of the earlier is taken.
const MASKS: [&[&str]; 2] = [&["png", "npy"], &["tif", "tiff", "bmp", "pgm", "jpg", "jpeg"]];
const DRAWINGS: [&[&str]; 2] = [&["json"], &["txt"]];
/// What may follow the image's stem in its label's.
const SUFFIXES: [&str; 5] = ["", "_mask", "_label", "_seg", "_gt"];
const TEYED_ENDING: &str = "pupil_eli.txt";

/// The names that a tool keeps in a file beside the labels.
#[derive(Debug, Default)]
struct Names {
    /// YOLO's, by the number of the class.
    by_number: Vec<String>,
    /// CVAT's, for the colours of its masks.
    by_colour: HashMap<[u8; 3], String>,
}

/// Where the label of one image is.
#[derive(Clone, Debug)]
pub(in crate::data) struct LabelSource {
    pub path: PathBuf,
    /// The image's part, if the file is for many.
    annotation: Option<Arc<Annotation>>,
    names: Arc<Names>,
}

impl LabelSource {
    /// One for each of `images`. `labels` is a folder, or one file for them all.
    pub(in crate::data) fn list(images: &[PathBuf], labels: &Path) -> Result<Vec<Self>> {
        if labels.is_file() {
            return Self::in_one_file(images, labels);
        }
        // Among the images themselves, no image is a label.
        let is_mixed =
            images[0].parent().and_then(|folder| folder.canonicalize().ok()) == labels.canonicalize().ok();
        let masks = if is_mixed { &[&["npy"][..]][..] } else { &MASKS };
        let by_stem =
            masks.iter().chain(&DRAWINGS).map(|extensions| index_by_stem(&list_files(labels, extensions)?));
        let by_stem = by_stem.collect::<Result<Vec<_>>>()?;
        let find = |image: &PathBuf| {
            let stems = SUFFIXES.map(|suffix| files::stem(image) + suffix);
            stems
                .iter()
                .chain([&files::name(image)])
                .find_map(|stem| by_stem.iter().find_map(|files| files.get(stem)))
        };
        if images.iter().all(|image| find(image).is_none())
            && let Some(file) = file_for_all(labels)?
        {
            return Self::in_one_file(images, &file);
        }
        let names = Arc::new(Names::near(labels)?);
        let source = |image: &PathBuf| {
            let Some(path) = find(image) else {
                let expected = format!("{}.png, .npy, .json or .txt", files::stem(image));
                return Err(Error::file(
                    image,
                    format!("it has no label: expected {expected} in {}", labels.display()),
                ));
            };
            Ok(Self { path: path.clone(), annotation: None, names: names.clone() })
        };
        images.iter().map(source).collect()
    }

    fn in_one_file(images: &[PathBuf], path: &Path) -> Result<Vec<Self>> {
        let stems = || Vec::from_iter(images.iter().map(|image| files::stem(image)));
        let (annotations, keys): (Annotations, _) = match &*files::extension(path) {
            "json" => (annotations::read_coco(path)?, stems()),
            "xml" => (annotations::read_cvat(path)?, stems()),
            "txt" | "csv" => {
                let numbers = numbers_of_files(&stems());
                // TEyeD counts from 1.
                let shift = u64::from(numbers.contains(&Some(0)));
                let key = |number: Option<u64>| {
                    number.map(|number| (number + shift).to_string()).unwrap_or_default()
                };
                (annotations::read_teyed(path)?, numbers.into_iter().map(key).collect())
            }
            _ if images.len() == 1 => {
                return Ok(vec![Self { path: path.into(), annotation: None, names: Arc::default() }]);
            }
            _ => {
                return Err(Error::file(
                    path,
                    "expected a folder of labels, or a file of COCO, CVAT or TEyeD",
                ));
            }
        };
        let mut by_key = HashMap::new();
        for (key, annotation) in annotations {
            if by_key.insert(key.clone(), Arc::new(annotation)).is_some() {
                return Err(Error::file(path, format!("it has two images called {key}")));
            }
        }
        let source = |(image, key)| {
            let missing = || Error::file(image, format!("it has no label in {}", path.display()));
            let annotation = by_key.get(&key).ok_or_else(missing)?.clone();
            Ok(Self { path: path.into(), annotation: Some(annotation), names: Arc::default() })
        };
        images.iter().zip(keys).map(source).collect()
    }

    /// `image_size` is called if the file does not state the size.
    pub(in crate::data) fn read(&self, image_size: impl Fn() -> Result<Size>) -> Result<Label> {
        let annotation = match (&self.annotation, &*files::extension(&self.path)) {
            (Some(annotation), _) => Annotation::clone(annotation),
            (None, "json") => annotations::read_labelme(&self.path)?,
            (None, "txt") => annotations::read_yolo(&self.path, &self.names.by_number, image_size()?)?,
            (None, _) => {
                let mut label = mask::read(&self.path)?;
                for Layer { value, .. } in label.layers.iter_mut().filter(|layer| !layer.value.is_blank) {
                    value.name = value.colour.and_then(|colour| self.names.by_colour.get(&colour).cloned());
                }
                return Ok(label);
            }
        };
        let size = annotation.size.map_or_else(image_size, Ok)?;
        size.checked().map_err(|problem| Error::file(&self.path, problem))?;
        let layers =
            annotation.shapes.into_iter().map(|(value, shape)| Layer { value, spans: shape.spans(size) });
        Ok(Label { size, layers: layers.collect() })
    }
}

/// The file of COCO, CVAT or TEyeD in a folder, if it has one.
fn file_for_all(folder: &Path) -> Result<Option<PathBuf>> {
    let mut found = list_files(folder, &["json", "xml", "txt"])?;
    found.retain(|path| files::extension(path) != "txt" || files::name(path).ends_with(TEYED_ENDING));
    match &found[..] {
        [first, second, ..] => {
            let [first, second] = [first, second].map(|path| files::name(path));
            Err(Error::file(
                folder,
                format!("no label is named after an image, and {first} or {second} may be for all"),
            ))
        }
        _ => Ok(found.pop()),
    }
}

impl Names {
    /// From the folder of the labels, or one of the two above it.
    fn near(labels: &Path) -> Result<Self> {
        let read = |names: &[&str]| {
            let mut candidates =
                labels.ancestors().take(3).flat_map(|folder| names.iter().map(|name| folder.join(name)));
            candidates.find(|path| path.is_file()).map(|path| text::read(&path)).transpose()
        };
        let by_number = match (read(&["classes.txt", "obj.names"])?, read(&["data.yaml", "dataset.yaml"])?) {
            (Some(list), _) => list.lines().map(String::from).collect(),
            (_, yaml) => yaml_names(&yaml.unwrap_or_default()),
        };
        // Lines such as `pupil:250,50,83::`.
        let named_colour = |line: &str| {
            let mut fields = line.split(':');
            let name = fields.next()?.trim().to_lowercase();
            let levels = fields.next()?.split(',').map(|level| level.trim().parse().ok());
            Some((levels.collect::<Option<Vec<u8>>>()?.try_into().ok()?, name))
        };
        let by_colour =
            read(&["labelmap.txt"])?.unwrap_or_default().lines().filter_map(named_colour).collect();
        Ok(Self { by_number, by_colour })
    }
}

/// The value of `names` in YOLO's settings: a list in brackets, or one indented line for each class, in order.
fn yaml_names(yaml: &str) -> Vec<String> {
    let mut lines = yaml.lines().skip_while(|line| !line.starts_with("names:"));
    let first = lines.next().map_or("", |line| &line["names:".len()..]);
    let below = lines.take_while(|line| line.starts_with([' ', '-']));
    let items = [first]
        .into_iter()
        .chain(below)
        .flat_map(|line| line.split('#').next().unwrap_or_default().split(','));
    let name = |item: &str| {
        item.rsplit(':').next().unwrap_or_default().trim_matches(|mark| " -[]{}'\"".contains(mark)).to_owned()
    };
    items.map(name).filter(|name| !name.is_empty()).collect()
}
