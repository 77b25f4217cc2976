use std::f64::consts::PI;

/// A learning rate for each position in training. A schedule has no state: to resume, go on from the same step.
///
/// ```
/// use oculograd::optim::{LinearDecay, RateSchedule, Sgd, SgdConfig};
///
/// let schedule = LinearDecay { start: 0.1, end: 0.0, length: 90.0 }.with_warmup(10.0);
/// # let parameters = vec![oculograd::nn::Init::Constant(0.0).param(&[], &mut oculograd::Rng::new(0))?];
/// let mut optimizer = Sgd::new(parameters, SgdConfig::default())?;
/// for step in 0..100 {
///     optimizer.set_learning_rate(schedule.rate(step as f64))?;
/// }
/// assert_eq!([4.0, 10.0, 55.0, 200.0].map(|step| schedule.rate(step)), [0.05, 0.1, 0.05, 0.0]);
/// # Ok::<(), oculograd::Error>(())
/// ```
pub trait RateSchedule {
    /// The rate at `position`, counted from 0 in the unit of the schedule's lengths: steps, epochs or any other.
    fn rate(&self, position: f64) -> f64;

    /// Linear warm-up: rises to this schedule's first rate over `steps`, and then follows the schedule from its
    /// start. The first step has `1 / steps` of that rate, and not 0.
    fn with_warmup(self, steps: f64) -> impl RateSchedule
    where
        Self: Sized,
    {
        Warmup { steps, schedule: self }
    }
}

/// A constant rate.
impl RateSchedule for f64 {
    fn rate(&self, _: f64) -> f64 {
        *self
    }
}

struct Warmup<S> {
    steps: f64,
    schedule: S,
}

impl<S: RateSchedule> RateSchedule for Warmup<S> {
    fn rate(&self, position: f64) -> f64 {
        let rate = self.schedule.rate((position - self.steps).max(0.0));
        let ramp = ((position + 1.0) / self.steps).min(1.0);
        rate * ramp
    }
}

/// A straight line from one rate to another, which then stays. [`RateSchedule`] has an example.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LinearDecay {
    /// The first rate.
    pub start: f64,
    /// The rate from `length` on.
    pub end: f64,
    /// How long the decay lasts.
    pub length: f64,
}

impl RateSchedule for LinearDecay {
    fn rate(&self, position: f64) -> f64 {
        let progress = (position / self.length).min(1.0);
        self.start * (1.0 - progress) + self.end * progress
    }
}

/// A rate that is multiplied by a factor at even intervals: PyTorch's `StepLR`.
///
/// ```
/// use oculograd::optim::{RateSchedule, StepDecay};
///
/// let schedule = StepDecay { start: 0.4, factor: 0.5, period: 30.0 };
/// assert_eq!([29.0, 30.0, 60.0].map(|epoch| schedule.rate(epoch)), [0.4, 0.2, 0.1]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StepDecay {
    /// The first rate.
    pub start: f64,
    /// What it is multiplied by.
    pub factor: f64,
    /// The interval between two decays.
    pub period: f64,
}

impl RateSchedule for StepDecay {
    fn rate(&self, position: f64) -> f64 {
        self.start * self.factor.powf((position / self.period).floor())
    }
}

/// Cosine annealing with warm restarts (Loshchilov and Hutter, 2017). For one cosine, make the first period the
/// whole run. The rate is NaN unless that period is positive.
///
/// ```
/// use oculograd::optim::{CosineWarmRestarts, RateSchedule};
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

impl RateSchedule for CosineWarmRestarts {
    fn rate(&self, mut position: f64) -> f64 {
        let mut period = if self.first_period > 0.0 { self.first_period } else { f64::NAN };
        while self.growth > 1 && position >= period {
            position -= period;
            period *= f64::from(self.growth);
        }
        let annealed = (1.0 - (PI * (position % period) / period).cos()) / 2.0;
        self.peak - (self.peak - self.floor) * annealed
    }
}
