use bytemuck::Pod;

use crate::device::threads::{self, DisjointSlice};
use crate::device::{Array, DType, Layout, Number, Order, StridedIter, with_number_type};
use crate::kernels::TASK_ELEMENTS;

pub(super) fn fill(out: &mut Array, value: f64) {
    let value = if out.dtype() == DType::Bool { f64::from(value != 0.0) } else { value };
    with_number_type!(out.dtype(), T => {
        threads::for_each_chunk(out.host_mut(), TASK_ELEMENTS, |_, chunk| chunk.fill(T::from_f64(value)));
    });
}

/// Both arrays are dense in the same order.
pub(super) fn convert(out: &mut Array, x: &Array) {
    fn map<From: Number, To: Number>(out: &mut [To], x: &[From], convert: impl Fn(From) -> To + Sync) {
        threads::for_each_chunk(out, TASK_ELEMENTS, |start, chunk| {
            chunk.iter_mut().zip(&x[start..]).for_each(|(slot, &value)| *slot = convert(value));
        });
    }
    with_number_type!(x.dtype(), From => match out.dtype() {
        DType::Bool => map(out.host_mut(), x.host(), |value: From| u8::from(Number::to_f64(value) != 0.0)),
        dtype => with_number_type!(dtype, To => map(out.host_mut(), x.host(), From::cast::<To>)),
    });
}

pub(super) fn copy_into(out: &mut Array, destination: &Layout, x: &Array, order: Order) {
    let iter = StridedIter::new([destination, x.layout()], order);
    match x.dtype().size() {
        1 => write_runs::<u8>(out.host_mut(), x.host_buffer(), &iter, x.numel()),
        2 => write_runs::<u16>(out.host_mut(), x.host_buffer(), &iter, x.numel()),
        4 => write_runs::<u32>(out.host_mut(), x.host_buffer(), &iter, x.numel()),
        _ => write_runs::<u64>(out.host_mut(), x.host_buffer(), &iter, x.numel()),
    }
}

/// Copies run by run, where a run is a stretch of the innermost axis.
fn write_runs<T: Pod + Send + Sync>(out: &mut [T], source: &[T], iter: &StridedIter<2>, count: usize) {
    let out = DisjointSlice::new(out);
    let [out_step, step] = iter.inner_strides();
    threads::for_each((0..count).step_by(TASK_ELEMENTS), |first| {
        iter.for_each_run(first..count.min(first + TASK_ELEMENTS), |[to, from], len| {
            // SAFETY: the destination is a slice of a dense array, traversed in that array's order. So the
            // runs follow one another in memory and never overlap, even counting the gaps between a run's
            // elements.
            let run = unsafe { out.part(to, (len - 1) * out_step as usize + 1) };
            if out_step == 1 {
                read_run(run, source, from, step);
            } else {
                for (index, slot) in run.iter_mut().step_by(out_step as usize).enumerate() {
                    *slot = source[from.wrapping_add_signed(index as isize * step)];
                }
            }
        });
    });
}

/// Fills `out` with the elements that `iter` visits in `source`, starting at its element `first`.
pub(in crate::kernels) fn gather(out: &mut [f32], source: &[f32], iter: &StridedIter<1>, first: usize) {
    let [step] = iter.inner_strides();
    let mut filled = 0;
    iter.for_each_run(first..first + out.len(), |[from], len| {
        read_run(&mut out[filled..][..len], source, from, step);
        filled += len;
    });
}

#[inline(always)]
fn read_run<T: Copy>(out: &mut [T], source: &[T], from: usize, step: isize) {
    match step {
        0 => out.fill(source[from]),
        1 => out.copy_from_slice(&source[from..][..out.len()]),
        _ => {
            for (index, slot) in out.iter_mut().enumerate() {
                *slot = source[from.wrapping_add_signed(index as isize * step)];
            }
        }
    }
}
