//! Measurements of masks. The centre of the top left pixel is at (0, 0).

use std::mem::take;

use super::{Mask, Size};
use crate::Result;
use crate::error::ensure;

/// The variance, along either axis, of the square that one pixel covers.
const PIXEL_VARIANCE: f64 = 1.0 / 12.0;

/// An ellipse in an image, in pixels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ellipse {
    /// The centre, as `[x, y]`.
    pub centre: [f64; 2],
    /// Half of the longest diameter.
    pub semi_major: f64,
    /// Half of the shortest diameter.
    pub semi_minor: f64,
    /// The direction of the major axis, from -π/2 to π/2 radians, turning from x (right) towards y (down).
    pub angle: f64,
}

impl Mask {
    /// The number of pixels inside.
    pub fn area(&self) -> usize {
        self.pixels().iter().filter(|&&inside| inside).count()
    }

    /// Intersection over union, and 1 if both masks are empty. Fails if their sizes differ.
    pub fn jaccard(&self, other: &Self) -> Result<f64> {
        ensure!(self.size() == other.size(), "jaccard", "the masks are {} and {}", self.size(), other.size());
        let intersection = self.pixels().iter().zip(other.pixels()).filter(|&(&a, &b)| a && b).count();
        let union = self.area() + other.area() - intersection;
        Ok(if union == 0 { 1.0 } else { intersection as f64 / union as f64 })
    }

    /// The mean `[x, y]` of the pixels inside, if there are any. The top left pixel is at `[0, 0]`.
    pub fn centroid(&self) -> Option<[f64; 2]> {
        Some([self.mean_inside(|x, _| x)?, self.mean_inside(|_, y| y)?])
    }

    /// The filled ellipse with the same centroid and second moments, unless the mask is empty.
    pub fn ellipse(&self) -> Option<Ellipse> {
        let [centre_x, centre_y] = self.centroid()?;
        let xx = self.mean_inside(|x, _| (x - centre_x).powi(2))? + PIXEL_VARIANCE;
        let yy = self.mean_inside(|_, y| (y - centre_y).powi(2))? + PIXEL_VARIANCE;
        let xy = self.mean_inside(|x, y| (x - centre_x) * (y - centre_y))?;
        // The covariance's eigenvalues are `middle ± spread`, and each is a quarter of a squared semi-axis.
        let middle = (xx + yy) / 2.0;
        let spread = ((xx - yy) / 2.0).hypot(xy);
        Some(Ellipse {
            centre: [centre_x, centre_y],
            semi_major: 2.0 * (middle + spread).sqrt(),
            semi_minor: 2.0 * (middle - spread).sqrt(),
            angle: (2.0 * xy).atan2(xx - yy) / 2.0,
        })
    }

    /// The most pixels from top to bottom of the mask in any one column, and 0 if it is empty. For the mask of an
    /// eye this is the opening between the lids.
    pub fn vertical_extent(&self) -> usize {
        let Size { width, height } = self.size();
        (0..width).map(|x| span((0..height).filter(|&y| self[(x, y)]))).max().unwrap_or(0)
    }

    /// The columns from the first that has a pixel inside to the last, and 0 if it is empty.
    pub fn horizontal_extent(&self) -> usize {
        let Size { width, height } = self.size();
        span((0..width).filter(|&x| (0..height).any(|y| self[(x, y)])))
    }

    /// The largest 4-connected component.
    pub fn largest_part(&self) -> Self {
        let width = self.size().width;
        let mut unvisited = self.pixels().to_vec();
        let mut largest = Vec::new();
        for seed in 0..unvisited.len() {
            // A breadth-first flood fill, whose queue is the end of `component` from `next` on.
            let mut component = Vec::from_iter(take(&mut unvisited[seed]).then_some(seed));
            let mut next = 0;
            while let Some(&pixel) = component.get(next) {
                let left = (pixel % width > 0).then(|| pixel - 1);
                let right = (pixel % width + 1 < width).then_some(pixel + 1);
                let neighbours =
                    [left, right, pixel.checked_sub(width), Some(pixel + width)].into_iter().flatten();
                component
                    .extend(neighbours.filter(|&neighbour| unvisited.get_mut(neighbour).is_some_and(take)));
                next += 1;
            }
            if component.len() > largest.len() {
                largest = component;
            }
        }
        // Every pixel has been visited, so this buffer is all `false`.
        let mut inside = unvisited;
        largest.into_iter().for_each(|pixel| inside[pixel] = true);
        Self::from_fn(self.size(), |x, y| inside[y * width + x])
    }

    /// The mean of `value(x, y)` over the pixels inside.
    fn mean_inside(&self, value: impl Fn(f64, f64) -> f64) -> Option<f64> {
        let width = self.size().width;
        let mut sum = 0.0;
        let mut count = 0usize;
        for (index, _) in self.pixels().iter().enumerate().filter(|&(_, &inside)| inside) {
            sum += value((index % width) as f64, (index / width) as f64);
            count += 1;
        }
        (count > 0).then(|| sum / count as f64)
    }
}

/// The length of the range that covers all of the ascending `positions`.
fn span(mut positions: impl DoubleEndedIterator<Item = usize>) -> usize {
    positions.next().map_or(0, |first| positions.next_back().unwrap_or(first) - first + 1)
}
