use oculograd::{Interpolation, PoolOptions, Rng};

use super::pick;
use crate::suite::harness::{Row, normal, row};

fn pools(shape: [usize; 4], options: PoolOptions, size: [usize; 2]) -> [Row; 6] {
    let image = &[normal(&shape)];
    let resized = |way| row(image, move |x| x[0].interpolate([2 * size[0], size[1]], way)).with(&(size, way));
    [
        row(image, move |x| x[0].avg_pool2d(options)).with(&options),
        row(image, move |x| x[0].max_pool2d(options)).with(&options),
        row(image, move |x| x[0].adaptive_avg_pool2d(size)).with(&size),
        resized(Interpolation::Nearest),
        resized(Interpolation::Bilinear),
        resized(Interpolation::BilinearAlignCorners),
    ]
}

pub fn small() -> Vec<Row> {
    let mut rows = vec![
        pools([2, 3, 8, 7], 3.into(), [4, 4]),
        pools([1, 1, 1, 1], 1.into(), [3, 2]),
        pools([0, 3, 4, 4], 2.into(), [1, 1]),
        pools([2, 0, 4, 4], 2.into(), [2, 2]),
        pools([1, 2, 4, 4], 4.into(), [0, 2]),
        pools([1, 2, 4, 4], 4.into(), [2, 0]),
    ];
    let rng = &mut Rng::new(15);
    for _ in 0..16 {
        let [kernel, stride, size] = [4, 4, 7].map(|most| [(); 2].map(|()| rng.integer(1..=most)));
        let [height, width] = kernel.map(|len| len + rng.integer(0..=5));
        let options = PoolOptions { kernel, stride, padding: kernel.map(|len| rng.integer(0..=len / 2)) };
        rows.push(pools([rng.integer(1..=2), pick(rng, &[1, 3, 8, 17, 32]), height, width], options, size));
    }
    rows.into_iter().flatten().collect()
}

pub fn large() -> Vec<Row> {
    let overlapping = PoolOptions { kernel: [3, 4], stride: [2, 1], padding: [1, 2] };
    let with_gaps = PoolOptions { kernel: [2, 1], stride: [3, 4], padding: [0, 0] };
    let rows = [
        pools([3, 32, 41, 32], 3.into(), [4, 4]),
        pools([2, 19, 33, 35], overlapping, [40, 9]),
        pools([2, 3, 101, 99], with_gaps, [1, 1]),
        pools([9, 515, 4, 3], 2.into(), [4, 4]),
    ];
    rows.into_iter().flatten().collect()
}
