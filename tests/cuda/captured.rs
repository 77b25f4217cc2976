//! What a captured step promises.

use oculograd::nn::{CapturedStep, Linear, Module, Param};
use oculograd::optim::{Adam, AdamConfig};
use oculograd::{DType, Device, Result, Rng, Tensor};

use crate::driver::on_gpu;
use crate::suite::harness::{assert_refused, bits, values};

/// Does something to a layer after a step, and may take a tensor from it.
type Meddler = fn(u64, &Linear) -> Result<Option<Tensor>>;
type Fault<'a> = &'a mut dyn FnMut(&Tensor, Rng) -> Result<()>;

pub fn dropout_masks_are_those_of_each_steps_generator(device: Device) -> Result<()> {
    let mut captured = CapturedStep::new();
    let mut calls = 0;
    let mut masks = Vec::new();
    let twice = |x: &Tensor, mut rng: Rng| x.dropout(0.5, &mut rng)?.dropout(0.5, &mut rng);
    for step in 0..5 {
        // Generators differ in their key, and in how far they have got.
        let mut rng = Rng::new(step / 2);
        (0..step).for_each(|_| _ = rng.chance(0.5));
        let mask = captured.run(&[Tensor::ones(&[99], device)?], rng.clone(), |inputs, rng| {
            calls += 1;
            Ok(vec![twice(&inputs[0], rng)?])
        })?;
        masks.push((mask, twice(&Tensor::ones(&[99], DType::F32)?, rng)?));
    }
    assert_eq!(calls, 2, "one eager run and one capture");
    // Compared only now: a later replay must not have changed an earlier result.
    assert!(masks.iter().all(|(mask, expected)| bits(&mask[0]) == bits(expected)));
    assert!(masks.windows(2).all(|pair| bits(&pair[0].1) != bits(&pair[1].1)));
    Ok(())
}

#[test]
fn dropout_masks_change_between_replays() {
    on_gpu(dropout_masks_are_those_of_each_steps_generator);
}

/// Trains a layer while `meddle` does things to it between steps. Gives all that was seen on the way.
fn train(device: Device, replay: bool, meddle: Meddler) -> Result<Vec<Vec<u64>>> {
    let model = Linear::new(5, 3, &mut Rng::new(0))?;
    model.to_device(device)?;
    let mut adam = Adam::new(model.parameters(), AdamConfig::default())?;
    let mut captured = CapturedStep::new();
    let mut seen = Vec::new();
    for step in 0..9 {
        let batch = [Tensor::randn(&[if step == 5 { 2 } else { 4 }, 5], device, &mut Rng::new(step))?];
        adam.set_learning_rate(0.1 / (step + 1) as f64)?;
        let mut work = |inputs: &[Tensor], _| {
            // Held through the update, which therefore cannot be in place.
            let old_weight = model.weight.tensor().detach();
            let loss = model.forward(&inputs[0])?.lsgan_loss(1.0)?;
            adam.step(&loss.backward()?)?;
            Ok(vec![loss, old_weight])
        };
        seen.extend(if replay {
            captured.run(&batch, Rng::new(0), work)
        } else {
            work(&batch, Rng::new(0))
        }?);
        seen.extend(meddle(step, &model)?);
    }
    Ok(seen.iter().chain(model.weights().tensors.values()).map(bits).collect())
}

#[test]
fn replays_follow_what_happens_between_them() {
    on_gpu(|device| {
        let meddlers: [Meddler; 5] = [
            |_, _| Ok(None),
            |step, model| Ok((step % 3 == 0).then(|| model.bias.as_ref().unwrap().tensor())),
            |_, model| model.weight.set(&model.weight.tensor().mul(0.5)?).map(|()| None),
            |step, model| model.load(&Linear::new(5, 3, &mut Rng::new(step))?.weights()).map(|()| None),
            |step, model| {
                model.weight.set_requires_grad(!(3..6).contains(&step));
                Ok(None)
            },
        ];
        for (number, meddle) in meddlers.into_iter().enumerate() {
            assert!(train(device, true, meddle)? == train(device, false, meddle)?, "with meddler {number}");
        }
        Ok(())
    });
}

#[test]
fn what_a_replay_cannot_repeat_is_refused_and_changes_nothing() {
    on_gpu(|device| {
        let count = Param::buffer(Tensor::zeros(&[], device)?);
        let on_cpu = Param::buffer(Tensor::zeros(&[], DType::F32)?);
        let mut kept = Vec::new();
        let mut previous = None;
        let weight = Param::new(Tensor::zeros(&[], device)?)?;
        let mut own_rng = Rng::new(1);
        let faults: [(&str, Fault); 11] = [
            ("reading a tensor", &mut |x, _| x.item().map(drop)),
            ("copying a tensor", &mut |_, _| Tensor::zeros(&[1], DType::F32)?.to_device(device).map(drop)),
            ("generator", &mut |x, rng| x.dropout(0.5, &mut rng.fork(1)).map(drop)),
            ("on the host", &mut |x, mut rng| x.mul(rng.uniform(0.0, 1.0)).map(drop)),
            ("on the host", &mut |x, rng| x.mul(f64::from(rng.fork(1).chance(0.5))).map(drop)),
            ("on the host", &mut |x, _| x.mul(own_rng.normal(0.0, 1.0)).map(drop)),
            ("on the host", &mut |x, mut rng| {
                x.mul(Tensor::rand(&[], DType::F32, &mut rng)?.item()?).map(drop)
            }),
            ("keeps a tensor", &mut |x, _| x.exp().map(|y| kept.push(y))),
            ("keeps a tensor", &mut |x, _| x.flip(&[0]).map(|view| previous = Some(view))),
            ("frozen or thawed", &mut |_, _| {
                weight.set_requires_grad(!weight.tensor().requires_grad());
                Ok(())
            }),
            ("must stay on", &mut |_, _| on_cpu.set(&on_cpu.tensor().add(1.0)?)),
        ];
        for (eager_runs, (words, fault)) in (1..).zip(faults) {
            let mut captured = CapturedStep::new();
            let input = [Tensor::ones(&[1], device)?];
            let mut step = |inputs: &[Tensor], rng| {
                let held = count.tensor();
                count.set(&held.add(1.0)?)?;
                fault(&inputs[0], rng).map(|()| Vec::new())
            };
            captured.run(&input, Rng::new(0), &mut step)?;
            assert_refused(captured.run(&input, Rng::new(0), &mut step), &["capture", words]);
            assert_eq!(values(&count.tensor()), [f64::from(eager_runs)]);
        }
        Ok(())
    });
}

#[test]
fn parameters_that_take_each_others_memory_keep_their_own_values() {
    on_gpu(|device| {
        let [first, second] = [Tensor::zeros(&[1], device)?, Tensor::ones(&[1], device)?].map(Param::buffer);
        let mut captured = CapturedStep::new();
        let input = [Tensor::ones(&[1], device)?];
        for step in 0..5 {
            captured.run(&input, Rng::new(0), |_, _| {
                let old = [first.tensor(), second.tensor()];
                first.set(&old[1])?;
                second.set(&old[0]).map(|()| Vec::new())
            })?;
            let expected = if step % 2 == 0 { [1.0, 0.0] } else { [0.0, 1.0] };
            assert_eq!([first.tensor().item()?, second.tensor().item()?], expected);
        }
        Ok(())
    });
}

#[test]
fn constants_are_made_on_the_device() {
    on_gpu(|device| {
        let constants = |_: &[Tensor], _| {
            let dtypes = [DType::I64, DType::F32, DType::BF16, DType::U8];
            let end = |dtype| if dtype == DType::U8 { 256 } else { 300 };
            let ranges = dtypes.map(|dtype| Tensor::arange(end(dtype), (dtype, device)));
            ranges.into_iter().chain([Tensor::arange(0, device), Tensor::full(&[2], 1.5, device)]).collect()
        };
        let mut captured = CapturedStep::new();
        for _ in 0..3 {
            let made = captured.run(&[Tensor::ones(&[], device)?], Rng::new(0), constants)?;
            for range in &made[..5] {
                assert_eq!(values(range), values(&Tensor::arange(range.numel(), range.dtype())?));
            }
            assert_eq!(values(&made[5]), [1.5; 2]);
        }
        Ok(())
    });
}

type IndexedOp = fn(&Tensor, &Tensor) -> Result<Tensor>;

/// Runs `op` on the integers 0 to 4 and on places of 0, 1 and `last`.
fn run_indexed(captured: &mut CapturedStep, op: IndexedOp, last: i64, device: Device) -> Result<Tensor> {
    let places = Tensor::from_slice(&[0, 1, last], &[3])?.to_device(device)?;
    let step = |inputs: &[Tensor], _| Ok(vec![op(&Tensor::arange(5, (DType::I64, device))?, &inputs[0])?]);
    Ok(captured.run(&[places], Rng::new(0), step)?.remove(0))
}

pub fn a_stray_index_fails_the_next_wait(device: Device) -> Result<()> {
    let ops: [(&str, IndexedOp); 4] = [
        ("gather", |x, places| x.gather(0, places)),
        ("index_select", |x, places| x.index_select(0, places)),
        ("scatter_add", |x, places| x.scatter_add(0, places, places)),
        // The first op to fail is named.
        ("gather", |x, places| {
            x.index_select(0, x)?.gather(0, places)?.index_select(0, &places.sub(places)?)
        }),
    ];
    for (name, op) in ops {
        let captured = &mut CapturedStep::new();
        let eager = run_indexed(captured, op, 4, device)?.to_vec::<i64>()?;
        for stray in [5, -1, 1 << 40] {
            run_indexed(captured, op, stray, device)?;
            // A good step in between does not hide it.
            let later = run_indexed(captured, op, 4, device)?;
            assert_refused(later.to_vec::<i64>(), &[name, &format!("index {stray} is out of range"), "[5]"]);
            assert_eq!(run_indexed(captured, op, 4, device)?.to_vec::<i64>()?, eager);
        }
        run_indexed(captured, op, 7, device)?;
        assert_refused(device.synchronize(), &[name, "index 7"]);
    }
    Ok(())
}

#[test]
fn a_stray_index_in_a_replay_is_an_error_for_integers_too() {
    on_gpu(a_stray_index_fails_the_next_wait);
}

#[test]
fn a_stray_index_that_another_thread_finds_fails_the_next_replay_and_not_that_thread() {
    on_gpu(|device| {
        let captured = &mut CapturedStep::new();
        let op: IndexedOp = |x, places| x.gather(0, places);
        [4, 9].into_iter().try_for_each(|last| run_indexed(captured, op, last, device).map(drop))?;
        std::thread::spawn(move || Tensor::ones(&[], device)?.item()).join().unwrap()?;
        assert_refused(run_indexed(captured, op, 4, device), &["gather", "index 9"]);
        Ok(())
    });
}
