//! The events with the predicted pupil, as a GIF that plays in real time.

use std::f32::consts::TAU;

use anyhow::Result;
use gif::{Encoder, Frame, Repeat};
use oculograd::data::events::{FrameSettings, Representation, Sequence};
use oculograd::models::mambapupil::{Position, Status};

const GRID: FrameSettings = FrameSettings {
    representation: Representation::Frame,
    step_ms: 50,
    width: 160,
    height: 120,
    causal: false,
};
const ZOOM: usize = 3;
const WIDTH: usize = GRID.width * ZOOM;
const HEIGHT: usize = GRID.height * ZOOM;
/// A minute, which is about 10 MB.
const MAX_FRAMES: usize = 1200;
const RING_RADIUS: f32 = 14.0;

/// An index into [`PALETTE`].
#[derive(Clone, Copy)]
enum Colour {
    Background,
    Darker,
    Brighter,
    Reliable,
    Unreliable,
    Label,
}

const PALETTE: [[u8; 3]; 6] = [[255; 3], [70; 3], [175; 3], [0, 114, 178], [204, 121, 167], [213, 94, 0]];

/// A ring marks the prediction, in blue or, if it is not to be trusted, in purple. A dot marks the label.
pub fn gif(sequence: &Sequence, track: &[Position]) -> Result<Vec<u8>> {
    let frames = Sequence::new(sequence.recording(), &GRID, Some(sequence.view().region()))?;
    let on_screen = |point| {
        let [x, y] = frames.view().to_shares(point);
        [x * WIDTH as f32, y * HEIGHT as f32]
    };
    let mut encoder = Encoder::new(Vec::new(), WIDTH as u16, HEIGHT as u16, PALETTE.as_flattened())?;
    encoder.set_repeat(Repeat::Infinite)?;
    for step in 0..frames.steps().min(MAX_FRAMES) {
        let mut pixels = events(&frames.window(step..step + 1)?.frames);
        let middle_us = frames.time_us(step).saturating_add_unsigned(GRID.step_us() / 2);
        if let Some(position) = track[..track.partition_point(|position| position.t_us <= middle_us)].last() {
            let colour = if position.status == Status::Ok { Colour::Reliable } else { Colour::Unreliable };
            ring(&mut pixels, on_screen([position.x, position.y]), RING_RADIUS, colour);
            if let Some(target) = sequence.target_at(position.t_us) {
                ring(
                    &mut pixels,
                    on_screen(sequence.view().to_pixels([target.x, target.y])),
                    2.0,
                    Colour::Label,
                );
            }
        }
        let frame = Frame::from_indexed_pixels(WIDTH as u16, HEIGHT as u16, pixels, None);
        encoder.write_frame(&Frame { delay: GRID.step_ms as u16 / 10, ..frame })?;
    }
    Ok(encoder.into_inner()?)
}

/// Colours each cell by the polarity that it has more events of.
fn events(counts: &[f32]) -> Vec<u8> {
    let (darker, brighter) = counts.split_at(counts.len() / 2);
    let colour = |pixel: usize| {
        let cell = pixel / WIDTH / ZOOM * GRID.width + pixel % WIDTH / ZOOM;
        match (darker[cell], brighter[cell]) {
            (0.0, 0.0) => Colour::Background,
            (darker, brighter) if darker >= brighter => Colour::Darker,
            _ => Colour::Brighter,
        }
    };
    (0..WIDTH * HEIGHT).map(|pixel| colour(pixel) as u8).collect()
}

/// A circle, drawn with a pen of 3 pixels.
fn ring(pixels: &mut [u8], [x, y]: [f32; 2], radius: f32, colour: Colour) {
    const STROKES: usize = 128;
    for (stroke, pen) in (0..STROKES).flat_map(|stroke| [-1.0, 0.0, 1.0].map(|pen| (stroke, pen))) {
        let (sine, cosine) = (TAU * stroke as f32 / STROKES as f32).sin_cos();
        let x = x + (radius + pen) * cosine;
        let y = y + (radius + pen) * sine;
        if (0.0..WIDTH as f32).contains(&x) && (0.0..HEIGHT as f32).contains(&y) {
            pixels[y as usize * WIDTH + x as usize] = colour as u8;
        }
    }
}
