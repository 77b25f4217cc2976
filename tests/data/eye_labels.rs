//! One drawn eye, labelled as many tools would.

use std::f64::consts::TAU;
use std::fs;
use std::path::PathBuf;

use image::{Rgb, RgbImage, Rgba, RgbaImage};
use oculograd::data::eyes::{ClassMap, EyeMasks, GreyImage, ImageFile, Mask};
use oculograd::{Result, Rng};
use serde_json::json;
use tempfile::TempDir;

use crate::mutation::mutated;
use crate::support::{assert_refused, size};

const WIDTH: usize = 64;
const HEIGHT: usize = 48;
const CENTRE: [f64; 2] = [30.0, 22.0];
/// No pixel's centre lies near any of these circles.
const PUPIL: f64 = 6.55;
const IRIS: f64 = 11.85;
const SCLERA: f64 = 19.38;

fn distance(x: usize, y: usize) -> f64 {
    (x as f64 - CENTRE[0]).hypot(y as f64 - CENTRE[1])
}

fn disc(radius: f64) -> Mask {
    Mask::from_fn(size(WIDTH, HEIGHT), |x, y| distance(x, y) < radius)
}

/// The value of the background, the sclera, the iris or the pupil.
fn value_at<T: Copy>(values: [T; 4], x: usize, y: usize) -> T {
    values[[SCLERA, IRIS, PUPIL].iter().filter(|&&radius| distance(x, y) < radius).count()]
}

/// `offset` is 0.5 for tools that count from the first pixel's corner.
fn outline(radius: f64, offset: f64) -> Vec<[f64; 2]> {
    let corner = |number: i32| {
        let (sine, cosine) = (TAU * f64::from(number) / 128.0).sin_cos();
        [CENTRE[0] + offset + radius * cosine, CENTRE[1] + offset + radius * sine]
    };
    (0..128).map(corner).collect()
}

/// The lengths of runs outside and inside by turns.
fn runs(pixels: impl Iterator<Item = bool>) -> Vec<usize> {
    Vec::from_iter(pixels).chunk_by(|a, b| a == b).map(<[bool]>::len).collect()
}

/// `images/eye_1.png`, and `labels/`.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        disc(PUPIL).map(u8::from).write_png(folder.0.path().join("images/eye_1.png")).unwrap();
        fs::create_dir(folder.label("")).unwrap();
        folder
    }

    fn with_text(files: &[(&str, String)]) -> Self {
        let folder = Self::new();
        files.iter().for_each(|(name, text)| fs::write(folder.label(name), text).unwrap());
        folder
    }

    fn with_greys(values: [u8; 4]) -> Self {
        let folder = Self::new();
        let label = GreyImage::from_fn(size(WIDTH, HEIGHT), |x, y| value_at(values, x, y));
        label.write_png(folder.label("eye_1.png")).unwrap();
        folder
    }

    fn with_colours(values: [[u8; 4]; 4]) -> Self {
        let folder = Self::new();
        let pixel = |x, y| Rgba(value_at(values, x as usize, y as usize));
        RgbaImage::from_fn(WIDTH as u32, HEIGHT as u32, pixel).save(folder.label("eye_1.png")).unwrap();
        folder
    }

    fn label(&self, name: &str) -> PathBuf {
        self.0.path().join("labels").join(name)
    }

    fn read(&self, classes: Option<&str>) -> Result<EyeMasks> {
        let classes = classes.map(str::parse::<ClassMap>).transpose()?;
        let files =
            ImageFile::list_with_classes(&self.0.path().join("images"), &self.label(""), classes.as_ref())?;
        Ok(files[0].read_masks()?.unwrap())
    }

    #[track_caller]
    fn assert_marks(&self, classes: Option<&str>, has_lids: bool) {
        let masks = self.read(classes).unwrap();
        assert_eq!(
            (masks.pupil.area(), masks.eye.as_ref().map(Mask::area)),
            (disc(PUPIL).area(), has_lids.then(|| disc(SCLERA).area()))
        );
        assert!(masks.pupil == disc(PUPIL) && masks.eye == has_lids.then(|| disc(SCLERA)));
    }
}

/// The files of a tool, and whether they mark the lids.
fn drawings() -> Vec<(Vec<(&'static str, String)>, bool)> {
    let [x, y] = CENTRE;
    let polygon =
        |label, radius| json!({ "label": label, "points": outline(radius, 0.0), "shape_type": "polygon" });
    // The pupil comes first, and must not be painted over.
    let shapes = [polygon("Pupil", PUPIL), polygon("iris", IRIS), polygon("sclera", SCLERA)];
    let labelme = json!({ "shapes": shapes, "imageWidth": WIDTH, "imageHeight": HEIGHT });
    let circle = json!({ "shapes": [{ "label": "dark", "points": [[x, y], [x, y + PUPIL]], "shape_type": "circle" }] });

    let coco = |segmentation| {
        let iris = json!({ "image_id": 7, "category_id": 1, "segmentation": [outline(IRIS, 0.5).concat()] });
        json!({
            "images": [{ "id": 7, "file_name": "batch\\eye_1.jpg", "width": WIDTH, "height": HEIGHT }],
            "categories": [{ "id": 1, "name": "iris" }, { "id": 2, "name": "pupil" }],
            "annotations": [{ "image_id": 7, "category_id": 2, "segmentation": segmentation }, iris],
        })
    };
    let column_runs = runs((0..WIDTH * HEIGHT).map(|at| distance(at / HEIGHT, at % HEIGHT) < PUPIL));

    let cvat = |shape: String| {
        format!(
            r#"<annotations><image name="eye_1.png" width="{WIDTH}" height="{HEIGHT}">{shape}</image></annotations>"#
        )
    };
    let points = Vec::from_iter(outline(PUPIL, 0.5).iter().map(|[x, y]| format!("{x:.3},{y:.3}"))).join(";");
    let row_runs = runs((0..20 * 20).map(|at| distance(20 + at % 20, 12 + at / 20) < PUPIL));
    let row_runs = format!("{row_runs:?}").replace(['[', ']'], "");

    let yolo = |class: usize, radius| {
        let share = |[x, y]: [f64; 2]| format!(" {:.5} {:.5}", x / WIDTH as f64, y / HEIGHT as f64);
        format!("{class}{}\r\n", String::from_iter(outline(radius, 0.5).into_iter().map(share)))
    };
    let teyed = format!("FRAME;ANGLE;CENTER X;CENTER Y;WIDTH;HEIGHT;\n1;35;{x};{y};{0};{0};\n", 2.0 * PUPIL);
    let pupil_only = [
        ("eye_1.json", circle.to_string()),
        ("coco.json", coco(json!([outline(PUPIL, 0.5).concat()])).to_string()),
        ("coco.json", coco(json!({ "counts": column_runs })).to_string()),
        ("coco.json", coco(json!({ "counts": PACKED_RUNS })).to_string()),
        ("annotations.xml", cvat(format!(r#"<polygon label="pupil" points="{points}"/>"#))),
        (
            "annotations.xml",
            cvat(format!(r#"<ellipse label="pupil" cx="30.5" cy="22.5" rx="{PUPIL}" ry="{PUPIL}"/>"#)),
        ),
        (
            "annotations.xml",
            cvat(format!(r#"<mask label="pupil" rle="{row_runs}" left="20" top="12" width="20"/>"#)),
        ),
        ("eye_1.txt", yolo(0, PUPIL)),
        ("eye.mp4pupil_eli.txt", teyed),
    ];
    let with_lids = [
        vec![("eye_1.json", format!("\u{feff}{labelme:#}"))],
        vec![
            ("eye_1.txt", yolo(0, PUPIL) + &yolo(1, SCLERA)),
            ("../data.yaml", "names:\n  0: pupil\n  1: eye\n".into()),
        ],
    ];
    pupil_only
        .map(|file| (vec![file], false))
        .into_iter()
        .chain(with_lids.map(|files| (files, true)))
        .collect()
}

/// The pupil's runs, as pycocotools packs them.
const PACKED_RUNS: &str = "dT15Y14M2O0O2O00000001N101N3LnW1";

#[test]
fn every_tool_gives_the_same_pixels() {
    for (files, has_lids) in drawings() {
        println!("{:.200}", files[0].1);
        Folder::with_text(&files).assert_marks(None, has_lids);
    }
}

#[test]
fn masks_may_be_greys_colours_or_transparency() {
    const BLACK: [u8; 4] = [0, 0, 0, 255];
    const CLEAR: [u8; 4] = [255, 255, 255, 0];
    Folder::with_greys([0, 85, 170, 255]).assert_marks(None, true);
    Folder::with_greys([0, 0, 0, 76]).assert_marks(None, false);
    Folder::with_colours([BLACK, BLACK, BLACK, [250, 50, 83, 255]]).assert_marks(None, false);
    Folder::with_colours([CLEAR, CLEAR, CLEAR, [0, 0, 0, 128]]).assert_marks(None, false);

    let three = Folder::with_colours([BLACK, [0, 0, 255, 255], [0, 128, 0, 255], [250, 50, 83, 255]]);
    assert_refused(three.read(None), &["eye_1.png", "--classes, such as pupil=#fa3253"]);
    three.assert_marks(Some("Pupil=#FA3253, iris=0,128,0, sclera=0000ff"), true);
    fs::write(three.label("../labelmap.txt"), "# label:color\npupil:250,50,83::\niris:0,128,0::\n").unwrap();
    three.assert_marks(None, false);
}

#[test]
fn the_noise_of_jpeg_is_no_class() {
    let folder = Folder::new();
    let pixel = |x, y| Rgb([value_at([0, 0, 0, 255], x as usize, y as usize); 3]);
    RgbImage::from_fn(WIDTH as u32, HEIGHT as u32, pixel).save(folder.label("eye_1_mask.jpg")).unwrap();
    folder.assert_marks(None, false);
}

#[test]
fn a_pupil_that_cannot_be_one_is_refused_until_the_classes_are_given() {
    for (values, cause, classes, has_lids) in [
        ([0, 0, 1, 2], "no label has a pupil", "pupil=2", false),
        ([0, 3, 1, 2], "lies around another class", "pupil=2,iris=1,sclera=3", true),
        ([255, 255, 255, 0], "is most of the image", "pupil=0", false),
    ] {
        let folder = Folder::with_greys(values);
        assert_refused(folder.read(None), &[cause, &format!("--classes, such as pupil={}", values[3])]);
        folder.assert_marks(Some(classes), has_lids);
    }
    assert_refused(Folder::with_greys([0; 4]).read(None), &["all are empty"]);
    assert_refused(Folder::with_greys([0, 1, 2, 3]).read(Some("pupil=2")), &["around another class"]);
    for (classes, cause) in
        [("iris=1", "pupil is missing"), ("pupil=1,iris=1", "twice"), ("lens=1", "`lens`")]
    {
        assert_refused(classes.parse::<ClassMap>(), &[cause]);
    }
}

#[test]
fn a_box_is_no_outline() {
    let folder = Folder::with_text(&[("eye_1.txt", "0 0.5 0.5 0.2 0.2\n".into())]);
    assert_refused(folder.read(None), &["eye_1.txt", "marked by a box"]);
}

#[test]
fn a_mutated_file_gives_masks_or_an_error_with_its_folder() {
    let mut rng = Rng::new(0);
    for (files, _) in drawings() {
        let folder = Folder::with_text(&files);
        let (name, text) = &files[0];
        for _ in 0..100 {
            fs::write(folder.label(name), mutated(text.as_bytes(), &mut rng)).unwrap();
            match folder.read(None) {
                Ok(masks) => assert!(masks.pupil.size() == size(WIDTH, HEIGHT) && masks.pupil.area() > 0),
                refusal => assert_refused(refusal, &["labels"]),
            }
        }
    }
}
