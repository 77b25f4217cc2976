use std::f64::consts::PI;

/// Cosine annealing with warm restarts (Loshchilov and Hutter, 2017). A schedule is a function of the position
/// in training, so it has no state to save.
///
/// ```
/// use oculograd::optim::CosineWarmRestarts;
///
/// let schedule = CosineWarmRestarts { peak: 0.002, floor: 0.0, first_period: 8.0, growth: 2 };
/// assert!((schedule.rate(4.0) - 0.001).abs() < 1e-12);
/// assert_eq!(schedule.rate(24.0), 0.002);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CosineWarmRestarts {
    /// The rate at the start of each period.
    pub peak: f64,
    /// The rate that each period falls toward.
    pub floor: f64,
    /// The length of the first period, in epochs, steps or any other unit.
    pub first_period: f64,
    /// How many times as long each period is as the one before.
    pub growth: u32,
}

impl CosineWarmRestarts {
    /// The rate at `position`, in the unit of the period. It is NaN unless the period is positive.
    pub fn rate(&self, mut position: f64) -> f64 {
        let mut period = if self.first_period > 0.0 { self.first_period } else { f64::NAN };
        while self.growth > 1 && position >= period {
            (position, period) = (position - period, period * f64::from(self.growth));
        }
        let fallen = (1.0 - (PI * (position % period) / period).cos()) / 2.0;
        self.peak - (self.peak - self.floor) * fallen
    }
}
