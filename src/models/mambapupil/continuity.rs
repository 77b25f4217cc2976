//! A Bayesian filter on heat maps: the pupil is most likely near where it was last seen clearly.
//!
//! A map that is spread out, as when the lid hides the pupil, often has a second peak on the lashes. The filter
//! chooses the peak that the neighbouring steps agree with. A sharp map overrules it, so saccades do not lag.

/// The chance that the pupil moves to a given neighbouring cell in a step.
const DRIFT: f32 = 0.05;
/// The chance that it jumps to anywhere.
const JUMP: f32 = 0.01;
/// The spread in scored pixels at which a map counts half. Vague maps repeat each other's mistakes, so many of
/// them must not add up to a sure one.
const HALF_WEIGHT_SPREAD: f32 = 4.0;

/// Where the pupil may be, from the steps before this one: a probability for each cell, column after column.
#[derive(Clone, Debug)]
pub(super) struct Expectation {
    cells: Vec<f32>,
    rows: usize,
}

impl Expectation {
    pub fn anywhere([columns, rows]: [usize; 2]) -> Self {
        Self { cells: vec![1.0 / (columns * rows) as f32; columns * rows], rows }
    }

    /// Multiplies a step's map by the expectation, and moves on to the next step.
    pub fn weigh(&mut self, map: &mut [f32], log_probabilities: &[f32], variance: f32) {
        let weight = 1.0 / (1.0 + (variance / HALF_WEIGHT_SPREAD.powi(2)).powi(2));
        for ((cell, expected), log_probability) in map.iter_mut().zip(&mut self.cells).zip(log_probabilities)
        {
            *cell *= *expected;
            *expected *= (weight * log_probability).exp();
        }
        let (count, rows) = (self.cells.len(), self.rows);
        self.drift(1, |cell| cell % rows > 0);
        self.drift(rows, |cell| cell >= rows);
        let total: f32 = self.cells.iter().sum();
        self.cells.iter_mut().for_each(|cell| *cell = (1.0 - JUMP) * *cell / total + JUMP / count as f32);
    }

    /// Lets probability flow both ways between each cell and the one `distance` before it, if they are neighbours.
    fn drift(&mut self, distance: usize, has_neighbour: impl Fn(usize) -> bool) {
        let before = self.cells.clone();
        for cell in (0..before.len()).filter(|&cell| has_neighbour(cell)) {
            let flow = DRIFT * (before[cell - distance] - before[cell]);
            self.cells[cell] += flow;
            self.cells[cell - distance] -= flow;
        }
    }
}
