//! The `f64` reference, which all else is compared with, against finite differences.

use oculograd::{DType, Result, Tensor, check_gradients};

use crate::suite::harness::Row;
use crate::suite::{layers, tables};

fn check(rows: &[Row]) {
    let failure = |row: &Row| row.check_reference().err().map(|error| format!("{row}\n    {error}"));
    let failures: Vec<String> = rows.iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

macro_rules! table_test {
    (() $family:ident) => {
        #[test]
        fn $family() {
            check(&tables::$family::small());
        }
    };
}
for_each_table!(table_test!());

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
                let close = (claimed - measured).abs() <= 1e-7 * measured.abs().max(1.0);
                assert!(close, "{} {key}[{element}]: {claimed:e}, measured {measured:e}", layer.name);
            }
            param.set(&start)?;
        }
    }
    Ok(())
}
