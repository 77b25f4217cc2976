//! The events with the predicted pupil, as a GIF that plays in real time.

use std::f32::consts::TAU;

use anyhow::Result;
use gif::{Encoder, Frame, Repeat};
use oculograd::data::events::{FrameSettings, Representation, Sequence};
use oculograd::models::mambapupil::{Position, Status};

const CELLS: FrameSettings = FrameSettings {
    representation: Representation::Frame,
    step_ms: 50,
    width: 160,
    height: 120,
    causal: false,
};
const ZOOM: usize = 3;
const WIDTH: usize = CELLS.width * ZOOM;
const HEIGHT: usize = CELLS.height * ZOOM;
/// A minute, which is about 10 MB.
const MOST_FRAMES: usize = 1200;
const RING_RADIUS: f32 = 14.0;

/// An index into [`PALETTE`].
#[derive(Clone, Copy)]
enum Ink {
    Paper,
    Darker,
    Brighter,
    Trusted,
    Doubted,
    Label,
}

const PALETTE: [[u8; 3]; 6] = [[255; 3], [70; 3], [175; 3], [0, 114, 178], [204, 121, 167], [213, 94, 0]];

/// A ring marks the prediction, in blue or, if it is not to be trusted, in purple. A dot marks the label.
pub fn gif(sequence: &Sequence, track: &[Position]) -> Result<Vec<u8>> {
    let film = Sequence::new(sequence.recording(), &CELLS, Some(sequence.view().region()))?;
    let on_screen = |point| {
        let [x, y] = film.view().to_shares(point);
        [x * WIDTH as f32, y * HEIGHT as f32]
    };
    let mut encoder = Encoder::new(Vec::new(), WIDTH as u16, HEIGHT as u16, PALETTE.as_flattened())?;
    encoder.set_repeat(Repeat::Infinite)?;
    for step in 0..film.steps().min(MOST_FRAMES) {
        let mut pixels = events(&film.window(step..step + 1)?.frames);
        let middle_us = film.time_us(step).saturating_add_unsigned(CELLS.step_us() / 2);
        if let Some(position) = track[..track.partition_point(|position| position.t_us <= middle_us)].last() {
            let ink = if position.status == Status::Ok { Ink::Trusted } else { Ink::Doubted };
            ring(&mut pixels, on_screen([position.x, position.y]), RING_RADIUS, ink);
            if let Some(target) = sequence.target_at(position.t_us) {
                ring(
                    &mut pixels,
                    on_screen(sequence.view().to_pixels([target.x, target.y])),
                    2.0,
                    Ink::Label,
                );
            }
        }
        let frame = Frame::from_indexed_pixels(WIDTH as u16, HEIGHT as u16, pixels, None);
        encoder.write_frame(&Frame { delay: CELLS.step_ms as u16 / 10, ..frame })?;
    }
    Ok(encoder.into_inner()?)
}

/// Each cell in the tone of the polarity that it has more of.
fn events(counts: &[f32]) -> Vec<u8> {
    let (darker, brighter) = counts.split_at(counts.len() / 2);
    let ink = |pixel: usize| {
        let cell = pixel / WIDTH / ZOOM * CELLS.width + pixel % WIDTH / ZOOM;
        match (darker[cell], brighter[cell]) {
            (0.0, 0.0) => Ink::Paper,
            (darker, brighter) if darker >= brighter => Ink::Darker,
            _ => Ink::Brighter,
        }
    };
    (0..WIDTH * HEIGHT).map(|pixel| ink(pixel) as u8).collect()
}

/// A circle, drawn with a pen of 3 pixels.
fn ring(pixels: &mut [u8], [x, y]: [f32; 2], radius: f32, ink: Ink) {
    const STROKES: usize = 128;
    for (stroke, pen) in (0..STROKES).flat_map(|stroke| [-1.0, 0.0, 1.0].map(|pen| (stroke, pen))) {
        let (sine, cosine) = (TAU * stroke as f32 / STROKES as f32).sin_cos();
        let (x, y) = (x + (radius + pen) * cosine, y + (radius + pen) * sine);
        if (0.0..WIDTH as f32).contains(&x) && (0.0..HEIGHT as f32).contains(&y) {
            pixels[y as usize * WIDTH + x as usize] = ink as u8;
        }
    }
}
