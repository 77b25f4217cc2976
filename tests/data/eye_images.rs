//! Images as cameras and image programs store them.

use std::fs::{self, File};
use std::io::Cursor;
use std::path::Path;

use oculograd::Rng;
use oculograd::data::eyes::{Frame, FrameOptions, Frames, GreyImage};
use tiff::encoder::colortype::{ColorType, Gray8, Gray16, Gray32Float, RGB8};
use tiff::encoder::{TiffEncoder, TiffValue};
use tiff::tags::Tag;

use crate::mutation::mutated;
use crate::support::{assert_refused, size};

const SIDE: u32 = 16;

/// Every grey from 0 to 199.
fn reference() -> GreyImage {
    GreyImage::from_fn(size(16, 16), |x, y| ((y * 16 + x) % 200) as u8)
}

fn samples<T>(of_grey: impl Fn(u8) -> T) -> Vec<T> {
    reference().pixels().iter().map(|&grey| of_grey(grey)).collect()
}

fn tiff<C: ColorType>(pages: &[Vec<C::Inner>], tags: &[(Tag, &[u16])]) -> Vec<u8>
where
    [C::Inner]: TiffValue,
{
    let mut bytes = Cursor::new(Vec::new());
    let mut file = TiffEncoder::new(&mut bytes).unwrap();
    for page in pages {
        let mut image = file.new_image::<C>(SIDE, SIDE).unwrap();
        tags.iter().for_each(|&(tag, values)| image.encoder().write_tag::<&[u16]>(tag, values).unwrap());
        image.write_data(page).unwrap();
    }
    bytes.into_inner()
}

fn pgm(most: u16, data: &[u8]) -> Vec<u8> {
    [format!("P5\n# a camera\n{SIDE} {SIDE}\n{most}\n").as_bytes(), data].concat()
}

/// The reference in many forms.
fn files() -> Vec<(&'static str, Vec<u8>)> {
    let wide = |shift: u32| samples(|grey| u16::from(grey) << shift);
    let float = |scale: f32| samples(|grey| f32::from(grey) * scale);
    let reversed_greys = Vec::from_iter((0..3 * 256).map(|index| 257 * (255 - index % 256)));
    let palette = [(Tag::PhotometricInterpretation, &[3][..]), (Tag::ColorMap, &reversed_greys)];
    vec![
        ("8.tif", tiff::<Gray8>(&[samples(|grey| grey)], &[])),
        ("rgb.tif", tiff::<RGB8>(&[samples(|grey| [grey; 3]).concat()], &[])),
        ("10.tif", tiff::<Gray16>(&[wide(2)], &[])),
        ("12.tif", tiff::<Gray16>(&[wide(4)], &[])),
        ("16.tif", tiff::<Gray16>(&[samples(|grey| u16::from(grey) * 257)], &[])),
        ("to_1.tif", tiff::<Gray32Float>(&[float(1.0 / 255.0)], &[])),
        ("to_255.tif", tiff::<Gray32Float>(&[float(1.0)], &[])),
        ("palette.tif", tiff::<Gray8>(&[samples(|grey| 255 - grey)], &palette)),
        ("8.pgm", pgm(255, reference().pixels())),
        ("12_in_16.pgm", pgm(65535, &Vec::from_iter(wide(4).into_iter().flat_map(u16::to_be_bytes)))),
    ]
}

fn frames(path: &Path) -> oculograd::Result<Vec<Frame>> {
    Frames::open(path, FrameOptions::default())?.collect()
}

#[test]
fn every_depth_gives_the_same_greys() {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files() {
        fs::write(folder.path().join(name), bytes).unwrap();
        assert_eq!(GreyImage::read(folder.path().join(name)).unwrap(), reference(), "{name}");
    }
}

#[test]
fn the_pages_of_a_stack_are_frames_at_one_scale() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("stack.tif");
    // Alone, the dark page would pass for 10 bits.
    let pages = [samples(|grey| u16::from(grey / 4) << 4), samples(|grey| u16::from(grey) << 4)];
    fs::write(&path, tiff::<Gray16>(&pages, &[])).unwrap();
    for path in [&path, folder.path()] {
        let read = Vec::from_iter(frames(path).unwrap().into_iter().map(|frame| (frame.stem, frame.image)));
        let dark = reference().map(|grey| grey / 4);
        assert_eq!(read, [("stack_000000".into(), Some(dark)), ("stack_000001".into(), Some(reference()))]);
    }
    assert_refused(GreyImage::read(&path), &["stack.tif", "it has 2 pages"]);
}

#[test]
fn pixels_become_square() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("wide.png");
    for ([xppu, yppu], expected) in
        [([3000, 4500], size(24, 16)), ([2, 1], size(16, 32)), ([2835, 2834], size(16, 16))]
    {
        let mut encoder = png::Encoder::new(File::create(&path).unwrap(), SIDE, SIDE);
        encoder.set_pixel_dims(Some(png::PixelDimensions { xppu, yppu, unit: png::Unit::Meter }));
        encoder.write_header().unwrap().write_image_data(reference().pixels()).unwrap();
        assert_eq!(GreyImage::read(&path).unwrap().size(), expected);
    }
}

#[test]
fn a_few_damaged_images_are_marked_and_many_are_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let path = |number: usize| folder.path().join(format!("{number}.png"));
    (0..10).for_each(|number| reference().write_png(path(number)).unwrap());
    fs::write(path(4), "").unwrap();
    let damaged = frames(folder.path()).unwrap().into_iter().filter(|frame| frame.image.is_none());
    assert_eq!(Vec::from_iter(damaged.map(|frame| frame.stem)), ["4"]);
    fs::write(path(7), "").unwrap();
    assert_refused(frames(folder.path()), &["of 10 frames are damaged", "7.png"]);
}

#[test]
fn a_mutated_file_gives_images_or_an_error_with_its_name() {
    let folder = tempfile::tempdir().unwrap();
    let mut rng = Rng::new(0);
    let stack = ("stack.tif", tiff::<Gray8>(&vec![samples(|grey| grey); 3], &[]));
    for (name, bytes) in files().into_iter().chain([stack]) {
        let path = folder.path().join(name);
        for _ in 0..200 {
            fs::write(&path, mutated(&bytes, &mut rng)).unwrap();
            match frames(&path) {
                Ok(frames) => assert!(frames.iter().all(|frame| frame.image.is_some())),
                refusal => assert_refused(refusal, &[name]),
            }
        }
    }
}
