//! The `f64` reference, which all else is compared with, against finite differences.

use oculograd::{DType, Result, Tensor, check_gradients};

use crate::suite::harness::{Row, assert_close};
use crate::suite::{layers, tables};

fn check(rows: &[Row], check: fn(&Row) -> Result<()>) {
    let failure = |row: &Row| check(row).err().map(|error| format!("{row}\n    {error}"));
    let failures: Vec<String> = rows.iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

macro_rules! table_test {
    (() $family:ident) => {
        #[test]
        fn $family() {
            check(&tables::$family::small(), Row::check_reference);
        }
    };
}
for_each_table!(table_test!());

mod second_derivatives {
    use super::*;

    /// First that `grad` gives the gradients of `backward`, and then that those have the right gradients.
    fn check_twice(rows: Vec<Row>) -> Result<()> {
        for row in &rows {
            let inputs = row.sample()?.iter().map(Tensor::with_grad).collect::<Result<Vec<_>>>()?;
            let loss = row.second_order_loss(&inputs)?;
            let recorded = inputs.iter().map(|x| loss.grad([x])).collect::<Result<Vec<_>>>()?;
            let plain = loss.backward()?;
            inputs
                .iter()
                .zip(recorded)
                .for_each(|(x, [got])| assert_close(row, &got, plain.get(x).unwrap(), 1e-10));
        }
        let rows = Vec::from_iter(rows.into_iter().map(Row::differentiated));
        check(&rows, Row::check_along_directions);
        Ok(())
    }

    macro_rules! table_test {
        (() scan) => {};
        (() $family:ident) => {
            #[test]
            fn $family() -> Result<()> {
                check_twice(tables::$family::small())
            }
        };
    }
    for_each_table!(table_test!());
}

/// A layer's parameters are not arguments of a function, so they are moved where they are.
#[test]
fn every_layer_with_its_parameters() -> Result<()> {
    const STEP: f64 = 1e-6;

    for layer in layers::all()? {
        layer.module.to_dtype(DType::F64)?;
        let (x, upstream) = layer.operands(DType::F64.into())?;
        check_gradients(|x| (layer.forward)(&x[0]), std::slice::from_ref(&x))?;
        let loss = || (layer.forward)(&x.with_grad()?)?.mul(&upstream)?.sum();
        let gradients = loss()?.backward()?;
        for (key, param) in layer.module.state().into_iter().filter(|(_, param)| !param.is_buffer()) {
            let start = param.tensor();
            for (element, claimed) in gradients.get(&start).unwrap().to_vec::<f64>()?.into_iter().enumerate()
            {
                let moved = |by: f64| {
                    let mut values = start.to_vec::<f64>()?;
                    values[element] += by;
                    param.set(&Tensor::from_slice(&values, start.shape())?)?;
                    loss()?.item()
                };
                let measured = (moved(STEP)? - moved(-STEP)?) / (2.0 * STEP);
                let close = approx::relative_eq!(claimed, measured, epsilon = 1e-7, max_relative = 1e-7);
                assert!(close, "{} {key}[{element}]: {claimed:e}, measured {measured:e}", layer.name);
            }
            param.set(&start)?;
        }
    }
    Ok(())
}
