//! Paints an eye: skin, then the eyeball between the lids, then the lashes.

use super::posed_eye::PosedEye;
use super::subject::{Band, Glint, Lash, Subject};
use super::{SIZE, lerp, smoothstep};
use crate::data::eyes::Plane;

/// How far from a lid's edge the skin is shaded by it, in pixels.
const LID_SHADE_WIDTH: f32 = 8.0;

/// Paints one subject in any pose. What never moves is painted once.
pub(super) struct Renderer {
    skin: Plane<f32>,
}

impl Renderer {
    pub(super) fn new(subject: &Subject) -> Self {
        Self { skin: Plane::from_fn(SIZE, |x, y| skin(subject, x as f32 + 0.5, y as f32 + 0.5)) }
    }

    /// The brightness of each pixel, row after row, from 0 to about 1.
    pub(super) fn render(&self, eye: &PosedEye) -> Vec<f32> {
        let mut canvas = self.skin.pixels().to_vec();
        for column in 0..SIZE.width {
            paint_column(&mut canvas, eye, column);
        }
        for sheen in &eye.subject.sheens {
            paint_sheen(&mut canvas, eye, sheen);
        }
        for lash in &eye.subject.lashes {
            paint_lash(&mut canvas, eye, lash);
        }
        canvas
    }
}

/// The fraction of a pixel that is inside an edge, given how far inside its centre is.
fn coverage(depth: f32) -> f32 {
    (depth + 0.5).clamp(0.0, 1.0)
}

/// 1 at a distance of 0, falling smoothly to 0 at `radius` on either side.
fn bump(distance: f32, radius: f32) -> f32 {
    smoothstep(1.0 - distance.abs() / radius)
}

fn illumination(subject: &Subject, x: f32, y: f32) -> f32 {
    let [slope_x, slope_y] = subject.light_slope;
    1.0 + slope_x * (x / SIZE.width as f32 - 0.5) + slope_y * (y / SIZE.height as f32 - 0.5)
}

fn skin(subject: &Subject, x: f32, y: f32) -> f32 {
    let texture = &subject.texture;
    let mottling = 0.06 * texture.at(x / 19.0, y / 15.0) + 0.03 * texture.at(x / 5.0, y / 2.5);
    let pores = 0.025 * texture.at(x / 1.3, y / 1.3);

    let near_eye = smoothstep(2.5 * (1.25 - subject.normalised_x(x).abs()));
    let crease = subject.lid_curve(x, -subject.upper_lid_height) - subject.crease_height;
    let bag = subject.lid_curve(x, subject.lower_lid_depth) + subject.crease_height;
    let folds = 0.22 * bump(y - crease, 2.5) + 0.14 * bump(y - crease, 14.0) + 0.08 * bump(y - bag, 5.0);
    let bare = subject.intensities.skin
        * illumination(subject, x, y)
        * (1.0 + mottling + pores)
        * (1.0 - near_eye * folds);
    subject.bands.iter().fold(bare, |intensity, band| intensity * (1.0 - band_shade(subject, band, x, y)))
}

fn band_shade(subject: &Subject, band: &Band, x: f32, y: f32) -> f32 {
    let middle = subject.lid_curve(x, -band.bend) + band.bend + band.offset;
    let hairs = 0.5 + 0.5 * subject.texture.at((x + y) / 3.0, (y - 0.3 * x) / 1.2);
    band.darkness
        * smoothstep(2.0 * bump(y - middle, band.half_thickness))
        * lerp(1.0, hairs, 0.7 * band.roughness)
}

/// Shades the skin along the lids, and paints the eyeball between them.
fn paint_column(canvas: &mut [f32], eye: &PosedEye, column: usize) {
    let x = column as f32 + 0.5;
    let [upper, lower] = eye.lids(x);
    let between_corners = smoothstep(8.0 * (1.08 - eye.subject.normalised_x(x).abs()));
    let first_row = (upper - LID_SHADE_WIDTH) as usize;
    for row in first_row..SIZE.height.min((lower + LID_SHADE_WIDTH) as usize) {
        let y = row as f32 + 0.5;
        let pixel = &mut canvas[row * SIZE.width + column];
        let visible = (coverage(y - upper) + coverage(lower - y) - 1.0).max(0.0);
        if visible < 1.0 {
            let upper_shade = 0.5 * bump(y - upper, 3.5) + 0.15 * bump(y - upper, LID_SHADE_WIDTH);
            *pixel *= 1.0 - between_corners * upper_shade.max(0.3 * bump(y - lower, 2.5));
        }
        if visible > 0.0 {
            let [depth, radius] = eye.subject.lid_shadow;
            let lit = eyeball(eye, x, y);
            let shaded = lerp(lit, lit.min(eye.subject.intensities.lash), depth * bump(y - upper, radius));
            *pixel = lerp(*pixel, shaded, visible);
        }
    }
}

fn eyeball(eye: &PosedEye, x: f32, y: f32) -> f32 {
    let subject = eye.subject;
    let [iris_x, iris_y] = eye.iris_coordinates(x, y);
    let radius = (iris_x * iris_x + iris_y * iris_y).sqrt();
    // The limbus is a softer edge than the pupil's.
    let in_iris = coverage((subject.iris_radius - radius) / 2.0);
    let mut intensity = 0.0;
    if in_iris < 1.0 {
        let veins = subject.veins * subject.texture.at(iris_x / 7.0, iris_y / 2.0);
        let roundness = 1.0 - 0.35 * subject.normalised_x(x).powi(2);
        intensity = subject.intensities.sclera * (1.0 + veins) * roundness;
    }
    if in_iris > 0.0 {
        let in_pupil = coverage(eye.pupil_radius - radius);
        let iris_or_pupil = lerp(iris(subject, iris_x, iris_y, radius), subject.intensities.pupil, in_pupil);
        intensity = lerp(intensity, iris_or_pupil, in_iris);
    }
    lerp(intensity * illumination(subject, x, y), 1.0, glint(eye, x, y))
}

fn iris(subject: &Subject, iris_x: f32, iris_y: f32, radius: f32) -> f32 {
    // Dividing by the radius makes the texture depend mostly on the angle, which gives radial streaks.
    let scale = 9.0 / radius.max(1.0) + 0.08;
    let fibres = 0.22 * subject.texture.at(iris_x * scale, iris_y * scale);
    let dark_rim = 0.35 * bump(subject.iris_radius - radius, 6.0);
    subject.intensities.iris * (1.0 + fibres - dark_rim)
}

/// How much of a pixel the glints cover.
fn glint(eye: &PosedEye, x: f32, y: f32) -> f32 {
    // A reflection on the cornea lags behind the pupil as the eye turns.
    let [centre_x, centre_y] = [0, 1].map(|axis| eye.pupil_centre[axis] - 0.3 * eye.displacement[axis]);
    let mut covered = 0.0;
    for glint in &eye.subject.glints {
        let squared_distance =
            (x - centre_x - glint.offset[0]).powi(2) + (y - centre_y - glint.offset[1]).powi(2);
        if squared_distance < (glint.radius + 0.5).powi(2) {
            covered = coverage(glint.radius - squared_distance.sqrt()).max(covered);
        }
    }
    covered
}

/// The patch stays where it is, and sparkles as the eye and the lid move under it.
fn paint_sheen(canvas: &mut [f32], eye: &PosedEye, sheen: &Glint) {
    let subject = eye.subject;
    let [gaze_x, _] = eye.displacement;
    let [centre_x, centre_y] = [0, 1].map(|axis| subject.centre[axis] + sheen.offset[axis]);
    let around =
        |centre: f32, end: usize| (centre - sheen.radius) as usize..end.min((centre + sheen.radius) as usize);
    let [lid, _] = eye.lids(centre_x);
    for row in around(centre_y, SIZE.height) {
        for column in around(centre_x, SIZE.width) {
            let x = column as f32 + 0.5;
            let y = row as f32 + 0.5;
            let sparkle = subject.texture.at((x - 0.5 * gaze_x) / 2.5, (y - lid) / 2.5);
            let pixel = &mut canvas[row * SIZE.width + column];
            // The sheen scales with the brightness, so the dark iris shines little.
            let strength = 1.2 * pixel.min(0.7) * sparkle;
            *pixel *= 1.0 + strength * bump(x - centre_x, sheen.radius) * bump(y - centre_y, sheen.radius);
        }
    }
}

fn paint_lash(canvas: &mut [f32], eye: &PosedEye, lash: &Lash) {
    let root_x = eye.subject.centre[0] + lash.root * eye.subject.half_width;
    let [upper, lower] = eye.lids(root_x);
    // Upper lashes point up from an open lid, and swing down as it shuts.
    let (root_y, downward) = if lash.on_upper_lid {
        (upper, lerp(eye.subject.lash_slope, 0.85, eye.closure))
    } else {
        (lower + 2.0, 0.9)
    };
    for step in 0..lash.length as usize {
        let along = step as f32;
        let fraction = step as f32 / lash.length;
        let x = root_x + lash.curl * along * (0.4 + 0.6 * fraction);
        darken(
            canvas,
            [x, root_y + downward * along],
            eye.subject.intensities.lash,
            lash.darkness * (1.0 - 0.7 * fraction),
        );
    }
}

/// Darkens the four pixels around a point toward `intensity`, by `amount` times their bilinear weights. So lashes
/// stand out against the sclera, and not against a dark iris.
fn darken(canvas: &mut [f32], [x, y]: [f32; 2], intensity: f32, amount: f32) {
    let x = x - 0.5;
    let y = y - 0.5;
    if x < 0.0 || y < 0.0 || x >= (SIZE.width - 1) as f32 || y >= (SIZE.height - 1) as f32 {
        return;
    }
    let left = x as usize;
    let top = y as usize;
    let x_weight = x - left as f32;
    let y_weight = y - top as f32;
    for (row, row_weight) in [(top, 1.0 - y_weight), (top + 1, y_weight)] {
        for (column, column_weight) in [(left, 1.0 - x_weight), (left + 1, x_weight)] {
            let pixel = &mut canvas[row * SIZE.width + column];
            *pixel = lerp(*pixel, pixel.min(intensity), amount * row_weight * column_weight);
        }
    }
}
