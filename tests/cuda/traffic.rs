//! What predicts the speed of the products: how their main loops use memory.

use std::collections::BTreeSet;

use oculograd::{ConvOptions, Precision, Result, Tensor};
use oculograd_simulator::profile;

use crate::driver::in_own_simulator;
use crate::shipped;

#[test]
fn main_loops_are_coalesced_and_free_of_bank_conflicts() {
    in_own_simulator(&[], |device| {
        let variable = |shape: &[usize]| Tensor::ones(shape, device)?.with_grad();
        let conv = |x: [usize; 4], outputs: usize| {
            let weight = variable(&[outputs, x[1], 3, 3])?;
            variable(&x)?.conv2d(&weight, None, ConvOptions::default().padding(1))?.sum()?.backward()
        };
        let all_tiles = || -> Result<_> {
            conv([1, 64, 8, 8], 64)?;
            conv([2, 32, 8, 8], 32)?;
            variable(&[132, 80, 80])?.matmul(&variable(&[132, 80, 80])?)?.sum()?.backward()
        };
        let mut profiled = BTreeSet::new();
        for precision in [Precision::F32, Precision::Tf32, Precision::Bf16] {
            let (outcome, activity) = profile(|| precision.scope(all_tiles));
            outcome?;
            for access in
                activity.accesses.iter().filter(|access| access.in_loop && is_product(&access.kernel))
            {
                let traffic = access.traffic;
                assert!(
                    traffic.sectors == traffic.ideal_sectors && traffic.bank_conflicts == 0,
                    "{access:?}"
                );
                let wide = traffic.global_requests == 0
                    || access.opcode.starts_with("cp.async")
                    || access.opcode.contains(".v4.");
                assert!(wide, "{access:?} moves less than 16 bytes");
                profiled.insert(access.kernel.clone());
            }
        }
        assert_eq!(profiled, shipped::kernels().into_iter().filter(|kernel| is_product(kernel)).collect());
        Ok(())
    });
}

fn is_product(kernel: &str) -> bool {
    ["f32_", "tf32_", "bf16_"].iter().any(|tier| kernel.starts_with(tier))
}
