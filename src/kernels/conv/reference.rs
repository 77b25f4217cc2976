//! The definition: for each image and pair of channels, one multiply-add for each connection.

use super::{Geometry, Operand};
use crate::device::Array;
use crate::error::Result;
use crate::kernels::ndarray::{NdArray, indices};

pub(super) fn convolve(
    geometry: &Geometry,
    wanted: Operand,
    given: [&Array; 2],
    bias: Option<&Array>,
) -> Result<Array> {
    let first = NdArray::<4>::read(given[0])?;
    let second = NdArray::<4>::read(given[1])?;
    let bias = bias.map(NdArray::read).transpose()?;
    let start = |[_, channel, _, _]: [usize; 4]| bias.as_ref().map_or(0.0, |bias| bias[[channel]]);
    let mut result = NdArray::from_fn(geometry.shape(wanted), start)?;
    if given.iter().any(|x| x.numel() == 0) {
        return result.to_array();
    }

    let [vertical, horizontal] = geometry.axes;
    let [ins, outs] = geometry.channels_per_group();
    let [to, from_first, from_second] = [wanted, wanted.others()[0], wanted.others()[1]].map(|x| x as usize);
    for [n, group, o, i] in indices([geometry.batch, geometry.groups, outs, ins]) {
        // The first two indices into the input, the weight and the output.
        let planes = [[n, group * ins + i], [group * outs + o, i], [n, group * outs + o]];
        for y in vertical.connections() {
            let line = |operand: usize| [planes[operand][0], planes[operand][1], y[operand]];
            let first = first.line(&line(from_first));
            let second = second.line(&line(from_second));
            let result = result.line_mut(&line(to));
            horizontal
                .connections()
                .for_each(|x| result[x[to]] += first[x[from_first]] * second[x[from_second]]);
        }
    }
    result.to_array()
}
