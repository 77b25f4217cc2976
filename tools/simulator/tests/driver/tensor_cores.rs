//! A GEMM of `cp.async`, `ldmatrix` and `mma`, right and with planted faults.

use cudarc::driver::LaunchConfig;
use oculograd_simulator::profile;

use crate::harness::*;

const N: usize = 256;
/// The rows of A. The last tile's other rows are filled with zeros.
const M: usize = 250;

#[derive(Clone, Copy)]
enum Planted {
    Nothing,
    MissingWait,
    MissingBarrier,
    SwappedOperands,
    NoSwizzle,
}

/// Returns whether the product is right.
fn gemm(name: &str, planted: Planted) -> Outcome<bool> {
    let stream = stream();
    let [a, mut b, mut expected] = matrices(N);
    expected[M * N..].fill(0.0);
    if name == "gemm_tf32" {
        b = (0..N * N).map(|at| b[at % N * N + at / N]).collect();
    }
    let encode = |value: &f32| match (name, value.to_bits()) {
        // TF32 must ignore these low bits.
        ("gemm_tf32", bits) => (bits | 0x1fff).to_le_bytes().to_vec(),
        ("gemm_bf16", bits) | (_, bits @ 0) => bits.to_le_bytes()[2..].to_vec(),
        (_, bits) => {
            ((bits >> 16 & 0x8000 | ((bits << 1 >> 14) - (112 << 10))) as u16).to_le_bytes().to_vec()
        }
    };
    let upload = |values: &[f32]| stream.clone_htod(&values.iter().flat_map(encode).collect::<Vec<u8>>());
    let (a, b, c) = (upload(&a[..M * N])?, upload(&b)?, unwritten::<f32>(&stream, N * N)?);
    let shape = LaunchConfig { grid_dim: (4, 4, 1), ..shape(0, 128) };
    let kernel = kernel(&stream, TENSOR_CORES, name)?;
    let seconds = processor_seconds(|| {
        launch!(stream, kernel, shape, &a, &b, &c, &(M as i32), &(N as i32), &(planted as i32))
    })?;
    println!("{name}: {:.2} GFLOP/s", 2e-9 * N.pow(3) as f64 / seconds);
    Ok(stream.clone_dtoh(&c)? == expected)
}

#[test]
fn each_format_gives_the_product() {
    for name in ["gemm_tf32", "gemm_bf16", "gemm_f16"] {
        assert!(gemm(name, Planted::Nothing).unwrap(), "{name}");
    }
}

#[test]
fn swapped_operands_give_a_wrong_product() {
    assert!(!gemm("gemm_bf16", Planted::SwappedOperands).unwrap());
}

#[test]
fn a_copy_needs_its_wait_and_then_a_barrier() {
    assert_fault(gemm("gemm_bf16", Planted::MissingWait), "has not been waited for");
    assert_fault(gemm("gemm_bf16", Planted::MissingBarrier), "race with a write by thread");
}

#[test]
fn only_the_swizzled_main_loop_is_free_of_conflicts() {
    let accesses = |planted| profile(|| assert!(gemm("gemm_bf16", planted).unwrap())).1.accesses;
    let swizzled = accesses(Planted::Nothing);
    assert!(swizzled.iter().all(|access| access.traffic.is_ideal()), "{swizzled:#?}");
    assert!(swizzled.iter().any(|access| access.in_loop && access.opcode.starts_with("cp.async")));
    assert!(swizzled.iter().any(|access| !access.in_loop && access.opcode.starts_with("st.global")));

    let plain = accesses(Planted::NoSwizzle);
    let load = plain.iter().find(|access| access.opcode.contains("x4")).unwrap();
    assert_eq!(load.traffic.bank_conflicts, load.traffic.executions() * 4 * 7);
}

#[test]
fn conversions_round_as_they_say() -> Outcome {
    let ulp = |exponent| 2f32.powi(exponent);
    // A value, then the bits of its TF32, bf16 and f16, and the value of that f16.
    let cases = [
        (1.0 + ulp(-11), 0x3f80_2000, 0x3f80, 0x3c00, 1.0),
        (1.0 + 3.0 * ulp(-8), 0x3f81_8000, 0x3f82, 0x3c0c, 1.0 + 3.0 * ulp(-8)),
        (-65_520.0, 0xc780_0000, 0xc780, 0xfc00, f32::NEG_INFINITY),
        (3.0 * ulp(-25), 0x33c0_0000, 0x33c0, 0x0002, ulp(-23)),
        (-0.0, 0x8000_0000, 0x8000, 0x8000, -0.0),
    ];
    let stream = stream();
    let (input, output) = (stream.clone_htod(&cases.map(|case| case.0))?, unwritten::<u32>(&stream, 20)?);
    let kernel = kernel(&stream, TENSOR_CORES, "narrow")?;
    launch!(stream, kernel, shape(1, 5), &input, &output)?;
    let expected = cases.map(|(_, tf32, bf16, f16, back)| [tf32, 0x3f80_0000 | bf16, f16, back.to_bits()]);
    assert_eq!(stream.clone_dtoh(&output)?, expected.as_flattened());
    Ok(())
}
