//! The part of the sensor that a tracker was trained on.

use serde::{Deserialize, Serialize};

use crate::data::events::{Region, Sensor};

/// A region, with the sensors on which it was used. On one of another size it would mean something else.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct TrainedRegion {
    #[serde(flatten)]
    pub region: Region,
    /// Each as `[width, height]`.
    sensors: Vec<[u16; 2]>,
}

impl TrainedRegion {
    pub fn new(region: Region, sensors: impl Iterator<Item = Sensor>) -> Self {
        let mut sensors = Vec::from_iter(sensors.map(|sensor| [sensor.width, sensor.height]));
        sensors.sort();
        sensors.dedup();
        Self { region, sensors }
    }

    pub fn on(&self, sensor: Sensor) -> Option<Region> {
        self.sensors.contains(&[sensor.width, sensor.height]).then_some(self.region)
    }
}
