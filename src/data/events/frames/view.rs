//! The map between sensor pixels and the cells of a frame.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::FrameSettings;
use crate::data::events::{Event, Sensor};
use crate::error::ensure;
use crate::{Error, Result};

/// A box on the sensor, in pixels. As text it is `X,Y,WIDTH,HEIGHT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Region {
    /// The first column.
    pub x: u16,
    /// The first row.
    pub y: u16,
    /// The number of columns.
    pub width: u16,
    /// The number of rows.
    pub height: u16,
}

impl FromStr for Region {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers: Result<Vec<u16>, _> = text.split(',').map(|number| number.trim().parse()).collect();
        match numbers.as_deref() {
            Ok(&[x, y, width, height]) => Ok(Self { x, y, width, height }),
            _ => Err(Error::invalid("region", "expected X,Y,WIDTH,HEIGHT in pixels, such as 200,80,320,240")),
        }
    }
}

impl fmt::Display for Region {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{},{},{},{}", self.x, self.y, self.width, self.height)
    }
}

/// A region of a sensor, fitted into the middle of a frame at one scale for both axes, so a pupil stays round.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct View {
    sensor: Sensor,
    region: Region,
    cells_per_pixel: f32,
    /// The empty cells to the left of the region, and above it.
    margin: [f32; 2],
    frame: [f32; 2],
}

impl View {
    /// A view of `region`, or else of the whole sensor.
    pub fn new(sensor: Sensor, region: Option<Region>, settings: &FrameSettings) -> Result<Self> {
        settings.check()?;
        let region = region.unwrap_or(Region { x: 0, y: 0, width: sensor.width, height: sensor.height });
        let fits = |start: u16, length: u16, end: u16| length > 0 && start <= end && length <= end - start;
        ensure!(
            fits(region.x, region.width, sensor.width) && fits(region.y, region.height, sensor.height),
            "region",
            "{region} (X,Y,WIDTH,HEIGHT) is not a box on the {sensor} sensor"
        );
        let frame = settings.size();
        let size = [region.width, region.height].map(f32::from);
        let cells_per_pixel = (frame[0] / size[0]).min(frame[1] / size[1]);
        let margin = [0, 1].map(|axis| (frame[axis] - size[axis] * cells_per_pixel) / 2.0);
        Ok(Self { sensor, region, cells_per_pixel, margin, frame })
    }

    /// The whole sensor.
    pub fn sensor(&self) -> Sensor {
        self.sensor
    }

    /// The part of it that is seen.
    pub fn region(&self) -> Region {
        self.region
    }

    /// A point in sensor pixels, as fractions of the frame's width and height.
    pub fn to_shares(&self, point: [f32; 2]) -> [f32; 2] {
        let cells = self.to_cells(point);
        [0, 1].map(|axis| cells[axis] / self.frame[axis])
    }

    /// The reverse of [`to_shares`](Self::to_shares).
    pub fn to_pixels(&self, shares: [f32; 2]) -> [f32; 2] {
        let cells = [0, 1].map(|axis| shares[axis] * self.frame[axis] - self.margin[axis]);
        [0, 1].map(|axis| cells[axis] / self.cells_per_pixel + self.corner()[axis])
    }

    /// Whether a point in sensor pixels is in the region.
    pub fn contains(&self, [x, y]: [f32; 2]) -> bool {
        let [left, top] = self.corner();
        let Region { width, height, .. } = self.region;
        (left..left + f32::from(width)).contains(&x) && (top..top + f32::from(height)).contains(&y)
    }

    /// Where the centre of an event's pixel is in the frame, in cells, unless it is outside the region.
    pub(super) fn position(&self, event: &Event) -> Option<[f32; 2]> {
        let centre = [event.x, event.y].map(|index| f32::from(index) + 0.5);
        self.contains(centre).then(|| self.to_cells(centre))
    }

    fn to_cells(self, point: [f32; 2]) -> [f32; 2] {
        [0, 1].map(|axis| (point[axis] - self.corner()[axis]) * self.cells_per_pixel + self.margin[axis])
    }

    fn corner(&self) -> [f32; 2] {
        [self.region.x, self.region.y].map(f32::from)
    }
}
