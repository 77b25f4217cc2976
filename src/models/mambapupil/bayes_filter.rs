//! A Bayesian filter on heat maps: the pupil is most likely near where it was last seen clearly.
//!
//! A map that is spread out, as when the lid hides the pupil, often has a second peak on the lashes. The filter
//! chooses the peak that the neighbouring steps agree with. A sharp map overrules it, so saccades do not lag.

/// The probability that the pupil moves to a given neighbouring cell in a step.
const DRIFT_PROBABILITY: f32 = 0.05;
/// The probability that it jumps to a cell anywhere, as in a saccade.
const JUMP_PROBABILITY: f32 = 0.01;
/// The standard deviation, in 80x60 pixels, at which a map's likelihood is tempered by an exponent of one half. The
/// errors of diffuse maps are correlated, so many of them must not multiply up to a confident prior.
const HALF_WEIGHT_SPREAD: f32 = 4.0;

/// The prior for the next step, given the steps so far: a probability for each cell, column after column.
#[derive(Clone, Debug)]
pub(super) struct BayesFilter {
    cells: Vec<f32>,
    rows: usize,
}

impl BayesFilter {
    pub fn uniform([columns, rows]: [usize; 2]) -> Self {
        Self { cells: vec![1.0 / (columns * rows) as f32; columns * rows], rows }
    }

    /// Multiplies a step's `map` by the prior, in place and without normalising it. Then folds the step's tempered
    /// likelihood into the prior, and applies the motion model.
    pub fn update(&mut self, map: &mut [f32], log_probabilities: &[f32], variance: f32) {
        let weight = 1.0 / (1.0 + (variance / HALF_WEIGHT_SPREAD.powi(2)).powi(2));
        for ((cell, prior), log_probability) in map.iter_mut().zip(&mut self.cells).zip(log_probabilities) {
            *cell *= *prior;
            *prior *= (weight * log_probability).exp();
        }
        let count = self.cells.len();
        let rows = self.rows;
        self.diffuse(1, |cell| cell % rows > 0);
        self.diffuse(rows, |cell| cell >= rows);
        let total: f32 = self.cells.iter().sum();
        self.cells.iter_mut().for_each(|cell| {
            *cell = (1.0 - JUMP_PROBABILITY) * *cell / total + JUMP_PROBABILITY / count as f32
        });
    }

    /// Diffuses probability between each cell and the one `distance` before it, if they are neighbours.
    fn diffuse(&mut self, distance: usize, has_neighbour: impl Fn(usize) -> bool) {
        let before = self.cells.clone();
        for cell in (0..before.len()).filter(|&cell| has_neighbour(cell)) {
            let flow = DRIFT_PROBABILITY * (before[cell - distance] - before[cell]);
            self.cells[cell] += flow;
            self.cells[cell - distance] -= flow;
        }
    }
}
