//! Folders of images and labels, as users have them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use image::{DynamicImage, GrayImage, Rgb, RgbImage};
use oculograd::Result;
use oculograd::data::eyes::{EyeDataset, GreyImage, ImageFile, LabelKind, LabelledImage};
use png::{BitDepth, ColorType};
use tempfile::TempDir;

use crate::support::{assert_refused, size};

const CLASSES: [u8; 6] = [0, 1, 2, 3, 2, 0];

/// A data set of 3x2 images: `a` to train on, and `b` to validate.
struct Folder(TempDir);

impl Folder {
    fn with_labels(train: [u8; 6], val: [u8; 6]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for (side, name, label) in [("train", "a", train), ("val", "b", val)] {
            write_grey(&folder.path(&format!("{side}/images/{name}.png")), [9; 6]);
            write_grey(&folder.path(&format!("{side}/labels/{name}.png")), label);
        }
        folder
    }

    /// A four-class set, and the path at which `b` needs a label.
    fn lacking_label(extension: &str) -> (Self, PathBuf) {
        let folder = Self::with_labels(CLASSES, CLASSES);
        let path = folder.path("val/labels/b.png");
        fs::remove_file(&path).unwrap();
        (folder, path.with_extension(extension))
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    fn open(&self) -> Result<EyeDataset> {
        EyeDataset::open(&self.0)
    }
}

fn write_grey(path: &Path, pixels: [u8; 6]) {
    GreyImage::new(size(3, 2), pixels.into()).unwrap().write_png(path).unwrap();
}

fn write_npy(path: &Path, dtype: &str, fortran_order: &str, shape: &str, data: &[u8]) {
    let header = format!("{{'descr': '{dtype}', 'fortran_order': {fortran_order}, 'shape': {shape}, }}\n");
    fs::write(path, [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes(), data].concat())
        .unwrap();
}

fn classes(sample: &LabelledImage) -> Vec<u8> {
    sample.classes().pixels().iter().map(|&class| class as u8).collect()
}

#[test]
fn the_whole_set_decides_what_a_label_marks() {
    let two_valued = |mark| [0, mark, mark, 0, 0, 0];
    for (train, val, kind, class_of_mark) in [
        (two_valued(255), two_valued(255), LabelKind::PupilOnly, 3),
        (two_valued(1), [0; 6], LabelKind::PupilOnly, 3),
        (two_valued(1), two_valued(255), LabelKind::PupilOnly, 3),
        (two_valued(3), two_valued(3), LabelKind::PupilOnly, 3),
        (two_valued(1), CLASSES, LabelKind::FourClasses, 1),
    ] {
        let set = Folder::with_labels(train, val).open().unwrap();
        assert_eq!((set.kind, classes(&set.train[0])), (kind, two_valued(class_of_mark).into()));
        assert_eq!(set.train[0].masks().eye.is_some(), kind == LabelKind::FourClasses);

        let copy = tempfile::tempdir().unwrap();
        set.write(&copy).unwrap();
        assert_eq!(EyeDataset::open(&copy).unwrap(), set);
    }
}

#[test]
fn png_labels_are_read_by_their_stored_values() {
    for (colour, depth, data) in [
        (ColorType::Indexed, BitDepth::Eight, CLASSES.to_vec()),
        (ColorType::Indexed, BitDepth::Two, vec![0b0001_1000, 0b1110_0000]),
        (ColorType::Grayscale, BitDepth::Four, vec![0x01, 0x20, 0x32, 0x00]),
        (ColorType::Grayscale, BitDepth::Sixteen, CLASSES.map(|class| [0, class]).concat()),
        (ColorType::Rgba, BitDepth::Eight, CLASSES.map(|class| [class, class, class, 255]).concat()),
    ] {
        let (folder, path) = Folder::lacking_label("PNG");
        let mut encoder = png::Encoder::new(File::create(path).unwrap(), 3, 2);
        encoder.set_color(colour);
        encoder.set_depth(depth);
        if colour == ColorType::Indexed {
            encoder.set_palette(&[9, 9, 9, 255, 0, 0, 0, 255, 0, 0, 0, 255][..]);
        }
        encoder.write_header().unwrap().write_image_data(&data).unwrap();
        assert_eq!(classes(&folder.open().unwrap().val[0]), CLASSES, "{colour:?} {depth:?}");
    }
}

#[test]
fn npy_labels_may_have_any_dtype_and_order() {
    let (folder, path) = Folder::lacking_label("npy");
    for (dtype, fortran_order, data) in [
        ("|u1", "False", CLASSES.to_vec()),
        ("|i1", "True", vec![0, 3, 1, 2, 2, 0]),
        (">u2", "False", CLASSES.map(|class| u16::from(class).to_be_bytes()).concat()),
        ("<i8", "False", CLASSES.map(|class| i64::from(class).to_le_bytes()).concat()),
        ("<f4", "False", CLASSES.map(|class| f32::from(class).to_le_bytes()).concat()),
    ] {
        write_npy(&path, dtype, fortran_order, "(2, 3)", &data);
        assert_eq!(classes(&folder.open().unwrap().val[0]), CLASSES, "{dtype}");
    }
}

#[test]
fn a_bad_npy_label_is_named() {
    let (folder, path) = Folder::lacking_label("npy");
    for (shape, data, cause) in [
        ("(3, 2)", &CLASSES[..], "the label is 2x3, but"),
        ("(6,)", &CLASSES, "expected (height, width)"),
        ("(2, 3)", &CLASSES[..4], "cut short"),
        ("(2, 3)", &[255; 6], "unknown label value -1"),
        ("(1000000, 1000000)", &CLASSES, "shape [1000000, 1000000] needs"),
    ] {
        write_npy(&path, "|i1", "False", shape, data);
        assert_refused(folder.open(), &["b.npy", cause]);
    }
}

#[test]
fn bad_label_values_are_named() {
    assert_refused(
        Folder::with_labels(CLASSES, [0, 1, 2, 3, 4, 0]).open(),
        &["b.png", "unknown label value 4"],
    );
    assert_refused(Folder::with_labels([0; 6], [0, 1, 255, 0, 0, 0]).open(), &["b.png", "255, beside 1"]);
    assert_refused(Folder::with_labels(CLASSES, [255; 6]).open(), &["a.png", "b.png", "--classes"]);
    let (folder, path) = Folder::lacking_label("png");
    RgbImage::from_pixel(3, 2, Rgb([255, 0, 0])).save(path).unwrap();
    assert_refused(folder.open(), &["b.png", "unknown label value #ff0000"]);
}

#[test]
fn a_missing_or_unreadable_file_is_named_on_opening() {
    let (folder, label) = Folder::lacking_label("png");
    assert_refused(folder.open(), &["b.png", "has no label"]);
    write_grey(&label, CLASSES);

    let image = folder.path("val/images/b.png");
    let bytes = fs::read(&image).unwrap();
    for length in [0, 20, bytes.len() - 22] {
        fs::write(&image, &bytes[..length]).unwrap();
        assert_refused(folder.open(), &["images", "b.png", "not a readable image"]);
    }
    fs::write(image.with_extension("jpg"), bytes).unwrap();
    assert_refused(folder.open(), &["b.png", "same stem as b.jpg"]);
    fs::remove_dir_all(folder.path("val")).unwrap();
    assert_refused(folder.open(), &["val", "each with images/ and labels/"]);
}

#[test]
fn images_of_every_format_come_in_natural_order() {
    let folder = tempfile::tempdir().unwrap();
    let grey = DynamicImage::from(GrayImage::from_fn(16, 8, |x, _| [if x < 8 { 40 } else { 200 }].into()));
    let images: [(&str, DynamicImage); 5] = [
        ("eye1.bmp", grey.to_rgb8().into()),
        ("Eye2.JPG", grey.to_rgb8().into()),
        ("eye03.png", grey.to_luma16().into()),
        ("eye10.PNG", grey.to_rgba8().into()),
        ("eye100.pgm", grey.clone()),
    ];
    for (name, image) in &images {
        image.save(folder.path().join(name)).unwrap();
    }
    for stray in ["Thumbs.db", "._eye1.png", ".DS_Store", "notes.txt"] {
        fs::write(folder.path().join(stray), "not an image").unwrap();
    }

    let files = ImageFile::list(folder.path(), None).unwrap();
    assert_eq!(files.len(), images.len());
    for (file, (name, _)) in files.iter().zip(images) {
        assert!(file.path().ends_with(name));
        let image = file.read_image().unwrap();
        assert_eq!(image.size(), size(16, 8));
        assert!(image[(2, 3)].abs_diff(40) <= 2 && image[(13, 3)].abs_diff(200) <= 2, "{name}");
        assert_eq!(file.read_masks().unwrap(), None);
    }
}

#[test]
fn a_plain_folder_gives_the_masks_of_the_data_set() {
    let folder = Folder::with_labels(CLASSES, CLASSES);
    let files = ImageFile::list(&folder.path("val/images"), Some(&folder.path("val/labels"))).unwrap();
    assert_eq!(files[0].read_masks().unwrap(), Some(folder.open().unwrap().val[0].masks()));
    assert_refused(ImageFile::list(&folder.path("val"), None), &["no PNG, JPEG, BMP or TIFF image"]);
}
