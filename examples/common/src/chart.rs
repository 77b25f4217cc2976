//! Line charts as SVG.

use std::ops::Range;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;

const SIZE: (u32, u32) = (480, 260);
const PANEL_SIZE: (u32, u32) = (1100, 300);
const LEGEND_HEIGHT: u32 = 24;
const FIRST_DOT_COLOUR: usize = 2;
/// Okabe and Ito's blue, vermilion, green and purple, which stay apart under colour blindness.
const COLOURS: [RGBColor; 4] =
    [RGBColor(0, 114, 178), RGBColor(213, 94, 0), RGBColor(0, 158, 115), RGBColor(204, 121, 167)];

/// A curve, with its name in the legend.
pub struct Line {
    pub name: &'static str,
    pub points: Vec<(f64, f64)>,
}

/// The lines on one pair of axes, as HTML: an SVG picture with a legend under it.
pub fn line_chart(x_name: &'static str, lines: &[Line]) -> Result<String> {
    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
        draw_lines(&area, [x_name, ""], lines, &[])?;
        area.present()?;
    }
    let keys =
        lines.iter().zip(COLOURS.iter().cycle()).map(|(Line { name, .. }, RGBColor(red, green, blue))| {
            format!(r#"<span><i style="background: rgb({red} {green} {blue})"></i>{name}</span>"#)
        });
    Ok(format!(r#"{svg}<div class="legend">{}</div>"#, keys.collect::<String>()))
}

/// One of several charts above each other: up to two curves, and up to two sets of dots.
pub struct Panel {
    pub y_name: String,
    pub lines: Vec<Line>,
    pub dots: Vec<Line>,
}

/// The panels as an SVG file, each under its legend.
pub fn stacked_charts(x_name: &str, panels: &[Panel]) -> Result<String> {
    let mut svg = String::new();
    {
        let size = (PANEL_SIZE.0, PANEL_SIZE.1 * panels.len() as u32);
        let page = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        page.fill(&WHITE)?;
        for (Panel { y_name, lines, dots }, area) in panels.iter().zip(page.split_evenly((panels.len(), 1))) {
            let (legend, chart) = area.split_vertically(LEGEND_HEIGHT);
            draw_lines(&chart, [x_name, y_name], lines, dots)?;
            let keys = lines.iter().zip(&COLOURS).chain(dots.iter().zip(&COLOURS[FIRST_DOT_COLOUR..]));
            for (left, (line, colour)) in
                (80..).step_by(150).zip(keys.filter(|(line, _)| !line.points.is_empty()))
            {
                legend.draw(&Circle::new((left, 16), 5, colour.filled()))?;
                legend.draw(&Text::new(line.name, (left + 12, 10), ("sans-serif", 16)))?;
            }
        }
        page.present()?;
    }
    Ok(svg)
}

/// Draws named axes that fit the lines and the dots, and those.
fn draw_lines(
    area: &DrawingArea<SVGBackend, Shift>,
    [x_name, y_name]: [&str; 2],
    lines: &[Line],
    dots: &[Line],
) -> Result<()> {
    let points = || lines.iter().chain(dots).flat_map(|line| &line.points);
    let xs = span(points().map(|point| point.0), 0.01);
    let ys = span(points().map(|point| point.1), 0.05);
    let mut chart = ChartBuilder::on(area)
        .margin(10)
        .x_label_area_size(36)
        .y_label_area_size(if y_name.is_empty() { 48 } else { 64 })
        .build_cartesian_2d(xs, ys)?;
    chart
        .configure_mesh()
        .x_desc(x_name)
        .y_desc(y_name)
        .x_labels(7)
        .y_labels(7)
        .x_label_formatter(&|x| (*x as f32).to_string())
        .label_style(("sans-serif", 14))
        .max_light_lines(0)
        .bold_line_style(BLACK.mix(0.1))
        .draw()?;
    for (Line { points, .. }, colour) in lines.iter().zip(COLOURS.iter().cycle()) {
        // A single point makes no line, so it is drawn as a dot.
        let dot = if points.len() == 1 { 3 } else { 0 };
        chart
            .draw_series(LineSeries::new(points.clone(), colour.filled().stroke_width(2)).point_size(dot))?;
    }
    for (Line { points, .. }, colour) in dots.iter().zip(&COLOURS[FIRST_DOT_COLOUR..]) {
        chart.draw_series(points.iter().map(|&point| Circle::new(point, 3, colour.filled())))?;
    }
    Ok(())
}

/// A range around the values, with a margin that is a share of its length.
fn span(values: impl Iterator<Item = f64> + Clone, margin: f64) -> Range<f64> {
    let [low, high] = [f64::min, f64::max].map(|pick| values.clone().reduce(pick).unwrap_or(0.0));
    let margin =
        if high - low > 1e-6 * high.abs() { (high - low) * margin } else { 0.5 * high.abs().max(1.0) };
    low - margin..high + margin
}
