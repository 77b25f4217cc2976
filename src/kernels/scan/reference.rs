//! Indices: `n` is the sequence, `t` the time step, `k` the channel and `s` the state.

use super::Operands;
use crate::device::Array;
use crate::error::Result;
use crate::kernels::ndarray::{NdArray, indices};

struct Scan {
    u: NdArray<3>,
    delta: NdArray<3>,
    a: NdArray<2>,
    b: NdArray<3>,
    c: NdArray<3>,
    d: NdArray<1>,
    initial: NdArray<3>,
}

impl Scan {
    fn read([u, delta, a, b, c, d, initial]: Operands) -> Result<Self> {
        let u = NdArray::read(u)?;
        let delta = NdArray::read(delta)?;
        let a = NdArray::read(a)?;
        let b = NdArray::read(b)?;
        Ok(Self {
            u,
            delta,
            a,
            b,
            c: NdArray::read(c)?,
            d: NdArray::read(d)?,
            initial: NdArray::read(initial)?,
        })
    }

    fn decay(&self, [n, t, k, s]: [usize; 4]) -> f64 {
        (self.delta[[n, t, k]] * self.a[[k, s]]).exp()
    }

    /// One state's values: the initial one, then the one after each step.
    fn history(&self, [n, k, s]: [usize; 3]) -> Vec<f64> {
        let mut h = vec![self.initial[[n, k, s]]];
        for t in 0..self.u.shape[1] {
            let input = self.delta[[n, t, k]] * self.u[[n, t, k]] * self.b[[n, t, s]];
            h.push(self.decay([n, t, k, s]) * h[t] + input);
        }
        h
    }
}

pub(super) fn forward(operands: Operands) -> Result<[Array; 2]> {
    let scan = Scan::read(operands)?;
    let mut y = NdArray::from_fn(scan.u.shape, |[n, t, k]| scan.d[[k]] * scan.u[[n, t, k]])?;
    let time = y.shape[1];
    let last = NdArray::from_fn(scan.initial.shape, |[n, k, s]| {
        let h = scan.history([n, k, s]);
        (0..time).for_each(|t| y[[n, t, k]] += h[t + 1] * scan.c[[n, t, s]]);
        h[time]
    })?;
    Ok([y.to_array()?, last.to_array()?])
}

pub(super) fn backward(operands: Operands, [dy, d_last]: [&Array; 2]) -> Result<[Array; 7]> {
    let scan = Scan::read(operands)?;
    let dy = NdArray::<3>::read(dy)?;
    let mut dh = NdArray::read(d_last)?;
    let Scan { u, delta, a, b, c, d, .. } = &scan;
    let [batch, time, _] = dy.shape;
    let mut du = NdArray::from_fn(u.shape, |[n, t, k]| dy[[n, t, k]] * d[[k]])?;
    let dd = NdArray::from_fn(d.shape, |[k]| {
        indices([batch, time]).map(|[n, t]| dy[[n, t, k]] * u[[n, t, k]]).sum()
    })?;
    let mut d_delta = NdArray::zeros(u.shape)?;
    let mut da = NdArray::zeros(a.shape)?;
    let mut db = NdArray::zeros(b.shape)?;
    let mut dc = NdArray::zeros(c.shape)?;
    for state @ [n, k, s] in indices(dh.shape) {
        let h = scan.history(state);
        for t in (0..time).rev() {
            let channel = [n, t, k];
            let shared = [n, t, s];
            let d_after = dh[state] + dy[channel] * c[shared];
            dh[state] = d_after * scan.decay([n, t, k, s]);
            dc[shared] += dy[channel] * h[t + 1];
            db[shared] += d_after * delta[channel] * u[channel];
            du[channel] += d_after * delta[channel] * b[shared];
            d_delta[channel] += d_after * u[channel] * b[shared] + dh[state] * h[t] * a[[k, s]];
            da[[k, s]] += dh[state] * h[t] * delta[channel];
        }
    }
    Ok([
        du.to_array()?,
        d_delta.to_array()?,
        da.to_array()?,
        db.to_array()?,
        dc.to_array()?,
        dd.to_array()?,
        dh.to_array()?,
    ])
}
