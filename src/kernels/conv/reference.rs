use super::{Geometry, Operand};
use crate::device::Array;
use crate::error::Result;
use crate::kernels::grid::{Grid, indices};

pub(super) fn convolve(
    geometry: &Geometry,
    wanted: Operand,
    given: [&Array; 2],
    bias: Option<&Array>,
) -> Result<Array> {
    let (first, second) = (Grid::<4>::read(given[0])?, Grid::<4>::read(given[1])?);
    let bias = bias.map(Grid::read).transpose()?;
    let start = |[_, channel, _, _]: [usize; 4]| bias.as_ref().map_or(0.0, |bias| bias[[channel]]);
    let mut result = Grid::from_fn(geometry.shape(wanted), start)?;
    if given.iter().any(|x| x.numel() == 0) {
        return result.finish();
    }

    let [down, across] = geometry.axes.map(|axis| axis.links().collect::<Vec<_>>());
    let (ins, outs) = (geometry.in_channels / geometry.groups, geometry.out_channels / geometry.groups);
    let [to, from_first, from_second] = [wanted, wanted.others()[0], wanted.others()[1]].map(|x| x as usize);
    for [n, group, o, i] in indices([geometry.batch, geometry.groups, outs, ins]) {
        let planes = [[n, group * ins + i], [group * outs + o, i], [n, group * outs + o]];
        for y in &down {
            let line = |operand: usize| [planes[operand][0], planes[operand][1], y[operand]];
            let (first, second) = (first.line(&line(from_first)), second.line(&line(from_second)));
            let result = result.line_mut(&line(to));
            across.iter().for_each(|x| result[x[to]] += first[x[from_first]] * second[x[from_second]]);
        }
    }
    result.finish()
}
