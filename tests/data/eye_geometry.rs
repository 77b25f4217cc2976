//! Measurements and pictures of masks.

use std::ops::Range;

use approx::abs_diff_eq;
use oculograd::Rng;
use oculograd::data::eyes::{EyeMasks, Mask, Plane, overlay};

use crate::support::{assert_refused, size};

fn rectangle(columns: Range<usize>, rows: Range<usize>) -> Mask {
    Mask::from_fn(size(12, 10), |x, y| columns.contains(&x) && rows.contains(&y))
}

#[test]
fn rectangles_have_their_known_measures() {
    let mask = rectangle(2..6, 1..4);
    assert_eq!((mask.area(), mask.centroid(), mask.vertical_extent()), (12, Some([3.5, 2.0]), 3));
    assert_eq!(mask.jaccard(&rectangle(4..8, 1..4)).unwrap(), 6.0 / 18.0);
    assert_refused(mask.jaccard(&Mask::from_fn(size(10, 12), |_, _| true)), &["12x10", "10x12"]);
}

#[test]
fn an_empty_mask_has_no_position() {
    let empty = rectangle(0..0, 0..0);
    assert_eq!((empty.centroid(), empty.ellipse(), empty.vertical_extent()), (None, None, 0));
    assert_eq!(empty.jaccard(&empty).unwrap(), 1.0);
    assert_eq!(empty.jaccard(&rectangle(0..1, 0..1)).unwrap(), 0.0);
}

#[test]
fn the_opening_of_a_slanted_slit_is_that_of_one_column() {
    assert_eq!(Mask::from_fn(size(12, 10), |x, y| (x..x + 2).contains(&y)).vertical_extent(), 2);
}

#[test]
fn a_drawn_ellipse_is_found_again() {
    let mut rng = Rng::new(0);
    for _ in 0..20 {
        let centre_x = rng.uniform(45.0, 55.0);
        let centre_y = rng.uniform(38.0, 42.0);
        let major = rng.uniform(25.0, 35.0);
        let minor = rng.uniform(10.0, 20.0);
        let angle = rng.uniform(-1.5, 1.5);
        let mask = Mask::from_fn(size(100, 80), |x, y| {
            let x = x as f64 - centre_x;
            let y = y as f64 - centre_y;
            let (sine, cosine) = angle.sin_cos();
            ((x * cosine + y * sine) / major).hypot((y * cosine - x * sine) / minor) < 1.0
        });
        let found = mask.ellipse().unwrap();
        assert!((found.centre[0] - centre_x).hypot(found.centre[1] - centre_y) < 0.2, "{found:?}");
        assert!((found.semi_major - major).hypot(found.semi_minor - minor) < 0.3, "{found:?}");
        assert!(abs_diff_eq!(found.angle, angle, epsilon = 0.02), "{found:?}");
    }
}

#[test]
fn an_overlay_outlines_the_masks_and_leaves_the_rest() {
    let image = Plane::from_fn(size(12, 10), |_, _| 100);
    let masks = EyeMasks { pupil: rectangle(4..7, 4..7), eye: Some(rectangle(0..10, 2..9)) };
    let picture = overlay(&image, &masks).unwrap();
    let colours = [(11, 0), (0, 5), (4, 5), (5, 5)].map(|position| picture[position].0);
    assert_eq!(colours, [[100; 3], [86, 180, 233], [230, 159, 0], [132, 114, 75]]);
    assert_refused(overlay(&Plane::from_fn(size(3, 3), |_, _| 0), &masks), &["3x3", "12x10"]);
}

#[test]
fn the_largest_part_hangs_together_by_sides_and_not_across_the_edge() {
    let mask = |rows: [&str; 3]| Mask::from_fn(size(5, 3), |x, y| rows[y].as_bytes()[x] == b'#');
    assert_eq!(mask(["#..##", "##..#", "..#.#"]).largest_part(), mask(["...##", "....#", "....#"]));
    assert_eq!(mask(["....."; 3]).largest_part().area(), 0);
    assert_eq!(mask([".#...", ".....", "...#."]).horizontal_extent(), 3);
}
