//! Paints an eye: skin, then the eyeball between the lids, then the lashes.

use super::shape::Shape;
use super::subject::{Band, Glint, Lash, Subject};
use super::{SIZE, ease, mix};
use crate::data::eyes::Plane;

/// How far from a lid's edge the skin is shaded by it, in pixels.
const LID_SHADE_REACH: f32 = 8.0;

/// Paints one subject in any pose. What never moves is painted once.
pub(super) struct Renderer {
    skin: Plane<f32>,
}

impl Renderer {
    pub(super) fn new(subject: &Subject) -> Self {
        Self { skin: Plane::from_fn(SIZE, |x, y| skin(subject, x as f32 + 0.5, y as f32 + 0.5)) }
    }

    /// The brightness of each pixel, row after row, from 0 to about 1.
    pub(super) fn render(&self, shape: &Shape) -> Vec<f32> {
        let mut canvas = self.skin.pixels().to_vec();
        for column in 0..SIZE.width {
            paint_column(&mut canvas, shape, column);
        }
        for sheen in &shape.subject.sheens {
            paint_sheen(&mut canvas, shape, sheen);
        }
        for lash in &shape.subject.lashes {
            paint_lash(&mut canvas, shape, lash);
        }
        canvas
    }
}

/// The share of a pixel that is inside an edge, given how far inside its centre is.
fn coverage(depth: f32) -> f32 {
    (depth + 0.5).clamp(0.0, 1.0)
}

/// 1 at a distance of 0, falling smoothly to 0 at `reach` on either side.
fn bump(distance: f32, reach: f32) -> f32 {
    ease(1.0 - distance.abs() / reach)
}

fn light(subject: &Subject, x: f32, y: f32) -> f32 {
    let [across, down] = subject.light_slope;
    1.0 + across * (x / SIZE.width as f32 - 0.5) + down * (y / SIZE.height as f32 - 0.5)
}

fn skin(subject: &Subject, x: f32, y: f32) -> f32 {
    let texture = &subject.texture;
    let mottling = 0.06 * texture.at(x / 19.0, y / 15.0) + 0.03 * texture.at(x / 5.0, y / 2.5);
    let pores = 0.025 * texture.at(x / 1.3, y / 1.3);

    let near_eye = ease(2.5 * (1.25 - subject.across(x).abs()));
    let crease = subject.arch(x, -subject.upper_lid_height) - subject.crease_height;
    let bag = subject.arch(x, subject.lower_lid_depth) + subject.crease_height;
    let folds = 0.22 * bump(y - crease, 2.5) + 0.14 * bump(y - crease, 14.0) + 0.08 * bump(y - bag, 5.0);
    let bare =
        subject.tones.skin * light(subject, x, y) * (1.0 + mottling + pores) * (1.0 - near_eye * folds);
    subject.bands.iter().fold(bare, |tone, band| tone * (1.0 - band_shade(subject, band, x, y)))
}

fn band_shade(subject: &Subject, band: &Band, x: f32, y: f32) -> f32 {
    let middle = subject.arch(x, -band.bend) + band.bend + band.offset;
    let hairs = 0.5 + 0.5 * subject.texture.at((x + y) / 3.0, (y - 0.3 * x) / 1.2);
    band.darkness * ease(2.0 * bump(y - middle, band.half_thickness)) * mix(1.0, hairs, 0.7 * band.roughness)
}

/// Shades the skin along the lids, and paints the eyeball between them.
fn paint_column(canvas: &mut [f32], shape: &Shape, column: usize) {
    let x = column as f32 + 0.5;
    let [upper, lower] = shape.lids(x);
    let between_corners = ease(8.0 * (1.08 - shape.subject.across(x).abs()));
    let first_row = (upper - LID_SHADE_REACH) as usize;
    for row in first_row..SIZE.height.min((lower + LID_SHADE_REACH) as usize) {
        let y = row as f32 + 0.5;
        let pixel = &mut canvas[row * SIZE.width + column];
        let visible = (coverage(y - upper) + coverage(lower - y) - 1.0).max(0.0);
        if visible < 1.0 {
            let upper_shade = 0.5 * bump(y - upper, 3.5) + 0.15 * bump(y - upper, LID_SHADE_REACH);
            *pixel *= 1.0 - between_corners * upper_shade.max(0.3 * bump(y - lower, 2.5));
        }
        if visible > 0.0 {
            let ([depth, reach], lit) = (shape.subject.shadow, eyeball(shape, x, y));
            let shaded = mix(lit, lit.min(shape.subject.tones.lash), depth * bump(y - upper, reach));
            *pixel = mix(*pixel, shaded, visible);
        }
    }
}

fn eyeball(shape: &Shape, x: f32, y: f32) -> f32 {
    let subject = shape.subject;
    let [across, down] = shape.on_iris(x, y);
    let radius = (across * across + down * down).sqrt();
    // The limbus is a softer edge than the pupil's.
    let in_iris = coverage((subject.iris_radius - radius) / 2.0);
    let mut tone = 0.0;
    if in_iris < 1.0 {
        let veins = subject.veins * subject.texture.at(across / 7.0, down / 2.0);
        let roundness = 1.0 - 0.35 * subject.across(x).powi(2);
        tone = subject.tones.sclera * (1.0 + veins) * roundness;
    }
    if in_iris > 0.0 {
        let in_pupil = coverage(shape.pupil_radius - radius);
        tone = mix(tone, mix(iris(subject, across, down, radius), subject.tones.pupil, in_pupil), in_iris);
    }
    mix(tone * light(subject, x, y), 1.0, glint(shape, x, y))
}

fn iris(subject: &Subject, across: f32, down: f32, radius: f32) -> f32 {
    // A pattern that depends mostly on the direction from the centre is streaks along the radius.
    let scale = 9.0 / radius.max(1.0) + 0.08;
    let fibres = 0.22 * subject.texture.at(across * scale, down * scale);
    let dark_rim = 0.35 * bump(subject.iris_radius - radius, 6.0);
    subject.tones.iris * (1.0 + fibres - dark_rim)
}

/// How much of a pixel the glints cover.
fn glint(shape: &Shape, x: f32, y: f32) -> f32 {
    // A reflection on the cornea lags behind the pupil as the eye turns.
    let [centre_x, centre_y] = [0, 1].map(|axis| shape.pupil_centre[axis] - 0.3 * shape.displacement[axis]);
    let mut covered = 0.0;
    for glint in &shape.subject.glints {
        let squared_distance =
            (x - centre_x - glint.offset[0]).powi(2) + (y - centre_y - glint.offset[1]).powi(2);
        if squared_distance < (glint.radius + 0.5).powi(2) {
            covered = coverage(glint.radius - squared_distance.sqrt()).max(covered);
        }
    }
    covered
}

/// The patch stays where it is, and sparkles as the eye and the lid move under it.
fn paint_sheen(canvas: &mut [f32], shape: &Shape, sheen: &Glint) {
    let (subject, [gaze_x, _]) = (shape.subject, shape.displacement);
    let [centre_x, centre_y] = [0, 1].map(|axis| subject.centre[axis] + sheen.offset[axis]);
    let around =
        |centre: f32, end: usize| (centre - sheen.radius) as usize..end.min((centre + sheen.radius) as usize);
    let [lid, _] = shape.lids(centre_x);
    for row in around(centre_y, SIZE.height) {
        for column in around(centre_x, SIZE.width) {
            let (x, y) = (column as f32 + 0.5, row as f32 + 0.5);
            let sparkle = subject.texture.at((x - 0.5 * gaze_x) / 2.5, (y - lid) / 2.5);
            let pixel = &mut canvas[row * SIZE.width + column];
            // What is dark, as the iris is, shines little.
            *pixel *= 1.0
                + 1.2
                    * pixel.min(0.7)
                    * sparkle
                    * bump(x - centre_x, sheen.radius)
                    * bump(y - centre_y, sheen.radius);
        }
    }
}

fn paint_lash(canvas: &mut [f32], shape: &Shape, lash: &Lash) {
    let root_x = shape.subject.centre[0] + lash.root * shape.subject.half_width;
    let [upper, lower] = shape.lids(root_x);
    // Upper lashes point up from an open lid, and swing down as it shuts.
    let (root_y, downward) = if lash.on_upper_lid {
        (upper, mix(shape.subject.lash_slope, 0.85, shape.closure))
    } else {
        (lower + 2.0, 0.9)
    };
    for step in 0..lash.length as usize {
        let (along, share) = (step as f32, step as f32 / lash.length);
        let x = root_x + lash.curl * along * (0.4 + 0.6 * share);
        darken(
            canvas,
            [x, root_y + downward * along],
            shape.subject.tones.lash,
            lash.darkness * (1.0 - 0.7 * share),
        );
    }
}

/// Darkens the four pixels around a point toward `tone`, each by its share of `amount`. So lashes stand out
/// against the sclera, and not against a dark iris.
fn darken(canvas: &mut [f32], [x, y]: [f32; 2], tone: f32, amount: f32) {
    let (x, y) = (x - 0.5, y - 0.5);
    if x < 0.0 || y < 0.0 || x >= (SIZE.width - 1) as f32 || y >= (SIZE.height - 1) as f32 {
        return;
    }
    let (left, top) = (x as usize, y as usize);
    let (rightward, downward) = (x - left as f32, y - top as f32);
    for (row, row_share) in [(top, 1.0 - downward), (top + 1, downward)] {
        for (column, column_share) in [(left, 1.0 - rightward), (left + 1, rightward)] {
            let pixel = &mut canvas[row * SIZE.width + column];
            *pixel = mix(*pixel, pixel.min(tone), amount * row_share * column_share);
        }
    }
}
