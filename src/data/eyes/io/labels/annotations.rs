//! The files of LabelMe, COCO, CVAT, YOLO and TEyeD, as shapes.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use serde::Deserialize;

use super::Value;
use super::shapes::Shape;
use crate::data::eyes::Size;
use crate::data::files::{self, InFile, Problem};
use crate::data::table::TextTable;
use crate::data::text;
use crate::{Error, Result};

const MAX_BYTES: u64 = 512 << 20;

/// The shapes on one image.
#[derive(Clone, Debug, Default)]
pub(super) struct Annotation {
    /// The size of the image that they were drawn on, if the file says.
    pub size: Option<Size>,
    pub shapes: Vec<(Value, Shape)>,
}

/// Those of many images, each with the stem of its file or the number of its frame.
pub(super) type Annotations = Vec<(String, Annotation)>;

/// JSON and XML may be one long line.
fn read_document(path: &Path) -> Result<String> {
    if path.metadata().in_file(path)?.len() > MAX_BYTES {
        return Err(Error::file(
            path,
            format!("the file is larger than the limit of {} MiB", MAX_BYTES >> 20),
        ));
    }
    Ok(fs::read_to_string(path).in_file(path)?.trim_start_matches('\u{feff}').into())
}

/// The stem of a path from any system.
fn stem_of(name: &str) -> String {
    files::stem(name.rsplit(['/', '\\']).next().unwrap_or_default().as_ref())
}

fn pairs(numbers: &[f64]) -> impl Iterator<Item = [f64; 2]> {
    numbers.as_chunks().0.iter().copied()
}

pub(super) fn read_labelme(path: &Path) -> Result<Annotation> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct File {
        image_width: Option<usize>,
        image_height: Option<usize>,
        shapes: Vec<Drawn>,
    }
    #[derive(Deserialize)]
    struct Drawn {
        label: String,
        points: Vec<[f64; 2]>,
        shape_type: Option<String>,
    }
    let file: File = serde_json::from_str(&read_document(path)?)
        .map_err(|cause| Error::file(path, format!("not a file of LabelMe: {cause}")))?;
    let shape = |Drawn { label, points, shape_type }| {
        let shape = match (shape_type.as_deref().unwrap_or("polygon"), &points[..]) {
            ("polygon", _) => Shape::Polygon(points),
            ("circle", &[centre @ [x, y], [edge_x, edge_y]]) => {
                Shape::Ellipse { centre, radii: [(edge_x - x).hypot(edge_y - y); 2], degrees: 0.0 }
            }
            (other, _) => Shape::Other(format!("a {other}")),
        };
        (Value::named(None, Some(&label)), shape)
    };
    let size = file.image_width.zip(file.image_height).map(|(width, height)| Size { width, height });
    Ok(Annotation { size, shapes: file.shapes.into_iter().map(shape).collect() })
}

/// One row for each shape: its class, and its corners as shares of the image's sides.
pub(super) fn read_yolo(path: &Path, names: &[String], size: Size) -> Result<Annotation> {
    let mut shapes = Vec::new();
    for (line, cells) in text::rows(&text::read(path)?) {
        let numbers: Option<Vec<f64>> =
            cells[1..].iter().map(|cell| text::number(cell).filter(|share| share.abs() < 2.0)).collect();
        let (Ok(class), Some(numbers)) =
            (cells[0].parse::<u32>(), numbers.filter(|numbers| numbers.len() >= 4))
        else {
            return Err(Error::line(path, line, "expected a row of YOLO: a class, and corners from 0 to 1"));
        };
        let in_pixels = |[x, y]: [f64; 2]| [x * size.width as f64, y * size.height as f64];
        let shape = match numbers.len() {
            ..6 => Shape::Other("a box".into()),
            _ => Shape::from_corner_based(pairs(&numbers).map(in_pixels)),
        };
        shapes.push((Value::named(Some(class), names.get(class as usize).map(String::as_str)), shape));
    }
    Ok(Annotation { size: None, shapes })
}

pub(super) fn read_coco(path: &Path) -> Result<Annotations> {
    #[derive(Deserialize)]
    struct File {
        images: Vec<Image>,
        annotations: Vec<Object>,
        #[serde(default)]
        categories: Vec<Category>,
    }
    #[derive(Deserialize)]
    struct Image {
        id: serde_json::Value,
        file_name: String,
        width: Option<usize>,
        height: Option<usize>,
    }
    #[derive(Deserialize)]
    struct Category {
        id: u32,
        name: String,
    }
    #[derive(Deserialize)]
    struct Object {
        image_id: serde_json::Value,
        category_id: u32,
        segmentation: Option<Segmentation>,
    }
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Segmentation {
        Polygons(Vec<Vec<f64>>),
        Runs { counts: Vec<usize> },
        PackedRuns { counts: String },
    }
    let file: File = serde_json::from_str(&read_document(path)?)
        .map_err(|cause| Error::file(path, format!("not a file of COCO: {cause}")))?;
    let names: HashMap<u32, String> =
        file.categories.into_iter().map(|category| (category.id, category.name)).collect();
    let mut by_image = HashMap::<String, Vec<(Value, Shape)>>::new();
    for Object { image_id, category_id, segmentation } in file.annotations {
        let shapes = match segmentation {
            Some(Segmentation::Polygons(parts)) if !parts.is_empty() => {
                parts.iter().map(|part| Shape::from_corner_based(pairs(part))).collect()
            }
            Some(Segmentation::Runs { counts }) => vec![Shape::ColumnRuns(counts)],
            Some(Segmentation::PackedRuns { counts }) => {
                vec![
                    unpack_runs(&counts)
                        .map_or(Shape::Other("damaged run lengths".into()), Shape::ColumnRuns),
                ]
            }
            _ => vec![Shape::Other("a box".into())],
        };
        let value = Value::named(Some(category_id), names.get(&category_id).map(String::as_str));
        by_image
            .entry(image_id.to_string())
            .or_default()
            .extend(shapes.into_iter().map(|shape| (value.clone(), shape)));
    }
    let annotation = |image: Image| {
        let size = image.width.zip(image.height).map(|(width, height)| Size { width, height });
        (
            stem_of(&image.file_name),
            Annotation { size, shapes: by_image.remove(&image.id.to_string()).unwrap_or_default() },
        )
    };
    Ok(file.images.into_iter().map(annotation).collect())
}

/// COCO's text: each number is signed, in groups of 5 bits, lowest first. From the fourth on, it is the difference
/// from the run two before.
fn unpack_runs(text: &str) -> Option<Vec<usize>> {
    const GOES_ON: u8 = 0x20;
    let groups: Vec<u8> = text.bytes().map(|byte| byte.checked_sub(b'0')).collect::<Option<_>>()?;
    let mut runs = Vec::<usize>::new();
    for number in groups.split_inclusive(|group| group & GOES_ON == 0) {
        let (&highest, lower) = number.split_last().filter(|_| number.len() <= 8)?;
        let signed = isize::from((highest << 3) as i8 >> 3);
        let value = lower.iter().rfold(signed, |value, group| value << 5 | isize::from(group & 0x1f));
        let base = if runs.len() > 2 { runs[runs.len() - 2] } else { 0 };
        runs.push(base.checked_add_signed(value)?);
    }
    Some(runs)
}

/// The export "CVAT for images".
pub(super) fn read_cvat(path: &Path) -> Result<Annotations> {
    let text = read_document(path)?;
    let document = roxmltree::Document::parse(&text).in_file(path)?;
    let images = document.root_element().children().filter(|node| node.has_tag_name("image"));
    let annotation = |image: roxmltree::Node| {
        let side = |name| image.attribute(name)?.parse().ok();
        let size = side("width").zip(side("height")).map(|(width, height)| Size { width, height });
        let drawn = image.children().filter(|node| node.is_element() && !node.has_tag_name("tag"));
        let shapes = drawn.map(|node| {
            let line = || document.text_pos_at(node.range().start).row as usize;
            let shape = cvat_shape(node).map_err(|problem| Error::line(path, line(), problem))?;
            Ok((Value::named(None, node.attribute("label")), shape))
        });
        let name = stem_of(image.attribute("name").unwrap_or_default());
        Ok((name, Annotation { size, shapes: shapes.collect::<Result<_>>()? }))
    };
    let annotations: Annotations = images.map(annotation).collect::<Result<_>>()?;
    if annotations.is_empty() {
        return Err(Error::file(path, "it has no <image>; export the task as CVAT for images"));
    }
    Ok(annotations)
}

fn cvat_shape(node: roxmltree::Node) -> Result<Shape, Problem> {
    let attribute = |name: &str| node.attribute(name).ok_or(format!("the shape has no {name}"));
    let number = |name| Ok::<f64, Problem>(attribute(name)?.parse()?);
    let items = |name| Ok::<_, Problem>(attribute(name)?.split([',', ';']).map(str::trim));
    Ok(match node.tag_name().name() {
        "polygon" => {
            Shape::from_corner_based(pairs(&items("points")?.map(str::parse).collect::<Result<Vec<_>, _>>()?))
        }
        "ellipse" => {
            let centre = [number("cx")? - 0.5, number("cy")? - 0.5];
            let degrees = node.attribute("rotation").unwrap_or("0").parse()?;
            Shape::Ellipse { centre, radii: [number("rx")?, number("ry")?], degrees }
        }
        "mask" => Shape::RowRuns {
            lengths: items("rle")?.map(str::parse).collect::<Result<_, _>>()?,
            left: number("left")? as usize,
            top: number("top")? as usize,
            width: number("width")? as usize,
        },
        other => Shape::Other(format!("a {other}")),
    })
}

/// The pupil's ellipse in each frame, as OpenCV gives one: whole axes, and degrees. A frame without one has -1.
pub(super) fn read_teyed(path: &Path) -> Result<Annotations> {
    const COLUMNS: [&str; 6] = ["frame", "angle", "center x", "center y", "width", "height"];
    let text = text::read(path)?;
    let table = TextTable::parse(&text).in_file(path)?;
    let column = |name: &str| {
        let found = table.header.iter().position(|cell| cell.eq_ignore_ascii_case(name));
        found.ok_or_else(|| {
            Error::file(path, format!("expected TEyeD's ellipses, under the header {}", COLUMNS.join(";")))
        })
    };
    let columns = COLUMNS.map(column).into_iter().collect::<Result<Vec<_>>>()?;
    let mut annotations = Vec::new();
    for row in &table.rows {
        let numbers = columns.iter().map(|&column| row.number(column)).collect::<Result<Vec<_>, _>>();
        let numbers = numbers.map_err(|problem| Error::line(path, row.line, problem))?;
        let &[frame, degrees, x, y, width, height] = &numbers[..] else {
            unreachable!("there are six columns")
        };
        let pupil = (
            Value::named(None, Some("pupil")),
            Shape::Ellipse { centre: [x, y], radii: [width / 2.0, height / 2.0], degrees },
        );
        let shapes = Vec::from_iter((width > 0.0 && height > 0.0).then_some(pupil));
        annotations.push((frame.to_string(), Annotation { size: None, shapes }));
    }
    Ok(annotations)
}
