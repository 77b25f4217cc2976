//! A rectangle of pixels, and its resizing.

use std::fmt;
use std::ops::Index;

use image::imageops::{self, FilterType};
use image::{ImageBuffer, Luma};

use crate::Result;
use crate::data::events::Region;
use crate::error::ensure;

/// The size of an image, in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    /// The number of columns.
    pub width: usize,
    /// The number of rows.
    pub height: usize,
}

impl Size {
    /// The most pixels that an image or a label may have, as many as 8,192 x 8,192.
    pub const MAX_PIXELS: usize = 1 << 26;

    pub(super) fn pixels(self) -> usize {
        self.width.saturating_mul(self.height)
    }

    pub(super) fn shorter_side(self) -> usize {
        self.width.min(self.height)
    }

    /// Fails if the size is empty or over the limit.
    pub(super) fn checked(self) -> Result<Self, String> {
        if !(1..=Self::MAX_PIXELS).contains(&self.pixels()) {
            return Err(format!("the size is {self}, and images have 1 to {} pixels", Self::MAX_PIXELS));
        }
        Ok(self)
    }
}

impl From<(u32, u32)> for Size {
    /// From a width and a height, as the `image` crate gives them.
    fn from((width, height): (u32, u32)) -> Self {
        Self { width: width as usize, height: height as usize }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}x{}", self.width, self.height)
    }
}

/// One value for each pixel of an image, indexed by `(x, y)` from the top left.
///
/// ```
/// # use oculograd::data::eyes::{GreyImage, Plane, Size};
/// let image: GreyImage = Plane::from_fn(Size { width: 9, height: 9 }, |x, y| 20 * (x.abs_diff(4) + y.abs_diff(3)) as u8);
/// let dark = image.map(|grey| grey < 30);
/// assert_eq!((dark.area(), dark.ellipse().unwrap().centre), (5, [4.0, 3.0]));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plane<T> {
    size: Size,
    pixels: Vec<T>,
}

/// An image from 0, black, to 255, white.
pub type GreyImage = Plane<u8>;

/// A binary mask: `true` for the pixels inside.
pub type Mask = Plane<bool>;

impl<T: Copy> Plane<T> {
    /// A plane of `pixels`, row after row.
    pub fn new(size: Size, pixels: Vec<T>) -> Result<Self> {
        ensure!(pixels.len() == size.pixels(), "Plane::new", "{} pixels do not make {size}", pixels.len());
        Ok(Self { size, pixels })
    }

    /// A plane of `pixel(x, y)`, called row after row.
    pub fn from_fn(size: Size, mut pixel: impl FnMut(usize, usize) -> T) -> Self {
        let mut pixels = Vec::with_capacity(size.pixels());
        for y in 0..size.height {
            pixels.extend((0..size.width).map(|x| pixel(x, y)));
        }
        Self { size, pixels }
    }

    /// The width and the height.
    pub fn size(&self) -> Size {
        self.size
    }

    /// The pixels, row after row.
    pub fn pixels(&self) -> &[T] {
        &self.pixels
    }

    /// A plane of the same size with `change` applied to each pixel.
    pub fn map<U>(&self, change: impl FnMut(T) -> U) -> Plane<U> {
        Plane { size: self.size, pixels: self.pixels.iter().copied().map(change).collect() }
    }

    /// The pixels in `region`, which must lie inside.
    pub fn cropped(&self, region: Region) -> Result<Self> {
        let [left, top, width, height] = [region.x, region.y, region.width, region.height].map(usize::from);
        let fits = width * height > 0 && left + width <= self.size.width && top + height <= self.size.height;
        ensure!(fits, "region", "{region} (X,Y,WIDTH,HEIGHT) is not a box in an image of {}", self.size);
        Ok(Self::from_fn(Size { width, height }, |x, y| self[(left + x, top + y)]))
    }

    /// The same at another size, in which each pixel is the one under its centre.
    pub(super) fn sampled(&self, size: Size) -> Self {
        if size == self.size {
            return self.clone();
        }
        let under = |at: usize, len: usize, own_len: usize| (2 * at + 1) * own_len / (2 * len);
        let columns = Vec::from_iter((0..size.width).map(|x| under(x, size.width, self.size.width)));
        Self::from_fn(size, |x, y| self[(columns[x], under(y, size.height, self.size.height))])
    }
}

impl Mask {
    /// The inverse of [`cropped`](Self::cropped): a mask of `size` that is this one in `region`, and empty elsewhere.
    pub(crate) fn placed(&self, region: Region, size: Size) -> Self {
        let mut pixels = vec![false; size.pixels()];
        for (y, row) in (usize::from(region.y)..).zip(self.pixels.chunks(self.size.width)) {
            pixels[size.width * y + usize::from(region.x)..][..row.len()].copy_from_slice(row);
        }
        Self { size, pixels }
    }
}

impl<T> Index<(usize, usize)> for Plane<T> {
    type Output = T;

    fn index(&self, (x, y): (usize, usize)) -> &T {
        &self.pixels[y * self.size.width..][..self.size.width][x]
    }
}

impl GreyImage {
    /// The pixels as intensities from 0, black, to 1, white.
    pub(super) fn to_intensities(&self) -> Plane<f32> {
        self.map(|grey| f32::from(grey) / 255.0)
    }

    /// The same at a size that is no smaller.
    pub(super) fn stretched(self, size: Size) -> Self {
        if size == self.size { self } else { self.to_intensities().resized(size).to_grey_image() }
    }

    /// The same at a smaller size, in which each pixel is the mean of those whose centres it covers.
    pub(super) fn shrunk(&self, size: Size) -> Self {
        let Size { width, height } = self.size;
        let edge = |at: usize, len: usize, own_len: usize| (2 * at * own_len + len) / (2 * len);
        let mut pixels = Vec::with_capacity(size.pixels());
        let mut sums = vec![0u32; width];
        for y in 0..size.height {
            let [top, bottom] = [y, y + 1].map(|y| edge(y, size.height, height));
            sums.fill(0);
            for row in self.pixels[top * width..bottom * width].chunks(width) {
                sums.iter_mut().zip(row).for_each(|(sum, &grey)| *sum += u32::from(grey));
            }
            pixels.extend((0..size.width).map(|x| {
                let [left, right] = [x, x + 1].map(|x| edge(x, size.width, width));
                let count = ((right - left) * (bottom - top)) as u32;
                ((sums[left..right].iter().sum::<u32>() + count / 2) / count) as u8
            }));
        }
        Self { size, pixels }
    }

    /// The peak signal-to-noise ratio against `other` in decibels, and at most 100. Fails if the sizes differ.
    pub fn psnr(&self, other: &Self) -> Result<f64> {
        ensure!(self.size == other.size, "psnr", "the images are {} and {}", self.size, other.size);
        let squares = self.pixels.iter().zip(&other.pixels).map(|(&a, &b)| f64::from(a.abs_diff(b)).powi(2));
        let power_ratio = 255.0 * 255.0 * self.pixels.len() as f64 / squares.sum::<f64>();
        Ok((10.0 * power_ratio.log10()).min(100.0))
    }
}

impl Plane<f32> {
    /// The reverse of [`GreyImage::to_intensities`].
    pub(super) fn to_grey_image(&self) -> GreyImage {
        self.map(|intensity| round_to_index(255.0 * intensity).min(255) as u8)
    }

    pub(super) fn mean(&self) -> f32 {
        (self.pixels.iter().copied().map(f64::from).sum::<f64>() / self.pixels.len() as f64) as f32
    }

    /// Replaces each value by `change([x, y], value)`. A row is one loop over a slice, which the compiler vectorises.
    pub(super) fn map_with_position(mut self, change: impl Fn([f32; 2], f32) -> f32) -> Self {
        for (row, y) in self.pixels.chunks_exact_mut(self.size.width).zip(0i32..) {
            for (x, value) in row.iter_mut().enumerate() {
                *value = change([x as i32 as f32, y as f32], *value);
            }
        }
        self
    }

    pub(super) fn zip(&self, other: &Self, combine: impl Fn(f32, f32) -> f32) -> Self {
        Self {
            size: self.size,
            pixels: self.pixels.iter().zip(&other.pixels).map(|(&a, &b)| combine(a, b)).collect(),
        }
    }

    /// Resizes values in `[0, 1]` with a triangle filter, which is bilinear going up and antialiased going down.
    pub(super) fn resized(&self, size: Size) -> Self {
        let resized =
            imageops::resize(&self.as_image(), size.width as u32, size.height as u32, FilterType::Triangle);
        Self { size, pixels: resized.into_raw() }
    }

    /// Blurs values in `[0, 1]` with a Gaussian.
    pub(super) fn blurred(&self, sigma: f32) -> Self {
        Self { size: self.size, pixels: imageops::blur(&self.as_image(), sigma).into_raw() }
    }

    fn as_image(&self) -> ImageBuffer<Luma<f32>, &[f32]> {
        ImageBuffer::from_raw(self.size.width as u32, self.size.height as u32, self.pixels())
            .expect("a plane has a value for each pixel")
    }
}

// `floor` and `round` are calls into the C library on the x86-64 baseline, and cost more than the rest of a pixel.

/// The floor and the fractional part of a number below 2^31. The floor is clamped to at least 0.
#[inline]
pub(super) fn floor_and_fraction(value: f32) -> (usize, f32) {
    let whole = (value as i32).max(0);
    (whole as usize, value - whole as f32)
}

/// Rounds a number below 2^31, halves upward, and clamps it to at least 0.
#[inline]
pub(super) fn round_to_index(value: f32) -> usize {
    let (whole, fraction) = floor_and_fraction(value);
    whole + usize::from(fraction >= 0.5)
}
