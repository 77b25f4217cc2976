//! Machines on which CUDA does not work, or works only in part.

use oculograd::nn::CapturedStep;
use oculograd::{DType, Device, Precision, Rng, Tensor};
use oculograd_simulator::{dry_run, observe};

use crate::driver::{in_own_process, in_own_simulator};
use crate::suite::harness::{assert_refused, values};

#[test]
fn without_a_driver_the_cpu_is_chosen_and_the_reason_is_given() {
    in_own_process(&[("CUDA_VISIBLE_DEVICES", "")], &|| {
        // Where there is a driver, the variable hides its GPUs.
        assert_refused(Device::cuda(0), &["CUDA", "NVIDIA driver"]);
        assert_refused(Tensor::zeros(&[1], Device::Cuda(0)), &["CUDA", "NVIDIA driver"]);
        assert_eq!("auto".parse::<Device>()?, Device::Cpu);
        Ok(())
    });
}

#[test]
fn an_old_driver_is_named() {
    in_own_simulator(&[("OCULOGRAD_SIMULATOR_DRIVER_VERSION", "11040")], |_| {
        assert_refused(Device::cuda(0), &["11.4", "update", "12.0"]);
        assert_eq!(Device::best(), Device::Cpu);
        assert!(Device::why_no_gpu().is_some_and(|reason| reason.to_string().contains("11.4")));
        Ok(())
    });
}

#[test]
fn an_old_card_is_named() {
    in_own_simulator(&[("OCULOGRAD_SIMULATOR_CAPABILITY", "52")], |_| {
        assert_refused(Device::cuda(0), &["5.2", "6.1"]);
        Ok(())
    });
}

#[test]
fn a_wrong_device_number_is_named() {
    in_own_simulator(&[("OCULOGRAD_SIMULATOR_DEVICES", "2")], |device| {
        assert_refused("cuda:2".parse::<Device>(), &["no device 2", "cuda:1"]);
        assert_refused("cuda:x".parse::<Device>(), &["cuda:x", "cuda:N"]);
        let moved = Tensor::arange(3, device)?.to_device("CUDA:1".parse()?)?.mul(2.0)?;
        assert_eq!((moved.device(), values(&moved)), (Device::Cuda(1), vec![0.0, 2.0, 4.0]));
        Ok(())
    });
}

#[test]
fn a_card_without_tensor_cores_uses_the_plain_kernels() {
    in_own_simulator(&[("OCULOGRAD_SIMULATOR_CAPABILITY", "61")], |device| {
        assert!(!device.supports(Precision::Tf32));
        let x = Tensor::ones(&[3, 3], (DType::BF16, device))?;
        let (product, activity) = observe(|| Precision::Tf32.scope(|| x.matmul(&x)));
        assert_eq!(values(&product?), [3.0; 9]);
        assert!(activity.launches.iter().any(|launch| launch.kernel.starts_with("f32_forward")));
        Ok(())
    });
}

#[test]
fn exhausted_memory_is_an_error_and_the_pool_gives_way_first() {
    in_own_simulator(&[("OCULOGRAD_SIMULATOR_MEMORY", "1000000")], |device| {
        assert_refused(Tensor::zeros(&[300_000], device), &["out of memory", "cuda:0"]);
        // Each fits only once the one before has left the pool.
        for len in [200_000, 180_000, 220_000] {
            assert_eq!(Tensor::ones(&[len], device)?.sum()?.item()?, len as f64);
        }
        Ok(())
    });
}

#[test]
fn a_tensor_past_32_bit_indices_is_refused() {
    in_own_simulator(&[], |device| {
        let (outcomes, _) = dry_run(0, || {
            let column = Tensor::ones(&[1 << 16, 1], device)?;
            oculograd::Result::Ok([
                Tensor::zeros(&[1 << 31], (DType::U8, device)),
                column.add(column.t()?),
                column.matmul(&column.t()?),
            ])
        });
        outcomes?.into_iter().for_each(|outcome| assert_refused(outcome, &["CUDA", "limit"]));
        Ok(())
    });
}

#[test]
fn steps_whose_graphs_do_not_fit_together_run_eagerly() {
    in_own_simulator(&[("OCULOGRAD_SIMULATOR_MEMORY", "1000000")], |device| {
        let mut captured = CapturedStep::new();
        for rows in [150, 140].repeat(4) {
            let sum = captured.run(&[Tensor::ones(&[rows, 1], device)?], Rng::new(0), |x, _| {
                Ok(vec![x[0].expand(&[rows, 1000])?.contiguous()?.sum()?])
            })?;
            assert_eq!(sum[0].item()?, 1000.0 * rows as f64);
        }
        Ok(())
    });
}

#[test]
fn the_pool_gives_way_to_an_upload_and_to_a_capture() {
    in_own_simulator(&[("OCULOGRAD_SIMULATOR_MEMORY", "6000000")], |device| {
        let fill_the_pool = |bytes: usize| Tensor::zeros(&[bytes], (DType::U8, device)).map(drop);
        // An upload lands in 4 MB of its own.
        fill_the_pool(5_000_000)?;
        let input = [Tensor::ones(&[1], DType::F32)?.to_device(device)?];

        let mut captured = CapturedStep::new();
        let step = |x: &[Tensor], _| Ok(vec![x[0].expand(&[250_000])?.contiguous()?.sum()?]);
        captured.run(&input, Rng::new(0), step)?;
        device.empty_cache();
        fill_the_pool(1_500_000)?;
        let (sum, activity) = observe(|| captured.run(&input, Rng::new(0), step));
        assert_eq!((sum?[0].item()?, activity.graph_launches), (250_000.0, 1));
        Ok(())
    });
}
