//! Ordinary kernels give what the host computes.

use std::f64::consts::PI;

use cudarc::driver::{DeviceRepr, LaunchConfig};

use crate::harness::*;

/// Runs a kernel that makes `N` results from each input. The last warp is not full.
fn apply<A: DeviceRepr, B: DeviceRepr + Copy, const N: usize>(name: &str, input: &[A]) -> Vec<[B; N]> {
    let stream = stream();
    let (kernel, length) = (kernel(&stream, PLAIN, name).unwrap(), input.len());
    let (input, output) = (stream.clone_htod(input).unwrap(), unwritten::<B>(&stream, length * N).unwrap());
    launch!(stream, kernel, shape(length as u32 / 100, 100), &input, &output).unwrap();
    stream.clone_dtoh(&output).unwrap().as_chunks().0.to_vec()
}

fn reals() -> Vec<f32> {
    scrambled(400).map(|bits| (bits >> 40) as f32 / (1 << 20) as f32 - 8.0).collect()
}

#[track_caller]
fn assert_close(x: f64, actual: &[f64], expected: &[f64], tolerance: f64) {
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        let close = (actual - expected).abs() <= tolerance * expected.abs();
        assert!(close, "result {index} of {x} is {actual}, not {expected}");
    }
}

#[test]
fn float_functions() {
    for (x, actual) in reals().into_iter().zip(apply::<_, f32, 24>("float_math", &reals())) {
        let (x, y) = (f64::from(x), f64::from(x.abs()));
        #[rustfmt::skip]
        let expected = [
            x.exp(), y.ln(), y.ln_1p(), x.tanh(), y.powf(x), (PI * x).sin(), (PI * x).cos(),
            (x * 65536.0).sin(), x.exp_m1(), y.sqrt().recip(), y.sqrt(), x.recip(), x.round(), x.floor(),
            x % 0.75, 2f64.copysign(x), x.atan(), x.exp(), y.ln(), x.sin(), x.clamp(0.0, 1.0), x.max(1.0),
            x.trunc(), x.trunc().max(0.0),
        ];
        assert_close(x, &actual.map(f64::from), &expected, 6e-7);
    }
}

#[test]
fn double_functions() {
    for (x, actual) in reals().into_iter().zip(apply::<_, f64, 9>("double_math", &reals())) {
        let (x, y) = (f64::from(x), f64::from(x.abs()));
        let root = y.sqrt();
        let expected =
            [y.powf(x), x.exp(), y.ln(), root, root.recip(), x.recip(), (x * 1e9).sin(), x.round(), x.tanh()];
        assert_close(x, &actual, &expected, 1e-15);
    }
}

#[test]
fn directed_rounding() {
    for (x, actual) in reals().into_iter().zip(apply::<_, f32, 5>("directed_rounding", &reals())) {
        let toward_zero = if x < 0.0 { x.next_up() } else { x };
        assert_eq!(actual, [x, x.next_up(), toward_zero, x.next_down(), x.next_up()]);
    }
}

#[test]
fn integer_functions() {
    let input: Vec<i64> = scrambled(400).map(|bits| bits as i64).collect();
    for (index, actual) in apply::<_, i64, 25>("integer_math", &input).into_iter().enumerate() {
        let (a, b) = (input[index], input[index ^ 1]);
        let (x, y, u, v) = (a as i32, b as i32, a as u32, b as u32);
        let (both, wide) = (u64::from(v) << 32 | u64::from(u), i64::from(x) * i64::from(y));
        let permuted = u32::from_le_bytes([2, 4, 1, 6].map(|byte| both.to_le_bytes()[byte]));
        #[rustfmt::skip]
        let expected: [i64; 25] = [
            a / (b >> 40), a % (b >> 20), ((i128::from(a) * i128::from(b)) >> 64) as i64,
            ((u128::from(a as u64) * u128::from(b as u64)) >> 64) as i64, a >> (v % 64),
            (x / (y >> 12)).into(), (u % (v >> 12)).into(), wide >> 32, wide, x.min(y).into(),
            u.max(v).into(), x.abs().into(), (u >> (v % 32)).leading_zeros().into(), a.count_ones().into(),
            u.reverse_bits().into(), (x.trailing_zeros() + 4).into(), permuted.into(),
            (both << (v % 32) >> 32) as i64, ((both >> (v % 32)) as u32).into(), (u >> 5 & 0x7ff).into(),
            (x << 7 >> 20).into(), (x as i8).into(), (wide as i16).into(), a as f32 as i64,
            ((x < y) != (u < v)).into(),
        ];
        assert_eq!(actual, expected);
    }
}

#[repr(C)]
struct Table {
    length: i32,
    values: [i16; 1000],
}

// SAFETY: the struct is plain data, laid out as the kernel's.
unsafe impl DeviceRepr for Table {}

#[test]
fn lanes_diverge_and_meet_again() -> Outcome {
    let stream = stream();
    let (kernel, output) = (kernel(&stream, PLAIN, "control_flow")?, unwritten::<i32>(&stream, 64 * 11)?);
    let table = Table { length: 1000, values: std::array::from_fn(|index| 500 - index as i16) };
    launch!(stream, kernel, shape(1, 64), &table, &output)?;

    let next = |&n: &i32| (n != 1).then_some(if n % 2 == 1 { 3 * n + 1 } else { n / 2 });
    let orbit = |thread: i32| std::iter::successors(Some(thread + 1), next).skip(1);
    let steps: Vec<i32> = (0..64).map(|thread| orbit(thread).count() as i32).collect();
    for (t, actual) in (0..).zip(stream.clone_dtoh(&output)?.chunks(11)) {
        let (own, warp) = (steps[t as usize], &steps[t as usize / 32 * 32..][..32]);
        let expected = [
            own,
            orbit(t).max().unwrap_or(0),
            -1,
            warp.iter().sum(),
            steps.iter().filter(|&&steps| steps > 20).count() as i32,
            steps.iter().sum(),
            warp.iter().rev().fold(0, |ballot, steps| ballot << 1 | steps & 1),
            if t % 8 >= 3 { t - 3 } else { t },
            if t % 8 < 5 { t + 3 } else { t },
            t / 16 * 16 + 5,
            (500 - own * 7 % 1000) * [2, 3, 5, 7, 11, 13, 17, -19][t as usize % 8],
        ];
        assert_eq!(actual, expected, "thread {t}");
    }
    Ok(())
}

/// Instructions that NVRTC does not choose for the kernels above.
#[test]
fn hand_written_ptx() -> Outcome {
    let ptx = ".version 8.0\n.target sm_80\n.entry rare(.param .u64 out) {
        .reg .b32 %r<9>; .reg .b64 at; .reg .pred p, q;
        ld.param.u64 at, [out]; mov.u32 %r0, %tid.x; mad.wide.u32 at, %r0, 32, at;
        cases: .branchtargets first, second;
        brx.idx %r0, cases;
        first: mov.u32 %r1, 10; bra done; /* not second */
        second: mov.u32 %r1, 20;
        done: lop3.b32 %r2, 0xf0, 0xcc, 0xaa, 0x1e;
        bfi.b32 %r3, 0xab, 0x1111, 4, 8;
        add.cc.u32 %r4, -1, %r0; addc.u32 %r4, 7, 0;
        testp.notanumber.f32 p, 0f7fc00000; setp.eq.and.u32 p|q, %r0, 0, p; selp.u32 %r5, 1, 2, !q;
        max.NaN.f32 %r6, 1.0, 0f7fc00000; set.nan.u32.f32 %r6, %r6, %r6;
        fma.rn.bf16x2 %r7, 0x40003f80, 0x40404040, 0x3f803f80;
        redux.sync.add.u32 %r8, %r1, 3;
        st.v4.u32 [at], {%r1, %r2, %r3, %r4}; st.v4.u32 [at+16], {%r5, %r6, %r7, %r8};
    }";
    let stream = stream();
    let (kernel, output) = (kernel(&stream, ptx, "rare")?, unwritten::<u32>(&stream, 16)?);
    launch!(stream, kernel, shape(1, 2), &output)?;
    let expected =
        [[10, 0x1e, 0x1ab1, 7, 1, !0, 0x40e0_4080, 30], [20, 0x1e, 0x1ab1, 8, 2, !0, 0x40e0_4080, 30]];
    assert_eq!(stream.clone_dtoh(&output)?, expected.as_flattened());
    Ok(())
}

#[test]
fn register_tiled_gemm() -> Outcome {
    let (stream, n) = (stream(), 384);
    let [a, b, expected] = matrices(n);
    let (a, b, c) = (stream.clone_htod(&a)?, stream.clone_htod(&b)?, unwritten::<f32>(&stream, n * n)?);
    let kernel = kernel(&stream, PLAIN, "gemm")?;
    let seconds = processor_seconds(|| {
        launch!(
            stream,
            kernel,
            LaunchConfig { grid_dim: (3, 3, 1), ..shape(0, 256) },
            &a,
            &b,
            &c,
            &(n as i32)
        )
    })?;
    println!("plain GEMM: {:.2} GFLOP/s", 2e-9 * n.pow(3) as f64 / seconds);
    assert!(stream.clone_dtoh(&c)? == expected);
    Ok(())
}

#[test]
fn many_small_launches() -> Outcome {
    let stream = stream();
    let kernel = kernel(&stream, PLAIN, "add")?;
    let round = |amount: f32| {
        let values = stream.alloc_zeros::<f32>(64)?;
        launch!(stream, kernel, shape(1, 64), &values, &amount)?;
        assert_eq!(stream.clone_dtoh(&values)?, [amount; 64]);
        Ok(())
    };
    let seconds = processor_seconds(|| (0..10_000).try_for_each(|index| round(index as f32)))?;
    println!("allocate, fill, launch, download and free: {:.1} µs", seconds * 100.0);
    Ok(())
}
