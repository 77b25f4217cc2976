//! One row of an op table: what to feed, and what to compute from it.

use std::fmt::{self, Debug, Display};
use std::panic::Location;

use oculograd::{DType, GradientCheck, Result, Rng, Tensor, check_gradients};

/// Above this many input elements, finite differences follow a few directions, not each element.
const MOST_MOVED_ONE_BY_ONE: usize = 600;

/// The shape and distribution of an operand.
#[derive(Clone)]
pub struct Input {
    shape: Vec<usize>,
    range: Option<[f64; 2]>,
}

pub fn normal(shape: &[usize]) -> Input {
    Input { shape: shape.into(), range: None }
}

pub fn uniform(shape: &[usize], low: f64, high: f64) -> Input {
    Input { shape: shape.into(), range: Some([low, high]) }
}

impl Input {
    fn sample(&self, rng: &mut Rng) -> Result<Tensor> {
        match self.range {
            Some([low, high]) => Tensor::rand(&self.shape, DType::F64, rng)?.mul(high - low)?.add(low),
            None => Tensor::randn(&self.shape, DType::F64, rng),
        }
    }
}

type Op = dyn Fn(&[Tensor]) -> Result<Tensor> + Sync;

pub struct Row {
    name: String,
    inputs: Vec<Input>,
    pub op: Box<Op>,
    /// The error that its kernel's documentation states, where that is above the usual tolerance.
    pub stated_error: f64,
}

/// A row, named after its line in the table and its shapes.
#[track_caller]
pub fn row(inputs: &[Input], op: impl Fn(&[Tensor]) -> Result<Tensor> + Sync + 'static) -> Row {
    Row::at(Location::caller(), inputs, Box::new(op))
}

/// Several results as one.
pub fn joined(results: &[Tensor]) -> Result<Tensor> {
    Tensor::cat(&results.iter().map(|x| x.reshape(&[x.numel()])).collect::<Result<Vec<_>>>()?, 0)
}

impl Row {
    fn at(line: &Location, inputs: &[Input], op: Box<Op>) -> Self {
        let shapes: Vec<_> = inputs.iter().map(|input| &input.shape).collect();
        Self { name: format!("{line} {shapes:?}"), inputs: inputs.into(), op, stated_error: 0.0 }
    }

    /// Adds settings to the name.
    pub fn with(self, settings: &dyn Debug) -> Self {
        Self { name: format!("{} {settings:?}", self.name), ..self }
    }

    pub fn stating(self, stated_error: f64) -> Self {
        Self { stated_error, ..self }
    }

    /// The row whose result is this one's gradients. They are those of a sine, so that the upstream gradient
    /// depends on the inputs too.
    pub fn differentiated(self) -> Self {
        let (name, inputs, inner) = (self.name.clone(), self.inputs.clone(), self);
        let gradients = move |inputs: &[Tensor]| {
            let variable = |x: &Tensor| if x.requires_grad() { Ok(x.clone()) } else { x.with_grad() };
            let inputs = inputs.iter().map(variable).collect::<Result<Vec<_>>>()?;
            let loss = inner.second_order_loss(&inputs)?;
            joined(
                &inputs
                    .iter()
                    .map(|x| loss.grad([x]).map(|[gradient]| gradient))
                    .collect::<Result<Vec<_>>>()?,
            )
        };
        Self { name, inputs, op: Box::new(gradients), stated_error: 0.0 }
    }

    /// It depends on every input, even one that the op ignores.
    pub fn second_order_loss(&self, inputs: &[Tensor]) -> Result<Tensor> {
        (self.op)(inputs)?.mul(0.25)?.add(0.5)?.sin()?.sum()?.add(joined(inputs)?.sum()?)
    }

    /// The inputs, in `f64` on the CPU.
    pub fn sample(&self) -> Result<Vec<Tensor>> {
        let rng = &mut Rng::new(1);
        self.inputs.iter().map(|input| input.sample(rng)).collect()
    }

    /// Compares the reference's gradients with finite differences.
    pub fn check_reference(&self) -> Result<()> {
        let inputs = self.sample()?;
        if inputs.iter().map(Tensor::numel).sum::<usize>() <= MOST_MOVED_ONE_BY_ONE {
            return check_gradients(&*self.op, &inputs);
        }
        self.check_along_directions()
    }

    /// The same along three random directions for each input.
    pub fn check_along_directions(&self) -> Result<()> {
        let inputs = self.sample()?;
        let (rng, mut directions, mut distances) = (&mut Rng::new(2), Vec::new(), Vec::new());
        for input in &inputs {
            directions.push(Tensor::randn(&[input.shape(), &[3]].concat(), DType::F64, rng)?.mul(0.1)?);
            distances.push(Tensor::zeros(&[3], DType::F64)?);
        }
        let moved = |distances: &[Tensor]| {
            let steps = inputs.iter().zip(&directions).zip(distances);
            (self.op)(&steps.map(|((x, along), far)| x.add(along.matmul(far)?)).collect::<Result<Vec<_>>>()?)
        };
        // The directions are a tenth as long as the inputs.
        GradientCheck { step: 1e-5, ..GradientCheck::default() }.run(moved, &distances)
    }

    /// A random gradient for the result, in `f64` on the CPU.
    pub fn sample_upstream(&self, inputs: &[Tensor]) -> Result<Tensor> {
        Tensor::randn((self.op)(inputs)?.shape(), DType::F64, &mut Rng::new(3))
    }

    /// The result, then the gradient of each input that is `wanted`.
    pub fn run(&self, inputs: &[Tensor], upstream: &Tensor, wanted: &[usize]) -> Result<Vec<Tensor>> {
        let mut inputs = inputs.to_vec();
        for &number in wanted {
            inputs[number] = inputs[number].with_grad()?;
        }
        let result = (self.op)(&inputs)?;
        let gradients =
            if result.requires_grad() { result.backward_with(upstream)? } else { Default::default() };
        let gradient = |&number: &usize| {
            let input = &inputs[number];
            gradients.get(input).cloned().map_or_else(|| Tensor::zeros(input.shape(), input.options()), Ok)
        };
        [Ok(result.detach())].into_iter().chain(wanted.iter().map(gradient)).collect()
    }
}

impl Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
