//! Moving tensors between devices.

use oculograd::{DType, Tensor};

use crate::driver::on_gpu;
use crate::suite::harness::assert_refused;

#[test]
fn uploads_of_many_pieces_arrive_whole() {
    on_gpu(|device| {
        let numbers = Tensor::arange(1_200_001, DType::I64)?;
        let copies = [numbers.to_device(device)?, numbers.flip(&[0])?.to_device(device)?.flip(&[0])?];
        for copy in copies {
            assert!(copy.to_vec::<i64>()? == numbers.to_vec::<i64>()?);
        }
        Ok(())
    });
}

#[test]
fn devices_do_not_mix_and_f64_stays_on_the_cpu() {
    on_gpu(|device| {
        let here = Tensor::ones(&[2], DType::F32)?;
        let there = Tensor::ones(&[2], device)?;
        assert_refused(here.add(&there), &["add", "cpu", "cuda:0"]);
        assert_refused(there.to_dtype(DType::F64), &["cuda:0", "f64"]);
        Ok(())
    });
}
